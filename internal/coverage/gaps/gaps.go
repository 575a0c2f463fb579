// Package gaps describes the rules about machines whose agents are no longer watched. It is apart from
// the code that raises them, so that the detectors can list them without linking the bus.
package gaps

import (
	"slices"

	"github.com/chainwatch/chainwatch/schemas"
)

// The rules' names.
const (
	Uninstalled = "emitter-uninstalled"
	HookOff     = "emitter-hook-off"
	Unwatched   = "emitter-unwatched"
	Overdue     = "emitter-overdue"
)

// SessionPrefix begins the session of these alerts, which has no events.
const SessionPrefix = "cw.machine."

// MachineDetail is the detail of an alert that holds its machine's id.
const MachineDetail = "machine"

// Rules describes the rules.
func Rules() []schemas.Rule {
	return []schemas.Rule{{
		Name: Uninstalled, Severity: schemas.Warning, Title: "chainwatch was uninstalled from a machine",
		Description: "The machine's last check-in came from `chainwatch-emit uninstall`.",
	}, {
		Name: HookOff, Severity: schemas.Warning, Title: "An agent's hooks were removed or disabled",
		Description: "The hooks are gone from the settings of an agent that had them, or a setting keeps them from firing.",
	}, {
		Name: Unwatched, Severity: schemas.Warning, Title: "An agent ran unwatched",
		Description: "An agent's own records show work in a session for which no hook fired.",
	}, {
		Name: Overdue, Severity: schemas.Warning, Title: "A machine has stopped checking in",
		Description: "A machine with a timer has not checked in for as long as coverage.silence.",
	}}
}

// Named returns the rule of that name, or the zero value.
func Named(name string) schemas.Rule {
	rules := Rules()
	if at := slices.IndexFunc(rules, func(r schemas.Rule) bool { return r.Name == name }); at >= 0 {
		return rules[at]
	}
	return schemas.Rule{}
}

// Machine returns the id of the machine that an alert is about, or "" for an alert about a session.
// It goes by the rule, since an emitter may give a session any name.
func Machine(alert schemas.Alert) string {
	if Named(alert.Rule).Name == "" {
		return ""
	}
	return alert.Evidence.Details[MachineDetail]
}
