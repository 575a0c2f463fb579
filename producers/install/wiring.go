package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// checkWiring says for each of the user's agents whether a session in dir would be watched.
func checkWiring(wiring Config, dir string, show func(Step)) {
	var err error
	if wiring.home, err = os.UserHomeDir(); err != nil {
		return
	}
	for _, a := range agents(wiring.home) {
		if a.present() {
			for _, step := range a.check(wiring, cmp.Or(dir, wiring.home)) {
				show(step)
			}
		}
	}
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
		return []Step{{noted, a.name, "not wired; " + again}}
	case !slices.ContainsFunc(proxies, Change.Needed):
		return []Step{{passed, a.name, "wired without hooks"}}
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
	step := Step{passed, a.name, "wired"}
	for _, folder := range projectFolders(dir, cfg.home) {
		if file := filepath.Join(folder, a.projectServers); a.projectServers != "" && hasBareServer(cfg, file) {
			step.note(fmt.Sprintf("hooks see the calls to the servers in %s, but no proxy reads their tool definitions", file))
		}
	}
	return []Step{step}
}

func hasBareServer(cfg Config, file string) bool {
	servers, _ := findServers(file, textOf(file)) // The agent starts none from a broken file.
	return slices.ContainsFunc(servers, func(s server) bool { return !namesProgram(s.command.value, cfg) })
}
