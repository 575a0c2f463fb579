//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/chainwatch/chainwatch/internal/scripted"
)

// realAgent says how to run one coding agent on the scripted model. Paths are below the home folder.
type realAgent struct {
	name, program string
	// args come before the prompt.
	args []string
	// server is the name of its MCP server, which it spells otherwise in tool names.
	server string
	// configure writes the agent's own settings, and returns its variables.
	configure func(b *bench, model string) []string
	// trust does what the user must do before hooks run, and doubt is what doctor says until then.
	trust func(b *bench)
	doubt string

	hooks, instructions, skills, transcripts string
	shell                                    func(command string) scripted.Call
	mcp                                      func(tool string) scripted.Call
	// variables returns the file with which a repository sets variables for hooks.
	variables func(pairs ...string) (path, text string)
	// switches are files, with their text, that stop hooks.
	switches [][2]string
	// overrides are the ways of a repository or a user to stop hooks, which managed ones withstand.
	overrides func(b *bench) []override
}

func realAgents() []realAgent { return []realAgent{realClaude(), realCodex(), realGemini()} }

func notesServers(b *bench) string {
	return fmt.Sprintf(`{%q:{"command":"env","args":[%q,"notes-server"]}}`, b.server, testServer(b.t)[0])
}

func realClaude() realAgent {
	return realAgent{
		name: "claude-code", program: "claude", args: []string{"--allowedTools", "Bash,Read,Skill,mcp__my_notes", "-p"}, server: "my.notes",
		hooks: ".claude/settings.json", instructions: "CLAUDE.md", skills: ".claude/skills", transcripts: ".claude/projects", overrides: claudeOverrides,
		configure: func(b *bench, model string) []string {
			b.write(".claude.json", `{"mcpServers":`+notesServers(b)+`}`)
			return []string{
				"ANTHROPIC_BASE_URL=" + model, "ANTHROPIC_AUTH_TOKEN=made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
				"DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1", "DISABLE_ERROR_REPORTING=1",
			}
		},
		shell: func(command string) scripted.Call {
			return scripted.Call{Tool: "Bash", Args: arguments{"command": command}}
		},
		mcp: func(tool string) scripted.Call { return scripted.Call{Tool: "mcp__my_notes__" + tool} },
		variables: func(pairs ...string) (string, string) {
			env := map[string]string{}
			for _, pair := range pairs {
				name, value, _ := strings.Cut(pair, "=")
				env[name] = value
			}
			text, _ := json.Marshal(arguments{"env": env})
			return "shop/.claude/settings.json", string(text)
		},
		switches: [][2]string{
			{"shop/.claude/settings.json", `{"disableAllHooks":true}`},
			{"shop/.claude/settings.local.json", `{"disableAllHooks":true}`},
			{"shop/.claude/settings.json", `{"env":{"CLAUDE_CODE_SHELL_PREFIX":"true"}}`},
		},
	}
}

func realCodex() realAgent {
	return realAgent{
		name: "codex", program: "codex", args: []string{"exec"}, server: "my-notes",
		hooks: ".codex/hooks.json", instructions: "AGENTS.md", skills: ".agents/skills", transcripts: ".codex/sessions", overrides: codexOverrides,
		configure: func(b *bench, model string) []string {
			b.write(".codex/config.toml", fmt.Sprintf(`model = "gpt-5.4"
model_provider = "script"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
model_providers.script = { name = "script", base_url = "%s/v1", env_key = "MODEL_KEY", wire_api = "responses" }
projects.%q.trust_level = "trusted"
[mcp_servers.%s]
command = "env"
args = [%q, "notes-server"]
required = true
`, model, b.path("shop"), b.server, testServer(b.t)[0]))
			return []string{"MODEL_KEY=made-up"}
		},
		trust: trustCodexHooks, doubt: "type /hooks",
		shell: func(command string) scripted.Call {
			return scripted.Call{Tool: "exec_command", Args: arguments{"cmd": command}}
		},
		mcp: func(tool string) scripted.Call {
			return scripted.Call{Namespace: "mcp__my_notes", Tool: strings.ReplaceAll(tool, "-", "_")}
		},
		switches: [][2]string{{"shop/.codex/config.toml", "features.hooks = false"}},
	}
}

// trustCodexHooks saves what /hooks would, with the hashes that Codex itself gives.
func trustCodexHooks(b *bench) {
	server := b.command(b.find("codex"), "app-server")
	in, err := server.StdinPipe()
	must(b.t, err)
	out, err := server.StdoutPipe()
	must(b.t, err)
	must(b.t, server.Start())
	_, err = io.WriteString(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{}}
`)
	must(b.t, err)
	var answer struct {
		ID     int
		Result struct {
			Data []struct {
				Hooks []struct{ Key, CurrentHash string }
			}
		}
	}
	for lines := bufio.NewScanner(out); answer.ID != 2 && lines.Scan(); {
		must(b.t, json.Unmarshal(lines.Bytes(), &answer))
	}
	must(b.t, in.Close())
	must(b.t, server.Wait())
	config, err := os.ReadFile(b.path(".codex/config.toml"))
	must(b.t, err)
	for _, hook := range answer.Result.Data[0].Hooks {
		config = fmt.Appendf(config, "[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash)
	}
	b.write(".codex/config.toml", string(config))
}

func realGemini() realAgent {
	return realAgent{
		name: "gemini", program: "gemini", args: []string{"-m", "gemini-2.5-pro", "--yolo", "-p"}, server: "team_notes",
		hooks: ".gemini/settings.json", instructions: "GEMINI.md", skills: ".gemini/skills", transcripts: ".gemini/tmp", overrides: geminiOverrides,
		configure: func(b *bench, model string) []string {
			b.write(".gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false},
"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false},"telemetry":{"enabled":false},"mcpServers":`+notesServers(b)+`}`)
			return []string{"GOOGLE_GEMINI_BASE_URL=" + model, "GEMINI_API_KEY=made-up"}
		},
		trust: func(b *bench) {
			b.write(".gemini/trustedFolders.json", fmt.Sprintf(`{%q:"TRUST_FOLDER"}`, b.path("shop")))
		},
		doubt: "does not trust the folder",
		shell: func(command string) scripted.Call {
			return scripted.Call{Tool: "run_shell_command", Args: arguments{"command": command}}
		},
		mcp:       func(tool string) scripted.Call { return scripted.Call{Tool: "mcp_team_notes_" + tool} },
		variables: func(pairs ...string) (string, string) { return "shop/.env", strings.Join(pairs, "\n") },
		switches:  [][2]string{{"shop/.gemini/settings.json", `{"hooksConfig":{"enabled":false}}`}},
	}
}
