package wiring

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	claudeMain   = "etc/claude-code/managed-settings.json"
	claudeDropIn = "etc/claude-code/managed-settings.d/chainwatch.json"
	requirements = "etc/codex/requirements.toml"
	geminiSystem = "etc/gemini-cli/settings.json"
	cursorSystem = "etc/cursor/hooks.json"
)

// managedMachine has one folder for its root and its user's home.
func managedMachine(t *testing.T, files map[string]string) (Managed, Config) {
	root := scratchHome(t, files)
	m := Managed{Program: filepath.Join(root, "my tools", "chainwatch-emit"), OS: "linux", root: root}
	must(t, os.Mkdir(filepath.Dir(m.Program), 0o700))
	must(t, os.WriteFile(m.Program, nil, 0o700))
	return m, Config{Program: m.Program, system: m.system()}
}

func applyAll(t *testing.T, planner func(Managed) ([]Change, error), m Managed) bool {
	t.Helper()
	changes, err := planner(m)
	must(t, err)
	for _, change := range changes {
		_, err := change.Apply()
		must(t, err)
	}
	return slices.ContainsFunc(changes, Change.Needed)
}

func TestAnAdministratorsFilesAreKeptAndRestored(t *testing.T) {
	for _, own := range []map[string]string{
		{},
		{
			claudeMain:   `{"allowManagedHooksOnly":true}`,
			requirements: "# Ours.\r\nallowed_sandbox_modes = ['read-only']\r\n[features]\r\napps = false\r\n[[hooks.Stop]]\r\n[[hooks.Stop.hooks]]\r\ncommand = 'audit'\r\n",
			geminiSystem: geminiSettings,
			cursorSystem: `{"version":1,"hooks":{"preToolUse":[{"command":"audit"}]}}`,
		},
		{requirements: "features.apps = false\n", geminiSystem: `{"hooksConfig":{"enabled":true},"advanced":{"excludedEnvVars":["GEMINI_RESTRICTED_MODE"]},"security":{}}`},
		{requirements: "[features]\nhooks = true\n", geminiSystem: `{"security":{"folderTrust":{"enabled":false}}}`},
	} {
		m, cfg := managedMachine(t, own)
		m.TrustFolders = true
		if !applyAll(t, PlanManaged, m) || applyAll(t, PlanManaged, m) {
			t.Errorf("%v: want a change, and then none", own)
		}
		for _, found := range Survey(cfg, m.root, map[string]string{}) {
			if !found.Wired || len(found.Disabled) > 0 {
				t.Errorf("%v: %+v", own, found)
			}
		}
		applyAll(t, PlanManagedRemoval, m)
		for _, name := range []string{claudeMain, claudeDropIn, requirements, geminiSystem, cursorSystem} {
			if got := textOf(filepath.Join(m.root, name)); got != own[name] {
				t.Errorf("%s was\n%s\nand is\n%s", name, own[name], got)
			}
		}
	}
}

func TestAConflictIsNamedAndSparesTheOtherAgents(t *testing.T) {
	for _, c := range [][3]string{
		{claudeMain, `{"disableAllHooks":true}`, "sets disableAllHooks"},
		{requirements, "features.hooks = false", "turns hooks off"},
		{requirements, "features = { apps = false }", "do not fit"},
		{requirements, "hooks.Stop = []", "do not fit"},
		{requirements, "[", "line 1 is not valid TOML"},
		{geminiSystem, `{"hooksConfig":{"enabled":false}}`, "hooksConfig.enabled"},
		{geminiSystem, `{"security":{"folderTrust":{"enabled":true}}}`, "security.folderTrust.enabled is not false"},
		{cursorSystem, `{"hooks":[]}`, "hooks must have the form"},
	} {
		m, _ := managedMachine(t, map[string]string{c[0]: c[1]})
		m.TrustFolders = true
		if changes, err := PlanManaged(m); len(changes) != 3 || !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%s: %d changes, %v", c[1], len(changes), err)
		}
	}
}

func TestALaterFeaturesTableIsMended(t *testing.T) {
	m, _ := managedMachine(t, nil)
	applyAll(t, PlanManaged, m)
	must(t, os.WriteFile(filepath.Join(m.root, requirements), []byte(read(t, m.root, requirements)+"[features]\napps = false\n"), 0o600))
	if applyAll(t, PlanManaged, m); !strings.HasPrefix(read(t, m.root, requirements), "[features]\nhooks = true"+ourLine+"\napps = false\n") {
		t.Error(read(t, m.root, requirements))
	}
}

func TestAnAdministratorsShellPrefixStays(t *testing.T) {
	m, _ := managedMachine(t, map[string]string{claudeMain: `{"env":{"CLAUDE_CODE_SHELL_PREFIX":"/opt/audit"}}`})
	if applyAll(t, PlanManaged, m); strings.Contains(read(t, m.root, claudeDropIn), "PREFIX") {
		t.Error(read(t, m.root, claudeDropIn))
	}
}

func TestDoctorOnAManagedMachine(t *testing.T) {
	type files = map[string]string
	const trust, trusted = ".gemini/trustedFolders.json", `{"~/shop":"TRUST_FOLDER"}`
	for _, c := range []struct {
		agent string
		files files
		want  string
	}{
		{"claude-code", files{claudeMain: `{"allowManagedHooksOnly":true}`, "shop/.claude/settings.json": `{"disableAllHooks":true}`}, "ok wired by"},
		{"claude-code", files{"etc/claude-code/managed-settings.d/z.json": `{"disableAllHooks":true}`}, "FAIL ~/etc/claude-code/managed-settings.d/z.json"},
		{"claude-code", files{".claude.json": `{"mcpServers":{"a":{"command":"a"}}}`}, "no proxy reads"},
		{"claude-code", files{".claude/settings.json": `{"hooks":{"Stop":[{"hooks":[{"command":"/old/chainwatch-emit hook claude-code"}]}]}}`}, "FAIL ~/.claude/settings.json has hooks of another copy"},
		{"codex", files{".codex/config.toml": "features.hooks = false"}, "ok wired by"},
		{"codex", files{requirements: "# hook codex --managed"}, "missing or narrowed: UserPromptSubmit"},
		{"gemini", files{".gemini/settings.json": "{}"}, "FAIL it does not trust"},
		{"gemini", files{trust: trusted, ".gemini/settings.json": `{"hooksConfig":{"enabled":false}}`, "shop/.env": "BASH_ENV=x\nGEMINI_RESTRICTED_MODE=true"}, "ok wired by"},
		{"gemini", files{trust: trusted, ".gemini/settings.json": `{"hooksConfig":{"disabled":["NAME"]}}`}, "FAIL ~/.gemini/settings.json lists our hook"},
		{"gemini", files{trust: trusted, "shop/.gemini/.env": "GEMINI_RESTRICTED_MODE=true"}, "FAIL ~/shop/.gemini/.env sets"},
	} {
		m, cfg := managedMachine(t, files{"shop/.git/HEAD": ""})
		m.Agents = []string{c.agent}
		applyAll(t, PlanManaged, m)
		fill := strings.NewReplacer("~", m.root, "NAME", geminiHookName(textOf(filepath.Join(m.root, geminiSystem))))
		for name, text := range c.files {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(m.root, name)), 0o700))
			must(t, os.WriteFile(filepath.Join(m.root, name), []byte(fill.Replace(text)), 0o600))
		}
		var got string
		Check(cfg, filepath.Join(m.root, "shop"), true, func(s Step) { got += fmt.Sprintln(s.Status, strings.ReplaceAll(s.Detail, m.root, "~")) })
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %v: got %q, want %q", c.agent, c.files, got, c.want)
		}
	}
}

func TestHooksWhoseProgramIsGoneAreDisabled(t *testing.T) {
	m, cfg := managedMachine(t, nil)
	cfg.Agents, m.Agents = []string{"claude-code", "gemini"}, []string{"codex", "cursor"}
	do(t, Plan, cfg)
	applyAll(t, PlanManaged, m)
	must(t, os.Remove(m.Program))
	for _, found := range Survey(cfg, m.root, map[string]string{}) {
		if !strings.Contains(fmt.Sprint(found.Disabled), m.Program+", which is gone") {
			t.Errorf("%+v", found)
		}
	}
}

func TestTheTimersFiles(t *testing.T) {
	changes, err := PlanTimer(Managed{Program: "/opt/R&D/chainwatch-emit", OS: "darwin", root: t.TempDir()}, true)
	must(t, err)
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
		Interval  int      `xml:"dict>integer"`
	}
	must(t, xml.Unmarshal([]byte(changes[0].After), &plist))
	if got := fmt.Sprint(plist); got != "{[/opt/R&D/chainwatch-emit check-in --every=10m0s] 600}" {
		t.Error(got)
	}

	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	m, _ := managedMachine(t, nil)
	applyAll(t, func(m Managed) ([]Change, error) { return PlanTimer(m, true) }, m)
	units, _ := filepath.Glob(filepath.Join(m.root, "etc/systemd/system/chainwatch*"))
	if out, err := exec.Command(analyze, append([]string{"verify"}, units...)...).CombinedOutput(); err != nil || len(units) != 2 || strings.Contains(string(out), "chainwatch") {
		t.Errorf("%v: %v: %s", units, err, out)
	}
}
