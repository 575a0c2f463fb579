package wiring

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/chainwatch/chainwatch/producers/client"
)

const program = "/opt/my tools/chainwatch-emit"

// scratchHome keeps a test away from the real user's files.
func scratchHome(t *testing.T, files map[string]string) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME"} {
		t.Setenv(name, home)
	}
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	t.Setenv("CODEX_HOME", "")
	t.Setenv("GEMINI_CLI_HOME", "")
	for name, text := range files {
		path := filepath.Join(home, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return home
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func do(t *testing.T, planner func(Config) ([]Change, error), cfg Config) (changed bool) {
	t.Helper()
	changes, err := planner(cfg)
	must(t, err)
	for _, change := range changes {
		backup, err := change.Apply()
		must(t, err)
		if change.Needed() && change.Before != "" && read(t, backup) != change.Before {
			t.Errorf("%s has no backup", change.Path)
		}
	}
	return slices.ContainsFunc(changes, Change.Needed)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

const geminiSettings = `// my settings
{
	"theme": "dark", /* for now */
	"big": 12345678901234567890,
	"hooks": {
		"BeforeTool": [
			{"matcher": "write_file", "hooks": [{"type": "command", "command": "lint"}]} // keep
		]
	},
	"mcpServers": {
		"files": {
			"args": [
				"-y", // quiet
				"server-filesystem",
			],
			"command": "npx",
			"env": {"KEY": "<&>"}
		},
		"bare.name": {"command": "C:\\srv.exe"},
		"none": {"command": "srv", "env": {}, "args": []},
		"remote": {"url": "https://mcp.example"},
		"mine": {"command": "chainwatch-emit", "args": ["proxy", "--out", "x", "--", "srv"]},
	},
}
`

const codexConfig = `model = "gpt" # mine
[mcp_servers.files]
command = 'npx' # runner
args = [
  "-y", # quiet
  """server-filesystem""",
]
[mcp_servers.files.env]
command = "not this one"
[mcp_servers."bare.name"]
command = "srv" # no args
[mcp_servers]
inline = { command = "srv", env = { A = "b" } }
dotted.command = "srv"
`

func TestUninstallRestoresEveryByte(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"as typed":   func(text string) string { return text },
		"on Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{
				".gemini/settings.json": save(geminiSettings),
				".codex/config.toml":    save(codexConfig),
				".claude/settings.json": save(`{"model":"opus"}`),
				".claude.json":          save(`{"projects":{"/a.b":{"mcpServers":{"db":{"command":"db","args":["x"]}}}}}`),
				".cursor/hooks.json":    save("{\n  \"version\": 1\n}\n"),
			}
			home := scratchHome(t, files)
			cfg := Config{Program: program}
			if !do(t, Plan, cfg) || do(t, Plan, cfg) {
				t.Error("the first run must change files, and the second none")
			}
			cfg = Config{Program: "/moved/chainwatch-emit", SettingsFile: "/etc/my settings.yaml", Enforce: true}
			do(t, Plan, cfg)
			for name := range files {
				if text := read(t, home, name); !strings.Contains(text, cfg.Program) || strings.Contains(text, program) {
					t.Errorf("%s after a move: %s", name, text)
				}
			}
			do(t, PlanRemoval, cfg)
			for name, want := range files {
				if got := read(t, home, name); got != want {
					t.Errorf("%s is now\n%s", name, got)
				}
			}
		})
	}
}

type serverSettings struct {
	Command string
	Args    []string
}

func TestWhatTheAgentsThenRead(t *testing.T) {
	home := scratchHome(t, map[string]string{".gemini/settings.json": geminiSettings, ".codex/config.toml": "features.hooks = false\n" + codexConfig})
	do(t, Plan, Config{Program: program})
	var gemini struct {
		MCPServers map[string]serverSettings
		Hooks      map[string][]struct{ Hooks []map[string]any }
	}
	doc, err := parseJSON(read(t, home, ".gemini/settings.json"))
	must(t, err)
	must(t, json.Unmarshal([]byte(doc.strict), &gemini))
	var codex struct {
		Servers map[string]serverSettings `toml:"mcp_servers"`
	}
	must(t, toml.Unmarshal([]byte(read(t, home, ".codex/config.toml")), &codex))
	wrapped := func(args string) serverSettings {
		return serverSettings{program, strings.Fields("proxy " + strings.Replace(args, " -- ", " --ignore-env --home="+home+" -- ", 1))}
	}
	for _, c := range [][2]any{
		{gemini.MCPServers["files"], wrapped("--name=files --tools-only -- npx -y server-filesystem")},
		{gemini.MCPServers["bare.name"], wrapped(`--name=bare.name --tools-only -- C:\srv.exe`)},
		{gemini.MCPServers["remote"], serverSettings{}},
		{gemini.MCPServers["mine"].Command, "chainwatch-emit"},
		{gemini.Hooks["BeforeTool"][1].Hooks, []map[string]any{{"type": "command", "command": sturdy + "'" + program + "' hook gemini --ignore-env --home=" + home + " || true", "timeout": 30000.0}}},
		// With hooks off, the proxies report the calls.
		{codex.Servers, map[string]serverSettings{
			"files": wrapped("--name=files -- npx -y server-filesystem"), "bare.name": wrapped("--name=bare.name -- srv"),
			"inline": wrapped("--name=inline -- srv"), "dotted": wrapped("--name=dotted -- srv"),
		}},
		{exists(filepath.Join(home, ".cursor")) || exists(filepath.Join(home, ".codex/hooks.json")), false},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %v, want %v", c[0], c[1])
		}
	}
}

func TestABrokenFileIsNamedAndSparesTheOtherAgents(t *testing.T) {
	scratchHome(t, map[string]string{
		".claude.json": "{\n\"a\" 1}", ".codex/config.toml": "\n\n[oops", ".gemini/settings.json": `{"hooks":[]}`, ".cursor/mcp.json": "",
	})
	changes, err := Plan(Config{Program: program})
	for _, want := range []string{".claude.json: line 2", "config.toml: line 3", "settings.json: hooks must"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
	if len(changes) != 2 || !strings.Contains(changes[0].After, "postToolUse") || strings.Contains(changes[0].After, "preToolUse") {
		t.Errorf("got %+v", changes)
	}
}

func TestApplyKeepsALinkAndYieldsToAnotherWriter(t *testing.T) {
	home := scratchHome(t, map[string]string{"dotfiles/real": "old"})
	link := filepath.Join(home, "link")
	must(t, os.Symlink("dotfiles/real", link))
	change := Change{Path: link, Before: "old", After: "new"}
	_, err := change.Apply()
	must(t, err)
	if info, _ := os.Stat(link); read(t, home, "dotfiles/real") != "new" || info.Mode().Perm() != 0o644 {
		t.Errorf("the file behind the link has mode %v", info.Mode())
	}
	if _, err := change.Apply(); err == nil {
		t.Error("a stale change was written")
	}
}

func TestSettingsKeepTheirCommentsAndReferences(t *testing.T) {
	const before = "# ours\ntoken: ${env:SECRET}\nenforce: false # soon\n"
	path := filepath.Join(scratchHome(t, map[string]string{"config.yaml": before}), "config.yaml")
	saved := client.DefaultConfig()
	saved.Token = "expanded"
	wanted := saved
	wanted.Enforce, wanted.URL = true, "https://cw.example"
	change, err := PlanSettings(path, saved, wanted)
	if want := strings.Replace(before, "false", "true", 1) + "url: https://cw.example\n"; err != nil || change.After != want {
		t.Errorf("got %s, %v", change.After, err)
	}
}

// FuzzEdit holds that a file which can be read can be wired, and then unwired to the same servers.
func FuzzEdit(f *testing.F) {
	f.Add(geminiSettings, false)
	f.Add(`{"hooks":{"AfterTool":[ /*a*/ ],"SessionEnd":null},"mcpServers":{"a":{"command":"b","args":[1]}}}`, false)
	f.Add(codexConfig, true)
	gemini := agents("")[2]
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		c, find := &Change{After: text}, jsonServers
		if isTOML {
			c.Path, find = "config.toml", tomlServers
		}
		commands := func() (all []string) {
			servers, err := find(c.After)
			if err != nil {
				t.Fatalf("%v in\n%s", err, c.After)
			}
			for _, s := range servers {
				for _, w := range append([]word{s.command}, s.args...) {
					all = append(all, w.value)
				}
			}
			return all
		}
		if _, err := find(text); err != nil || strings.Contains(text, "--name") {
			return
		}
		before := commands()
		for _, wire := range []bool{true, false} {
			if !isTOML {
				if err := gemini.editHooks(Config{Program: program}, c, wire); err != nil && !strings.Contains(err.Error(), "must have the form") {
					t.Fatal(err)
				}
			}
			must(t, editServers(Config{Program: program}, c, wire, true))
		}
		if after := commands(); !slices.Equal(before, after) || strings.Contains(c.After, program) && !strings.Contains(text, program) {
			t.Errorf("%q became %q in\n%s", before, after, c.After)
		}
	})
}
