//go:build unix

package main

import (
	"os"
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
