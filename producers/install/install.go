// Package install wires chainwatch-emit into the config files of agents, and takes it out again.
//
// It edits the text of a file and never re-encodes it, so comments, order and layout stay.
package install

import (
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
)

// Config says what to wire.
type Config struct {
	// Program is the absolute path of chainwatch-emit.
	Program string
	// SettingsFile, when set, is passed to each hook and proxy as --config.
	SettingsFile string
	// Agents are some of those that Agents lists. None means all that this user has.
	Agents []string
	// NoHooks leaves the calls of MCP servers to their proxies, and wires no hook.
	NoHooks bool
	// Enforce adds the hooks that are only needed to block.
	Enforce bool
}

func (c Config) wiring() wiring.Config {
	return wiring.Config{Program: c.Program, SettingsFile: c.SettingsFile, Agents: c.Agents, NoHooks: c.NoHooks, Enforce: c.Enforce}
}

// Change is a file's text before and after an edit. A missing file reads as empty, and a file that becomes empty is removed.
type Change wiring.Change

// Needed reports whether the edit changes anything.
func (c Change) Needed() bool { return wiring.Change(c).Needed() }

// Apply writes the new text, and returns the path of its copy of the old, if there was any.
func (c Change) Apply() (backup string, err error) { return wiring.Change(c).Apply() }

// Agents lists the agents that can be wired.
func Agents() []string { return wiring.Agents() }

// Plan returns, for each of the agents' files, the change that wires it. It writes nothing.
// A file that cannot be read is named in the error, and the other agents are still planned.
func Plan(cfg Config) ([]Change, error) { return exported(wiring.Plan(cfg.wiring())) }

// PlanRemoval is Plan's reverse.
func PlanRemoval(cfg Config) ([]Change, error) { return exported(wiring.PlanRemoval(cfg.wiring())) }

// PlanSettings returns the change that makes the settings file at path, which now
// gives saved, give wanted. Its comments and its other keys are kept.
func PlanSettings(path string, saved, wanted client.Config) (Change, error) {
	change, err := wiring.PlanSettings(path, saved, wanted)
	return Change(change), err
}

func exported(planned []wiring.Change, err error) (changes []Change, _ error) {
	for _, change := range planned {
		changes = append(changes, Change(change))
	}
	return changes, err
}
