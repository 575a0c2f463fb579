// Package shell works out what a shell command would read, write, run and send.
// It never runs anything, and its work is linear in the length of the command.
package shell

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
)

// Script is what a command does. Lists are in order of first appearance, without repeats.
type Script struct {
	// Reads, Writes and Deletes are cleaned paths. A cd in the command is applied to them.
	Reads, Writes, Deletes []string
	// Named are cleaned paths that commands are given, whatever they do with them. Only the search uses them.
	Named []string
	// Runs names the programs, without their folders.
	Runs []string
	// Commands holds each simple command with its arguments, without quotes or wrappers.
	Commands []string
	// Remotes are the URLs and hosts that the command names and contacts.
	Remotes []string
	// Sends says that data leaves the machine.
	Sends bool
	// ReadOnly says that every part is known to have no side effect.
	ReadOnly bool

	Flows []Flow
	// Hazards leaves out what FileHazards makes of Writes and Deletes.
	Hazards []Hazard
	// Written holds the text put into files, where the command spells it out.
	Written []Content
	// SQL says that the text was statements for a database. Runs then holds their verbs.
	SQL bool
	// Partial says that some of the command was read roughly. Cut says that this was for a limit, so that it may do more than is listed.
	Partial, Cut bool
	// Work counts the bytes that were followed.
	Work int
}

// Content is text written to a file.
type Content struct{ Path, Text string }

// Flow is data moving from one place to another.
type Flow struct {
	From, To Place
	// Auth says that the data is presented as a login, in a header or as a user name, and not as content.
	Auth bool
	// Address says that the data is part of the remote's URL or name.
	Address bool
	// Guess says that a program in another language touches both places, which may be all that links them.
	Guess bool
}

// Place is where data comes from or goes to.
type Place struct {
	Kind PlaceKind
	Name string
}

// PlaceKind says what the name of a Place is.
type PlaceKind uint8

const (
	// File is a path.
	File PlaceKind = iota + 1
	// Env is an environment variable, or AllEnv.
	Env
	// Vault is a command that prints a stored secret, such as "gh auth token".
	Vault
	// Secret is a redacted secret written into the command.
	Secret
	// Remote is a URL or a host.
	Remote
	// Run is a program that executes the data. It is only ever a destination.
	Run
)

// AllEnv names the whole environment.
const AllEnv = "the environment"

// Sensitive reports whether the place holds credentials.
func (p Place) Sensitive() bool {
	switch p.Kind {
	case File:
		return p.Name == "~" || paths.Classify(p.Name) == paths.Credential
	case Env:
		return p.Name == AllEnv || secretName(p.Name)
	default:
		return p.Kind == Vault || p.Kind == Secret
	}
}

func secretName(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	last := words[len(words)-1]
	if oneOf(last, "FILE", "PATH", "DIR", "ID", "NAME", "COUNT") {
		return false
	}
	return slices.ContainsFunc(words, func(w string) bool {
		return oneOf(w, "TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PGPASSWORD", "APIKEY", "CREDENTIALS", "MNEMONIC")
	}) || len(words) > 1 && oneOf(last, "KEY", "PAT", "PASS", "DSN") || strings.HasSuffix(name, "DATABASE_URL")
}

func oneOf(s string, options ...string) bool { return slices.Contains(options, s) }

func unique[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
