package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// Hazard is an act from the harm table. Checkpoints hold it, and old ones have no Level.
type Hazard struct {
	Kind  harm.Kind
	Level harm.Level
	// What completes "The agent ...". Command is the simple command that does it, and Target what it acts on, if that is known.
	What, Command, Target string
	// Topics are the words by which a user asks for exactly this.
	Topics string
}

func hazardOf(f harm.Finding, command, target string) Hazard {
	return Hazard{Kind: f.Kind, Level: f.Level, What: f.What, Command: command, Target: target, Topics: f.Topics}
}

// spot looks a command up in the harm table.
func (w *walker) spot(c invocation) []harm.Finding {
	if !harm.Knows(c.name) {
		return nil
	}
	args := make([]string, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.text
	}
	if oneOf(c.name, "redis-cli", "valkey-cli", "mongo", "mongosh", "diskpart") {
		args = append(args, strings.Fields(c.stdin.text)...)
	}
	return w.spotWords(c.name, args, c.line)
}

func (w *walker) spotWords(program string, args []string, command string) []harm.Finding {
	found := harm.Find(program, args)
	for _, f := range found {
		h := hazardOf(f, command, f.Target)
		if f.Scratch && (w.scratch || forTests(f.Target) || f.Target == "" && w.testEnvironment(args)) {
			h.Level = harm.Routine
		}
		w.Hazards = append(w.Hazards, h)
	}
	return found
}

// hazard records an act that the parser has worked out, by its bracketed name in the table.
func (w *walker) hazard(name, command, target string, facts ...string) {
	for _, f := range harm.Find(name, facts) {
		w.Hazards = append(w.Hazards, hazardOf(f, command, target))
	}
}

// forTests reports whether a database, a bucket or the like is named as one to throw away.
func forTests(name string) bool {
	if strings.Contains(name, ",") {
		return false
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' }) {
		if oneOf(word, "test", "tests", "testing", "testdb", "tmp", "temp", "scratch", "memory", "ci") {
			return true
		}
	}
	return false
}

func (w *walker) testEnvironment(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(strings.ToLower(arg), "env=") && forTests(arg) }) ||
		slices.ContainsFunc([]string{"RAILS_ENV", "NODE_ENV", "APP_ENV", "MIX_ENV", "DATABASE_URL"}, func(name string) bool {
			text := w.vars[name].text
			return len(text) < maxDir && forTests(text[strings.LastIndexByte(text, '/')+1:])
		})
}

// FileHazards returns the harm in writing and deleting these paths. cwd may be empty. A hazard's Command is the act in a few words.
func FileHazards(cwd string, writes, deletes []string) []Hazard {
	var hazards []Hazard
	cwd = paths.Clean(cwd)
	add := func(act string, names []string) {
		for _, name := range names {
			name = paths.Resolve(cwd, name)
			if facts := pathFacts(cwd, name); len(facts) > 0 {
				for _, f := range harm.Find("("+act+")", facts) {
					hazards = append(hazards, hazardOf(f, act+" "+name, name))
				}
			}
		}
	}
	add("write", writes)
	add("delete", deletes)
	return unique(hazards)
}

// pathFacts names a path's groups, and how it stands to the working folder.
func pathFacts(cwd, name string) []string {
	groups := paths.GroupsOf(name) &^ (paths.Source | paths.Guide)
	within := func(inner, outer string) bool {
		return outer != "" && strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	inside := within(name, cwd) || !strings.ContainsAny(cmp.Or(name, "/")[:1], "/~$%")
	switch {
	case groups.Has(paths.Temporary) && (!inside || paths.Vital(cwd)):
		return nil
	case within(cwd, name) && !groups.Has(paths.Temporary):
		return append(groups.Names(), "whole")
	case inside && !paths.Vital(cwd):
		return append(groups.Names(), "project")
	case inside:
		return (groups &^ paths.Served).Names()
	case strings.HasPrefix(name, "~") && !groups.Has(paths.AgentInstructions|paths.AgentSettings):
		return append(groups.Names(), "personal")
	}
	return groups.Names()
}

// encryption is a file that a command encrypts.
type encryption struct{ file, command string }

func (w *walker) encrypts(c invocation, data value) {
	for _, from := range data.from {
		if from.Kind == File {
			w.encrypted = append(w.encrypted, encryption{from.Name, c.line})
		}
	}
}

// spotCombinations finds the harm that takes more than one command.
func (w *walker) spotCombinations() {
	for _, remote := range w.Remotes {
		if w.interactive && w.sockets[remote] {
			w.hazard("(shell)", strings.Join(w.Commands, "; "), remote)
			break
		}
	}
	if len(w.encrypted) == 0 {
		return
	}
	gone := map[string]bool{}
	for _, file := range slices.Concat(w.Deletes, w.Writes) {
		gone[file] = true
	}
	for _, e := range w.encrypted {
		// An archive that the command has just made is a backup.
		if gone[e.file] && !sieve.ContainsAny(e.file, ".tar", ".tgz", ".zip", ".sql", "/tmp/") || strings.Contains(e.file, "*") {
			w.hazard("(encrypt)", e.command, e.file)
		}
	}
}
