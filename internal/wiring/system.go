package wiring

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// PublicMode is the mode of an administrator's files.
const PublicMode = 0o644

// managedOption marks the hooks in an administrator's files.
const managedOption = "--managed"

// system says where an administrator's files are. Its zero value is this machine.
type system struct {
	goos string
	// root is put before each path.
	root string
}

func (s system) os() string { return cmp.Or(s.goos, runtime.GOOS) }

// file is the path of an administrator's file, in the folder that each system has for it.
func (s system) file(unixFolder, otherFolder, name string) string {
	switch s.os() {
	case "darwin":
		return filepath.Join(s.root, "/Library/Application Support", otherFolder, name)
	case "windows":
		return filepath.Join(os.Getenv("ProgramFiles"), otherFolder, name)
	}
	return filepath.Join(s.root, "/etc", unixFolder, name)
}

// hooksFile is where an agent's managed hooks go. It is empty for an agent without hooks.
func (s system) hooksFile(agent string) string {
	switch agent {
	case "claude-code":
		return s.file("claude-code", "ClaudeCode", "managed-settings.d/chainwatch.json")
	case "codex":
		return filepath.Join(s.root, "/etc/codex/requirements.toml")
	case "gemini":
		return s.file("gemini-cli", "GeminiCli", "settings.json")
	case "cursor":
		return s.file("cursor", "Cursor", "hooks.json")
	}
	return ""
}

func (s system) hasHooks(agent string) bool {
	return s.os() != "windows" && strings.Contains(textOf(s.hooksFile(agent)), " hook "+agent+" "+managedOption)
}

// HasManagedHooks reports whether an administrator has wired an agent on this machine.
func HasManagedHooks(agent string) bool { return system{}.hasHooks(agent) }
