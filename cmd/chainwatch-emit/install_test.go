//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestInstallReadsTheTokenAsShellsWriteIt(t *testing.T) {
	m := newMachine(t)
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
	for name, own := range map[string]map[string]string{
		"empty":    {},
		"lived in": {".claude/settings.json": "{}\n", ".codex/config.toml": "", ".chainwatch-emit/config.yaml": "# Mine.\nurl: https://cw.example\n"},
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
			install := m.emit("install", "claude-code", "codex", "gemini", "cursor")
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
