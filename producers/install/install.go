// Package install wires chainwatch-emit into the config files of agents, and takes it out again.
//
// It edits the text of a file and never re-encodes it, so comments, order and layout stay.
package install

import (
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
)

type (
	// Config says what to wire.
	Config = wiring.Config
	// Change is a file's text before and after an edit. A missing file reads as empty, and a file that becomes empty is removed.
	Change = wiring.Change
	// Status is how a step of Diagnose went.
	Status = wiring.Status
	// Step is one finding of Diagnose.
	Step = wiring.Step
)

// Failed is the status of a step that needs a remedy.
const Failed Status = wiring.Failed

// Agents lists the agents that can be wired.
func Agents() []string { return wiring.Agents() }

// Plan returns, for each of the agents' files, the change that wires it. It writes nothing.
// A file that cannot be read is named in the error, and the other agents are still planned.
func Plan(cfg Config) ([]Change, error) { return wiring.Plan(cfg) }

// PlanRemoval is Plan's reverse.
func PlanRemoval(cfg Config) ([]Change, error) { return wiring.PlanRemoval(cfg) }

// PlanSettings returns the change that makes the settings file at path, which now
// gives saved, give wanted. Its comments and its other keys are kept.
func PlanSettings(path string, saved, wanted client.Config) (Change, error) {
	return wiring.PlanSettings(path, saved, wanted)
}
