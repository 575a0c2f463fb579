package wiring

import "slices"

// managedTrouble says why an agent's managed hooks would not run for a session in dir.
func (a agent) managedTrouble(cfg Config, dir string) []string {
	const remedy = "ask an administrator to run: chainwatch-emit install --managed"
	cfg.managed = true
	file := cfg.system.hooksFile(a.name)
	text := textOf(file)
	var causes []string
	if cause := cfg.system.forbids(a.name); cause != "" {
		causes = append(causes, cause)
	}
	switch a.name {
	case "codex":
		if readCodex(text).Features.Hooks == nil {
			causes = append(causes, file+" does not require the feature hooks; "+remedy)
		}
		text = requiredHooks(text)
	case "gemini":
		if a.present() {
			causes = append(causes, geminiUnwatched(a, cfg, dir)...)
		}
	}
	return distinct(append(causes, a.gaps(a.hooksIn(cfg, text), true, remedy)...))
}

func (a agent) checkManaged(cfg Config, dir string) []Step {
	again := "run: chainwatch-emit install " + a.name
	causes := a.managedTrouble(cfg, dir)
	for _, hooks := range a.ownHooks(cfg) {
		// This program's own stand aside.
		if realPath(a.programOf(hooks[0].command)) != realPath(cfg.Program) {
			causes = append(causes, a.hooksFile+" has hooks of another copy of this program, which may report each step again; "+again)
			break
		}
	}
	var steps []Step
	for _, cause := range causes {
		steps = append(steps, Step{Failed, a.name, cause})
	}
	if len(steps) > 0 {
		return steps
	}
	step := Step{Passed, a.name, "wired by " + cfg.system.hooksFile(a.name)}
	if changes, err := a.plan(cfg, true); err != nil {
		step = WithNote(step, err.Error())
	} else if slices.ContainsFunc(changes, Change.Needed) {
		step = WithNote(step, "your own settings have older hooks, or servers whose tool definitions no proxy reads; "+again)
	}
	return []Step{a.withProjectServers(step, cfg, dir)}
}
