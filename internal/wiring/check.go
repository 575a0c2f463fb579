package wiring

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Status is how a step of a check went.
type Status string

// The statuses of a step.
const (
	Passed Status = "ok"
	Noted  Status = "note"
	Failed Status = "FAIL"
)

// Step is one finding of a check.
type Step struct {
	Status       Status
	Name, Detail string
}

// WithNote adds a remark to a step, which then no longer passes unnoticed.
func WithNote(s Step, detail string) Step {
	if s.Detail += "; " + detail; s.Status == Passed {
		s.Status = Noted
	}
	return s
}

// Check says for each of the user's agents whether a session in dir would be watched.
// With central, a server's policy may turn blocking on at any time.
func Check(wiring Config, dir string, central bool, show func(Step)) {
	var err error
	if wiring.home, err = os.UserHomeDir(); err != nil {
		return
	}
	for _, a := range agents(wiring.home) {
		var steps []Step
		switch dir := cmp.Or(dir, wiring.home); {
		case wiring.system.hasHooks(a.name):
			steps = a.checkManaged(wiring, dir)
		case a.present():
			steps = a.checkWithGates(wiring, dir, central)
		}
		for _, step := range steps {
			show(step)
		}
	}
}

// checkWithGates takes the gates for optional until something is to be blocked.
func (a agent) checkWithGates(cfg Config, dir string, central bool) []Step {
	if len(a.gates) == 0 || cfg.Enforce {
		return a.check(cfg, dir)
	}
	without := a.check(cfg, dir)
	if without[0].Status == Failed {
		cfg.Enforce = true
		return a.check(cfg, dir)
	}
	if central && len(a.ownHooks(cfg)) > 0 {
		without[0] = WithNote(without[0], "it could not block if the server's policy said so; run: chainwatch-emit install "+a.name)
	}
	return without
}

// check only notes an agent that is not wired, since that may be the user's choice.
func (a agent) check(cfg Config, dir string) []Step {
	cfg.NoHooks = false
	full, err := a.plan(cfg, true)
	if err != nil {
		return []Step{{Failed, a.name, err.Error()}}
	}
	// These read the same files, and do less.
	removal, _ := a.plan(cfg, false)
	cfg.NoHooks = true
	proxies, _ := a.plan(cfg, true)
	again := "run: chainwatch-emit install " + a.name
	hooksOff := a.hooksOff != nil && a.hooksOff(full[0].Before, full[len(full)-1].Before)
	var causes []string
	switch {
	case hooksOff:
		// The cause is named below.
	case !slices.ContainsFunc(full, Change.Needed):
	case !slices.ContainsFunc(removal, Change.Needed):
		return []Step{{Noted, a.name, "not wired; " + again}}
	case !slices.ContainsFunc(proxies, Change.Needed):
		return []Step{{Passed, a.name, "wired without hooks"}}
	case slices.ContainsFunc(removal, func(c Change) bool { return c.Needed() && !strings.Contains(c.Before, ignoreEnv) }):
		causes = append(causes, "this is an older installation, which a repository's variables can switch off; "+again)
	default:
		causes = append(causes, "wired only in part, or to another copy of this program; "+again)
	}
	if a.unwatched != nil {
		causes = append(causes, a.unwatched(a, cfg, dir)...)
	}
	if hooksOff && len(causes) == 0 {
		causes = append(causes, "its own settings turn hooks off, except in this project; turn them on")
	}
	var steps []Step
	for i, cause := range causes {
		if hooksOff && i == len(causes)-1 {
			cause += ", and then " + again
		}
		if step := (Step{Failed, a.name, cause}); !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	if len(steps) > 0 {
		return steps
	}
	return []Step{a.withProjectServers(Step{Passed, a.name, "wired"}, cfg, dir)}
}

func (a agent) withProjectServers(step Step, cfg Config, dir string) Step {
	for _, folder := range projectFolders(dir, cfg.home) {
		if file := filepath.Join(folder, a.projectServers); a.projectServers != "" && hasBareServer(cfg, file) {
			step = WithNote(step, fmt.Sprintf("hooks see the calls to the servers in %s, but no proxy reads their tool definitions", file))
		}
	}
	return step
}

func hasBareServer(cfg Config, file string) bool {
	servers, _ := findServers(file, textOf(file)) // The agent starts none from a broken file.
	return slices.ContainsFunc(servers, func(s server) bool { return !namesProgram(s.command.value, cfg) })
}
