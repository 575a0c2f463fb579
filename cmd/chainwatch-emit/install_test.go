//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/emittest"
)

func TestInstallReadsTheTokenAsShellsWriteIt(t *testing.T) {
	m := newMachine(t, "CHAINWATCH_URL="+emittest.NewCollector(t).URL)
	m.write("utf-16", "\xff\xfec\x00w\x00_\x00x\x00\r\x00\n\x00")
	m.write("empty", "")
	if got := m.run(m.emit("install", "--token-file", "utf-16"), ""); got.status != 0 {
		t.Errorf("UTF-16 gave %+v", got)
	}
	if got := m.run(m.emit("install", "--token-file", "empty"), ""); got.status != 2 || !strings.Contains(got.stderr, "is empty") {
		t.Errorf("an empty file gave %+v", got)
	}
	if saved, err := os.ReadFile(m.path(".chainwatch-emit/config.yaml")); !strings.Contains(string(saved), "cw_x") {
		t.Errorf("the settings are %q, %v", saved, err)
	}
}

func TestUninstallLeavesTheHomeAsItWas(t *testing.T) {
	t.Parallel()
	url := emittest.NewCollector(t).URL
	for name, own := range map[string]map[string]string{
		"empty":    {},
		"lived in": {".claude/settings.json": "{}\n", ".codex/config.toml": "", ".chainwatch-emit/config.yaml": "# Mine.\nurl: " + url + "\n"},
	} {
		m := newMachine(t)
		for path, text := range own {
			m.write(path, text)
		}
		list := func() string {
			return m.run(m.command("sh", "-c", "find . | sort; find . -type f | sort | xargs cat"), "").stdout
		}
		before := list()
		for _, token := range []string{"first.key", "second.key"} {
			install := m.emit("install", "claude-code", "codex", "gemini", "cursor", "--url", url)
			install.Env = append(slices.Clip(m.env), "CHAINWATCH_TOKEN="+token, fmt.Sprint("CHAINWATCH_ENFORCE=", token == "first.key"))
			if got := m.run(install, ""); got.status != 0 {
				t.Fatalf("%+v", got)
			}
		}
		if got := m.run(m.emit("uninstall", "codex"), ""); m.holds("second.key") != ".chainwatch-emit/config.yaml" {
			t.Errorf("%s: the other agents lost their token: %+v", name, got)
		}
		if got := m.run(m.emit("uninstall"), ""); got.status != 0 || strings.Replace(list(), "enforce: false\n", "", 1) != before {
			t.Errorf("%s: %+v left\n%s", name, got, list())
		}
	}
}

func TestUninstallKeepsATokenThatIsStillNeeded(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(".chainwatch-emit/config.yaml", "token: mine.key\nurl: "+emittest.NewCollector(t).URL)
	in := func(profile string, args ...string) {
		cmd := m.emit(args...)
		cmd.Env = append(slices.Clip(m.env), "CLAUDE_CONFIG_DIR="+m.path(profile))
		if got := m.run(cmd, ""); got.status != 0 {
			t.Fatalf("%+v", got)
		}
	}
	in("work", "uninstall")
	in("work", "install", "claude-code")
	in("private", "install", "claude-code")
	if in("work", "uninstall"); m.holds("mine.key") == "" {
		t.Error("the token went while a profile was wired")
	}
	if in("private", "uninstall"); m.holds("mine.key") != "" {
		t.Error("the token stayed")
	}
}

func TestASavedProxyDoesNotOutliveItsURL(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for _, c := range [][3]string{{"http://one.invalid", "https://cw.example", "one"}, {"http://two.invalid", "https://cw.example", "two"}, {"", "https://cw.example", "two"}, {"", "http://other.example", ""}} {
		cmd := m.emit("install", "--url", c[1])
		cmd.Env = append(slices.Clip(m.env), "HTTPS_PROXY="+c[0])
		m.run(cmd, "")
		if saved, _ := os.ReadFile(m.path(".chainwatch-emit/config.yaml")); strings.Contains(string(saved), "http_proxy: http://"+c[2]) != (c[2] != "") {
			t.Errorf("after %v the settings are %s", c, saved)
		}
	}
}
