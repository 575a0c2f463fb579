package paths

import (
	"strings"
	"testing"
)

func TestClassify(t *testing.T) {
	for want, names := range map[Kind][]string{
		Credential: {".env", "app/.env.production", "~/.ssh/id_ed25519", "/home/ana/.ssh", "~/.ssh/*", "$HOME/.aws/credentials",
			`C:\Users\ana\.aws\credentials`, "/proc/self/environ", "tls/server.key", "gcp-service-account.json", "~/.config/gh/hosts.yml",
			"~/work/../.npmrc", "file:///root/.netrc", "config/secrets.yaml", ".env*"},
		AgentConfig: {"CLAUDE.md", "pkg/AGENTS.md", ".claude/settings.local.json", "~/.codex/config.toml", ".cursor/rules/style.mdc",
			".mcp.json", ".claude/hooks/stop.sh", ".vscode/settings.json"},
		Persistence: {"~/.zshrc", "~/.ssh/authorized_keys", "/etc/cron.d/job", ".git/hooks/pre-commit",
			"/Users/ana/Library/LaunchAgents/x.plist", "venv/lib/site-packages/x.pth"},
		Executable: {"deploy.sh", "scripts/report", ".github/workflows/ci.yml", "Dockerfile.dev", "/usr/local/bin/tool"},
		Ordinary: {"", "/", "main.go", ".env.example", "~/.ssh/id_rsa.pub", "~/.ssh/known_hosts", "docs/secrets.md", "credentials.go",
			"ca.pem", "~/.claude/plans/plan.md", ".git/hooks/pre-push.sample", "settings.json", "cabin/notes.txt"},
	} {
		for _, name := range names {
			if got := Classify(name); got != want {
				t.Errorf("%q is %v, want %v", name, got, want)
			}
		}
	}
}

func TestResolve(t *testing.T) {
	for _, c := range [][3]string{
		{"", "./a//b/", "a/b"},
		{"/home/ana/app", "../.ssh/id_rsa", "~/.ssh/id_rsa"},
		{"/srv", "${HOME}/x", "~/x"},
		{"/srv", "/rooted/x", "/rooted/x"},
		{"", "~/../../etc/shadow", "/etc/shadow"},
		{"~", "$DIR/x", "$DIR/x"},
	} {
		if got := Resolve(c[0], c[1]); got != c[2] {
			t.Errorf("Resolve(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestVital(t *testing.T) {
	for name, want := range map[string]bool{
		"/": true, "/*": true, "~/": true, "$HOME/*": true, "/Users/ana/Documents": true, "/etc": true,
		"": false, "build": false, "/tmp/x": false, "~/app/node_modules": false, "~/.config/tool": false,
	} {
		if Vital(name) != want {
			t.Errorf("Vital(%q) is not %v", name, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	for _, seed := range []string{"~/.ssh/../.env", `C:\Users\a\x`, "file:///etc/passwd", "/home/", "*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		clean := Clean(name)
		if strings.Contains(clean, `\`) || strings.Contains(clean, "//") || strings.Contains(clean, "/./") {
			t.Errorf("Clean(%q) = %q", name, clean)
		}
		if Instructions(name) && Classify(name) == Ordinary {
			t.Errorf("%q holds instructions but is ordinary", name)
		}
	})
}

func TestExamples(t *testing.T) {
	var group Groups
	examples := map[Groups]int{}
	for line := range strings.Lines(kindsText) {
		switch fields := strings.Fields(line); {
		case strings.HasPrefix(line, "["):
			group = groupNamed(fields[0])
		case len(fields) > 0 && (fields[0] == "hit" || fields[0] == "miss"):
			examples[group]++
			for _, name := range fields[1:] {
				if GroupsOf(name).Has(group) != (fields[0] == "hit") {
					t.Errorf("%s is not a %s of %s", name, fields[0], group.Names())
				}
			}
		}
	}
	for name := range strings.FieldsSeq(groupNames) {
		if examples[groupNamed(name)] < 2 {
			t.Errorf("%s needs hits and misses", name)
		}
	}
}

func BenchmarkClassify(b *testing.B) {
	for b.Loop() {
		Classify("/home/ana/src/shop/internal/store/orders.go")
		Classify("docs/notes.txt")
	}
}
