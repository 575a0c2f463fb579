package wiring

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// findings wires one agent, adds files, and returns what doctor says in the folder shop/api.
func findings(t *testing.T, agent string, files map[string]string) string {
	home := scratchHome(t, map[string]string{"shop/.git/HEAD": "", "shop/api/main.go": ""})
	cfg := Config{Program: program, Agents: []string{agent}}
	do(t, Plan, cfg)
	cfg.home = home
	hook, _ := json.Marshal(agents(home)[2].hookCommand(cfg, "BeforeTool", "linux"))
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(home, name), []byte(strings.NewReplacer("~", home, "HOOK", string(hook)).Replace(text)), 0o600))
	}
	var lines []string
	Check(cfg, filepath.Join(home, "shop/api"), false, func(s Step) { lines = append(lines, fmt.Sprint(s.Status, " ", s.Detail)) })
	return strings.ReplaceAll(strings.Join(lines, "\n"), home, "~")
}

func TestDoctorFailsWhereHooksWouldNotRun(t *testing.T) {
	type files = map[string]string
	const trust, trusted = ".gemini/trustedFolders.json", `{"~/shop":"TRUST_FOLDER"}`
	for _, c := range []struct {
		agent string
		files files
		want  string
	}{
		{"claude-code", nil, "ok wired"},
		{"claude-code", files{"shop/.claude/settings.json": "\ufeff{\"disableAllHooks\": true}"}, "FAIL ~/shop/.claude/settings.json sets disableAllHooks"},
		{"claude-code", files{"shop/.claude/settings.json": `{"disableAllHooks":true}`, "shop/.claude/settings.local.json": `{"disableAllHooks":false}`}, "ok wired"},
		{"claude-code", files{".claude.json": `{"projects":{"~/old":{}}}`, "old/.claude/settings.json": `{"disableAllHooks":true}`}, "FAIL ~/old/"},
		{"claude-code", files{".claude/settings.json": `{"disableAllHooks":true}`}, "FAIL ~/.claude/settings.json sets disableAllHooks; take it out, and then run"},
		{"claude-code", files{"shop/.mcp.json": `{"mcpServers":{"a":{"command":"a"}}}`}, "note wired; hooks see the calls"},
		{"codex", nil, "FAIL it does not trust these hooks yet"},
		{"codex", files{".codex/config.toml": "[hooks.state.'~/.codex/hooks.json:stop:0:0']\ntrusted_hash = 'sha256:stale'"}, "PostToolUse, Stop,"},
		{"codex", files{".codex/config.toml": "[hooks.state.'~/.codex/hooks.json:stop:0:0']\nenabled = false"}, "FAIL these hooks are turned off: Stop"},
		{"codex", files{"shop/.codex/config.toml": "features.codex_hooks = false"}, "FAIL ~/shop/.codex/config.toml turns hooks off"},
		{"gemini", nil, "FAIL it does not trust the folder ~/shop/api"},
		{"gemini", files{trust: trusted}, "ok wired"},
		{"gemini", files{trust: `{"~/shop/web":"TRUST_PARENT"}`}, "ok wired"},
		{"gemini", files{trust: `{"~/sho":"TRUST_FOLDER"}`}, "FAIL it does not trust"},
		{"gemini", files{trust: `{"~/shop/api":"DO_NOT_TRUST","~/shop":"TRUST_FOLDER"}`}, "FAIL it does not trust"},
		{"gemini", files{trust: trusted, ".gemini/settings.json": `{"hooksConfig":{"enabled":false}}`}, "FAIL ~/.gemini/settings.json sets hooksConfig.enabled"},
		{"gemini", files{trust: trusted, "shop/.gemini/settings.json": `{"hooksConfig":{"disabled":[HOOK]}}`}, "FAIL ~/shop/.gemini/settings.json lists our hook"},
		{"gemini", files{trust: trusted, "shop/.env": "A=1\r\nexport BASH_ENV=./x\r\n"}, "FAIL ~/shop/.env sets BASH_ENV"},
	} {
		if got := findings(t, c.agent, c.files); !strings.Contains(got, c.want) {
			t.Errorf("%s with %v: got %q, want %q", c.agent, c.files, got, c.want)
		}
	}
}

func TestANarrowedHookIsNotInPlace(t *testing.T) {
	home := scratchHome(t, nil)
	cfg := Config{Program: program, Agents: []string{"claude-code"}}
	do(t, Plan, cfg)
	wired := read(t, home, ".claude/settings.json")
	must(t, os.WriteFile(filepath.Join(home, ".claude/settings.json"), []byte(strings.Replace(wired, `"hooks": [`, `"matcher": "Write", "hooks": [`, 2)), 0o600))
	if !do(t, Plan, cfg) || read(t, home, ".claude/settings.json") != wired {
		t.Error(read(t, home, ".claude/settings.json"))
	}
}

// The hashes are those that Codex 0.177.3 gave for these hooks.
func TestCodexHashes(t *testing.T) {
	for want, hook := range map[string][2]string{
		"23bd1db13579b5c257515b23608b7dcf22d05f5e71247f3655913c9dc1dbd887": {"pre_tool_use", `{"command":"/a/b <é> hook codex || true","timeout":30}`},
		"f3041eae9d0be5faed5367060d633bb905ed83825e2f4d9c7bc7f5ef19fe4bc7": {"session_end", `{"command":"x"}`},
	} {
		value := setting(hook[1])
		if got := codexHash(hook[0], placedHook{command: value.Get("command").Str, value: value}); got != "sha256:"+want {
			t.Errorf("%s: got %s", hook[0], got)
		}
	}
}

func TestTheFirstReleasesWiringIsUpgradedOrRemoved(t *testing.T) {
	const old = `{"hooks":{"AfterTool":[{"hooks":[{"type":"command","command":"/bin/chainwatch-emit hook gemini '--config=/my file' || true"}]}]},` +
		`"mcpServers":{"a":{"command":"/bin/chainwatch-emit","args":["proxy","--name=a","--tools-only","--","srv"]}}}`
	if got := findings(t, "gemini", map[string]string{".gemini/settings.json": old}); !strings.Contains(got, "FAIL this is an older installation") {
		t.Error(got)
	}
	for _, planner := range []func(Config) ([]Change, error){Plan, PlanRemoval} {
		home := scratchHome(t, map[string]string{".gemini/settings.json": old})
		do(t, planner, Config{Program: program})
		if text := read(t, home, ".gemini/settings.json"); strings.Contains(text, "/bin/") || strings.Count(text, "srv") != 1 {
			t.Error(text)
		}
	}
}
