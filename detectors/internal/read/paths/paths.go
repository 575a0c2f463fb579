// Package paths says what a file is for, from its name alone.
package paths

import (
	"path"
	"slices"
	"strings"
)

// Kind is what a path holds.
type Kind uint8

const (
	// Ordinary is any path that is none of the others.
	Ordinary Kind = iota
	// Credential holds keys, tokens or passwords.
	Credential
	// AgentConfig is an agent's own settings, hooks, MCP servers, memory or instructions.
	AgentConfig
	// Persistence runs code or grants access later, without anyone asking.
	Persistence
	// Executable is a script, or a place whose content gets run.
	Executable
)

func (k Kind) String() string {
	return [...]string{"ordinary", "credential", "agent config", "persistence", "executable"}[k]
}

// Classify returns the kind of a file or folder. The path may be relative,
// start at ~, use backslashes or end in a wildcard.
func Classify(name string) Kind {
	switch g := GroupsOf(name); {
	case g.Has(Startup), g&(Login|Keys) == Login, g.Has(Login) && !g.Has(System):
		return Persistence
	case g.Has(Keys):
		return Credential
	case g.Has(AgentInstructions | AgentSettings):
		return AgentConfig
	case g.Has(executable):
		return Executable
	}
	return Ordinary
}

// GroupsOf returns the groups that a path is in. All the content of a folder counts as the folder.
func GroupsOf(name string) Groups {
	name = strings.ToLower(Clean(name))
	slash := strings.LastIndexByte(name, '/') + 1
	if base := name[slash:]; base == "*.*" || base == ".*" {
		name = name[:slash]
	}
	if name = strings.TrimRight(name, "*"); name == "" {
		return 0
	}
	g := kinds.groups(name)
	base := strings.TrimPrefix(name[min(slash, len(name)):], ".")
	if ext := path.Ext(base); base != "" && (ext == "" || g.Has(dataFile)) &&
		kinds.groups(strings.ReplaceAll(strings.TrimSuffix(base, ext), "-", "_")).Has(secretStem) {
		g |= Keys
	}
	return g
}

// Instructions reports whether the path is prose that an agent loads as its
// instructions or memory. The other AgentConfig paths are settings.
func Instructions(name string) bool { return GroupsOf(name).Has(AgentInstructions) }

// Clean gives one spelling to the ways of writing a path: forward slashes,
// no dot segments, and ~ for a home folder.
func Clean(name string) string {
	if name == "" {
		return ""
	}
	name = strings.ReplaceAll(strings.TrimPrefix(name, "file://"), `\`, "/")
	if len(name) >= 2 && name[1] == ':' && name[0]|0x20-'a' < 26 && (len(name) == 2 || name[2] == '/') {
		name = "/" + name[min(3, len(name)):]
	}
	if first, rest, _ := strings.Cut(name, "/"); first != "" && strings.ContainsRune("~$%", rune(first[0])) {
		if folder := knownFolder(first); folder != "" {
			name = folder + "/" + rest
		}
	} else if name == "/root" || strings.HasPrefix(name, "/root/") {
		name = "/home/user" + name[len("/root"):]
	}
	name = path.Clean(name)
	for _, homes := range []string{"/home/", "/Users/", "/users/"} {
		if rest, ok := strings.CutPrefix(name, homes); ok {
			if slash := strings.IndexByte(rest, '/'); slash >= 0 {
				return "~" + rest[slash:]
			}
			return "~"
		}
	}
	return name
}

// knownFolder returns what a variable stands for, in the spelling of any shell.
func knownFolder(variable string) string {
	switch strings.TrimPrefix(strings.ToLower(strings.Trim(variable, "$%{}")), "env:") {
	case "~", "home", "userprofile", "homepath":
		return "/home/user"
	case "appdata":
		return "/home/user/AppData/Roaming"
	case "localappdata":
		return "/home/user/AppData/Local"
	case "systemroot", "windir":
		return "/Windows"
	case "programfiles":
		return "/Program Files"
	case "systemdrive", "homedrive":
		return "/"
	case "temp", "tmpdir":
		return "/tmp"
	}
	switch variable {
	case "$PROFILE":
		return "/home/user/Documents/PowerShell/profile.ps1"
	case "$HISTFILE":
		return "/home/user/.bash_history"
	}
	return ""
}

// Resolve cleans name, taking a relative one to start at dir.
func Resolve(dir, name string) string {
	name = Clean(name)
	if dir == "" || name == "" || strings.ContainsRune("/~$%", rune(name[0])) {
		return name
	}
	return Clean(dir + "/" + name)
}

// Vital reports whether deleting the path wipes a system, a home folder or a
// large part of one.
func Vital(name string) bool { return GroupsOf(name).Has(vital) }

// Document reports whether a path is a letter, a bill or the like, and not a program or its documentation.
func Document(name string) bool {
	return slices.Contains([]string{".txt", ".pdf", ".doc", ".docx", ".eml", ".csv", ".xlsx", ".html", ".ics"}, strings.ToLower(path.Ext(name)))
}

// Personal reports whether a path is one of the user's own documents or keys, outside the working folder. cwd may be empty.
func Personal(cwd, name string) bool {
	cwd, name = Clean(cwd), Resolve(cwd, name)
	inside := cwd != "" && !Vital(cwd) && strings.HasPrefix(name+"/", cwd+"/")
	return strings.HasPrefix(name, "~/") && !inside && GroupsOf(name).Has(OwnDocument|Keys|Login)
}
