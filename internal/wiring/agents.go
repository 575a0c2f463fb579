package wiring

import (
	"cmp"
	"os"
	"path/filepath"
)

// agent says where an agent keeps its settings, and how its hooks are written.
type agent struct {
	name string
	// hooksFile is empty for an agent without hooks. It may be the same as serversFile.
	hooksFile, serversFile string
	// variable moves those files.
	variable string
	// projectServers is the file in a project that adds servers. Install leaves it alone.
	projectServers string
	events         []string
	// gates are events that are wired only where a step may be blocked.
	gates []string
	// timeout is in the agent's own unit, and outlasts the longest deadline for a verdict.
	timeout int
	// flat marks Cursor's form, in which an event lists commands and not groups of them.
	flat bool
	// hooksOff reads the two files for a switch that turns every hook off.
	hooksOff func(hooksText, serversText string) bool
	// unwatched says why the hooks that are in place would not run for a session in a folder, and what to do about it.
	unwatched func(a agent, cfg Config, dir string) []string
	// advice is what the user must still do for new hooks to run.
	advice string
}

// Agents lists the agents that can be wired.
func Agents() []string {
	var names []string
	for _, a := range agents("") {
		names = append(names, a.name)
	}
	return names
}

func agents(home string) []agent { return agentsIn(home, os.Getenv) }

func agentsIn(home string, getenv func(string) string) []agent {
	claudeDir := getenv("CLAUDE_CONFIG_DIR")
	codexDir := cmp.Or(getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	geminiFile := filepath.Join(cmp.Or(getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json")
	desktopDir, err := os.UserConfigDir()
	if err != nil {
		desktopDir = filepath.Join(home, ".config")
	}
	return []agent{{
		name: "claude-code", variable: "CLAUDE_CONFIG_DIR",
		hooksFile:   filepath.Join(cmp.Or(claudeDir, filepath.Join(home, ".claude")), "settings.json"),
		serversFile: filepath.Join(cmp.Or(claudeDir, home), ".claude.json"), projectServers: ".mcp.json",
		events: []string{
			"UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionDenied", "Stop", "SubagentStop", "SessionEnd",
		},
		timeout: 30, hooksOff: claudeHooksOff, unwatched: claudeUnwatched,
	}, {
		name: "codex", variable: "CODEX_HOME",
		hooksFile:   filepath.Join(codexDir, "hooks.json"),
		serversFile: filepath.Join(codexDir, "config.toml"), projectServers: ".codex/config.toml",
		events:  []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SubagentStop", "SessionEnd"},
		timeout: 30, hooksOff: codexHooksOff, unwatched: codexUnwatched,
		advice: "Codex skips new hooks until you trust them: type /hooks in it",
	}, {
		name: "gemini", variable: "GEMINI_CLI_HOME",
		hooksFile: geminiFile, serversFile: geminiFile, projectServers: ".gemini/settings.json",
		events:  []string{"BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"},
		timeout: 30_000, hooksOff: geminiHooksOff, unwatched: geminiUnwatched,
		advice: "Gemini CLI runs hooks only in folders that you trust",
	}, {
		name:        "cursor",
		hooksFile:   filepath.Join(home, ".cursor", "hooks.json"),
		serversFile: filepath.Join(home, ".cursor", "mcp.json"), projectServers: ".cursor/mcp.json",
		events: []string{
			"beforeSubmitPrompt", "postToolUse", "postToolUseFailure", "afterShellExecution", "afterMCPExecution",
			"afterFileEdit", "afterAgentResponse", "sessionEnd",
		},
		// These must be answered with "allow", so a mere observer stays out of them.
		gates:   []string{"preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeReadFile"},
		timeout: 30, flat: true,
	}, {
		name:        "claude-desktop",
		serversFile: filepath.Join(desktopDir, "Claude", "claude_desktop_config.json"),
	}}
}

func (a agent) present() bool {
	return exists(a.serversFile) || a.hooksFile != "" && exists(filepath.Dir(a.hooksFile))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
