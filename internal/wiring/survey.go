package wiring

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Found is an agent with hooks, as it stands on this machine.
type Found struct {
	Name string
	// Dir is the agent's folder, with its transcripts.
	Dir string
	// Present says that this user has the agent.
	Present bool
	Wired   bool
	// Disabled says what keeps the hooks from firing in every project.
	Disabled []string
	// Ungated, if set, says that a user's own hooks lack some that are only needed to block.
	Ungated string
}

// Survey looks at each agent that has hooks.
//
// A timer or a proxy lacks the variables that move an agent's files. So profiles holds their values,
// and gains each that leads to an agent that is wired.
func Survey(cfg Config, home string, profiles map[string]string) []Found {
	cfg.home, cfg.machineWide = home, true
	current := agents(home)
	var all []Found
	for i, a := range agentsIn(home, func(name string) string { return profiles[name] }) {
		if a.hooksFile == "" {
			continue
		}
		if len(a.ownHooks(cfg)) == 0 && len(current[i].ownHooks(cfg)) > 0 {
			a, profiles[a.variable] = current[i], os.Getenv(a.variable)
		}
		found := Found{Name: a.name, Dir: filepath.Dir(a.hooksFile), Present: a.present()}
		if found.Wired = cfg.system.hasHooks(a.name); found.Wired {
			found.Disabled = a.managedTrouble(cfg, home)
		} else if hooks := a.ownHooks(cfg); len(hooks) > 0 {
			remedy := "run: chainwatch-emit install " + a.name
			found.Wired, found.Disabled = true, a.gaps(hooks, false, remedy)
			if all := a.gaps(hooks, true, remedy); !slices.Equal(all, found.Disabled) {
				found.Ungated = all[0]
			}
			if a.unwatched != nil {
				found.Disabled = append(found.Disabled, a.unwatched(a, cfg, home)...)
			}
		}
		found.Disabled = distinct(found.Disabled)
		all = append(all, found)
	}
	return all
}

// ownHooks returns our hooks in the user's own settings, by event.
func (a agent) ownHooks(cfg Config) map[string][]placedHook {
	return a.hooksIn(cfg, textOf(a.hooksFile))
}

func (a agent) hooksIn(cfg Config, text string) map[string][]placedHook {
	doc, err := parseJSON(text)
	if err != nil {
		return nil // The agent reads none either.
	}
	hooks := map[string][]placedHook{}
	for _, event := range slices.Concat(a.events, a.gates) {
		if ours := a.ourHooks(cfg, doc, event); len(ours) > 0 {
			hooks[event] = ours
		}
	}
	return hooks
}

// gaps says which events no hook of ours would report.
func (a agent) gaps(hooks map[string][]placedHook, gates bool, remedy string) (causes []string) {
	wanted := a.events
	if gates {
		wanted = slices.Concat(a.events, a.gates)
	}
	var missing []string
	for _, event := range wanted {
		i := slices.IndexFunc(hooks[event], func(hook placedHook) bool { return !hook.narrowed })
		if i < 0 {
			missing = append(missing, event)
		} else if program := a.programOf(hooks[event][i].command); filepath.IsAbs(program) && !exists(program) {
			return []string{"its hooks run " + program + ", which is gone; " + remedy}
		}
	}
	if len(missing) > 0 {
		causes = append(causes, "these hooks are missing or narrowed: "+strings.Join(missing, ", ")+"; "+remedy)
	}
	return causes
}

func distinct(texts []string) (first []string) {
	for _, text := range texts {
		if !slices.Contains(first, text) {
			first = append(first, text)
		}
	}
	return first
}
