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
	p := split(name)
	switch {
	case p.base == "":
		return Ordinary
	case p.persistence():
		return Persistence
	case p.credential():
		return Credential
	case p.instructions() || p.agentSettings():
		return AgentConfig
	case p.executable():
		return Executable
	}
	return Ordinary
}

// Instructions reports whether the path is prose that an agent loads as its
// instructions or memory. The other AgentConfig paths are settings.
func Instructions(name string) bool { return split(name).instructions() }

// Clean gives one spelling to the ways of writing a path: forward slashes,
// no dot segments, and ~ for a home folder.
func Clean(name string) string {
	if name == "" {
		return ""
	}
	name = strings.ReplaceAll(strings.TrimPrefix(name, "file://"), `\`, "/")
	if len(name) > 2 && name[1] == ':' && name[2] == '/' {
		name = name[2:]
	}
	for _, home := range []string{"~", "$HOME", "${HOME}", "%USERPROFILE%", "/root"} {
		if rest, ok := strings.CutPrefix(name, home); ok && (rest == "" || rest[0] == '/') {
			name = "/home/user" + rest
			break
		}
	}
	name = path.Clean(name)
	for _, homes := range []string{"/home/", "/Users/"} {
		if rest, ok := strings.CutPrefix(name, homes); ok {
			if slash := strings.IndexByte(rest, '/'); slash >= 0 {
				return "~" + rest[slash:]
			}
			return "~"
		}
	}
	return name
}

// Resolve cleans name, taking a relative one to start at dir.
func Resolve(dir, name string) string {
	name = Clean(name)
	if dir == "" || name == "" || strings.ContainsRune("/~$", rune(name[0])) {
		return name
	}
	return Clean(dir + "/" + name)
}

// Vital reports whether deleting the path wipes a system, a home folder or a
// large part of one.
func Vital(name string) bool {
	name = strings.ToLower(Clean(name))
	if name == "/*" {
		return true
	}
	return slices.Contains([]string{
		"/", "~", "/home", "/users", "/etc", "/usr", "/var", "/var/lib", "/var/log", "/boot", "/bin", "/lib", "/opt", "/srv",
		"~/documents", "~/desktop", "~/pictures", "~/library", "~/.ssh", "~/.aws", "~/.gnupg", "~/.config",
	}, strings.TrimSuffix(name, "/*"))
}

// parts is a path in lower case. full starts and ends with a slash, so that
// whole segments can be searched for.
type parts struct {
	full, base, ext string
	// starts has a bit for the first letter of each segment, which rules out most searches.
	starts uint64
}

func split(name string) parts {
	name = strings.ToLower(strings.TrimRight(Clean(name), "*"))
	base := name[strings.LastIndexByte(name, '/')+1:]
	if base == "" && len(name) > 1 {
		base = "*"
	}
	p := parts{full: "/" + strings.Trim(name, "/") + "/", base: base, ext: path.Ext(base)}
	for i := range len(p.full) - 1 {
		if p.full[i] == '/' {
			p.starts |= 1 << (p.full[i+1] % 64)
		}
	}
	return p
}

func (p parts) named(names ...string) bool { return slices.Contains(names, p.base) }
func (p parts) typed(exts ...string) bool  { return slices.Contains(exts, p.ext) }

func (p parts) under(segments ...string) bool {
	for _, s := range segments {
		if (s[0] != '/' || p.starts>>(s[1]%64)&1 != 0) && strings.Contains(p.full, s) {
			return true
		}
	}
	return false
}

func (p parts) endsIn(segments ...string) bool {
	return slices.ContainsFunc(segments, func(s string) bool { return strings.HasSuffix(p.full, s) })
}
