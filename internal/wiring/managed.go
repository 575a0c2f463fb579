package wiring

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/leftovers"
)

// Managed says what to wire for all users of a machine.
type Managed struct {
	// Program is the absolute path of chainwatch-emit.
	Program string
	// OS is linux or darwin. Empty means this machine's.
	OS string
	// Agents are some of those that ManagedAgents lists. None means all, since a user may add any of them later.
	Agents []string
	// TrustFolders turns off Gemini CLI's folder trust, since it runs no hook in a folder that is not trusted.
	TrustFolders bool

	root string
}

func (m Managed) system() system { return system{m.OS, m.root} }

// ManagedAgents lists the agents that have managed hooks.
func ManagedAgents() []string {
	return slices.DeleteFunc(Agents(), func(name string) bool { return system{}.hooksFile(name) == "" })
}

// PlanManaged is Plan for the agents' managed settings. What an administrator has there is kept.
func PlanManaged(m Managed) ([]Change, error) { return m.plan(true) }

// PlanManagedRemoval is PlanManaged's reverse.
func PlanManagedRemoval(m Managed) ([]Change, error) { return m.plan(false) }

func (m Managed) plan(wire bool) ([]Change, error) {
	if err := checkNames(m.Agents, ManagedAgents()); err != nil {
		return nil, err
	}
	var changes []Change
	var errs []error
	for _, a := range agents("") {
		if a.hooksFile == "" || len(m.Agents) > 0 && !slices.Contains(m.Agents, a.name) || !wire && !m.system().hasHooks(a.name) {
			continue
		}
		change, err := begin(m.system().hooksFile(a.name))
		if err == nil {
			if err = m.edit(a, &change, wire); err != nil {
				err = fmt.Errorf("%s: %w", change.Path, err)
			}
		}
		if errs = append(errs, err); err == nil {
			changes = append(changes, change)
		}
	}
	return changes, errors.Join(errs...)
}

func (m Managed) edit(a agent, c *Change, wire bool) (err error) {
	cfg := Config{Program: m.Program, Enforce: true, managed: true, system: m.system()}
	c.public, a.advice = true, ""
	if cause := cfg.system.forbids(a.name); wire && cause != "" {
		return errors.New(cause)
	}
	switch a.name {
	case "claude-code":
		return a.editClaudeDropIn(cfg, c, wire)
	case "codex":
		return a.editRequirements(cfg, c, wire)
	case "gemini":
		err = a.editGeminiSystem(cfg, c, wire, m.TrustFolders)
	default:
		err = a.editHooks(cfg, c, wire)
	}
	if !wire {
		c.removeIfOurs()
	}
	return err
}

// forbids says how the administrator's own settings turn an agent's hooks off, if they do.
func (s system) forbids(agent string) string {
	switch file := s.hooksFile(agent); agent {
	case "claude-code":
		if off, file := lastSetting(s.claudeFiles(), "disableAllHooks"); off.Bool() {
			return file + " sets disableAllHooks, which stops managed hooks too; take it out"
		}
	case "codex":
		if codexHooksOff("", textOf(file)) {
			return file + " turns hooks off under [features]; take that out"
		}
	case "gemini":
		if geminiHooksOff(textOf(file), "") {
			return file + " sets hooksConfig.enabled to false; take it out"
		}
	}
	return ""
}

// claudeFiles lists Claude Code's managed settings, of which the last wins.
func (s system) claudeFiles() []string {
	dropIns := filepath.Dir(s.hooksFile("claude-code"))
	files, _ := filepath.Glob(filepath.Join(dropIns, "[^.]*.json")) // The pattern is sound.
	return append([]string{filepath.Join(filepath.Dir(dropIns), "managed-settings.json")}, files...)
}

// editClaudeDropIn writes a file of our own, which Claude Code merges with the administrator's.
// Only managed settings can disable managed hooks, but a user's shell prefix would be run in their place.
func (a agent) editClaudeDropIn(cfg Config, c *Change, wire bool) error {
	c.generated, c.After = true, ""
	if !wire {
		c.note("hooks: remove %s", strings.Join(a.events, ", "))
		return nil
	}
	const prefix = "CLAUDE_CODE_SHELL_PREFIX"
	others := slices.DeleteFunc(cfg.system.claudeFiles(), func(file string) bool { return file == c.Path })
	if own, _ := lastSetting(others, "env", prefix); !own.Exists() {
		c.After = "{\n  \"env\": {\n    \"" + prefix + "\": \"\"\n  }\n}\n"
	}
	err := a.editHooks(cfg, c, true)
	if !c.Needed() {
		c.Notes = []string{"hooks: in place"}
	}
	return err
}

// original returns a value of the file as it was before our first edit.
func (c Change) original(keys ...string) gjson.Result {
	backups := leftovers.Backups(c.Path)
	if len(backups) == 0 || strings.Contains(textOf(backups[0]), " "+managedOption) {
		return gjson.Result{}
	}
	return setting(textOf(backups[0]), keys...)
}

// Generated returns the change that gives a file, which holds nothing of anyone else's, this text. Every user can read it.
func Generated(path, text, note string) (Change, error) {
	change, err := begin(path)
	change.After, change.public, change.generated = text, true, true
	if change.Before+change.After != "" {
		change.note("%s", note)
	}
	return change, err
}
