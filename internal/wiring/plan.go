// Package wiring wires chainwatch-emit into the config files of agents, and takes it out again.
//
// It edits the text of a file and never re-encodes it, so comments, order and layout stay.
package wiring

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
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

	// home is written into each command, since a repository can set HOME too.
	home string
	// managed marks an edit of an administrator's file, and hookFields are then added to each hook.
	managed    bool
	hookFields string
	// machineWide leaves out of a check what holds only in some projects or shells.
	machineWide bool
	system      system
}

// Plan returns, for each of the agents' files, the change that wires it. It writes nothing.
// A file that cannot be read is named in the error, and the other agents are still planned.
func Plan(cfg Config) ([]Change, error) { return plan(cfg, true) }

// PlanRemoval is Plan's reverse.
func PlanRemoval(cfg Config) ([]Change, error) { return plan(cfg, false) }

func plan(cfg Config, wire bool) ([]Change, error) {
	if err := checkNames(cfg.Agents, Agents()); err != nil {
		return nil, err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	cfg.home = home
	var changes []Change
	var errs []error
	for _, a := range agents(home) {
		if len(cfg.Agents) == 0 && !a.present() || len(cfg.Agents) > 0 && !slices.Contains(cfg.Agents, a.name) {
			continue
		}
		own, err := a.plan(cfg, wire)
		changes, errs = append(changes, own...), append(errs, err)
	}
	return changes, errors.Join(errs...)
}

func checkNames(names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown agent %q: want one of %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// plan changes all of an agent's files or none, because each relies on the other to report calls.
func (a agent) plan(cfg Config, wire bool) ([]Change, error) {
	var changes []Change
	for _, path := range slices.Compact([]string{a.hooksFile, a.serversFile}) {
		if path == "" {
			continue
		}
		change, err := begin(path)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	hooks, servers := &changes[0], &changes[len(changes)-1]
	managed := cfg.system.hasHooks(a.name)
	hooked := wire && a.hooksFile != "" && !cfg.NoHooks && !managed
	if hooked && a.hooksOff != nil && a.hooksOff(hooks.After, servers.After) {
		hooked = false
		hooks.note("hooks are turned off in this agent's settings, so only its MCP servers are watched")
	}
	if a.hooksFile != "" {
		if err := a.editHooks(cfg, hooks, hooked); err != nil {
			return nil, fmt.Errorf("%s: %w", hooks.Path, err)
		}
	}
	// A hook's call ids never match a proxy's, so only one of them may report a server's calls.
	if err := editServers(cfg, servers, wire, hooked || managed); err != nil {
		return nil, fmt.Errorf("%s: %w", servers.Path, err)
	}
	if !wire || managed {
		hooks.removeIfOurs()
	}
	return changes, nil
}

// ignoreEnv is the option that the first release's hooks and proxies lack.
const ignoreEnv = "--ignore-env"

// options are those that each hook and proxy gets.
func (cfg Config) options() []string {
	if cfg.managed {
		return []string{managedOption}
	}
	options := []string{ignoreEnv, "--home=" + cfg.home}
	if cfg.SettingsFile != "" {
		options = append(options, "--config="+cfg.SettingsFile)
	}
	return options
}
