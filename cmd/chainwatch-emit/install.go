package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/sharedfile"
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

const restartAdvice = "Restart your agents, and then check in a project's folder with: chainwatch-emit doctor"

const madeByInstall = "# Made by chainwatch-emit install. While this line is here, uninstall removes the file.\n"

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [AGENT...]",
		Short: "Wire hooks and MCP proxies into this user's agents",
		Long: `Wire hooks and MCP proxies into this user's agents, and save the settings given.

AGENT is one of ` + strings.Join(wiring.Agents(), ", ") + `; the default is all
that are found. Each file is backed up, and all else in it is kept. Run it again
after adding an MCP server or changing a setting.

With --managed, root wires all agents for all users, in files that users and
repositories cannot override. With an enrolment token, the machine gets a token of its own.`,
		Example: `  chainwatch-emit install --url https://chainwatch.example --token-file token --dry-run
  chainwatch-emit install claude-code --enforce
  chainwatch-emit install --out ~/agent-events.jsonl
  sudo chainwatch-emit install --managed --url https://chainwatch.example --enrol-token-file enrolment-token
  chainwatch-emit install --managed --print --os darwin --program /opt/chainwatch/chainwatch-emit --url https://chainwatch.example`,
		ValidArgs: wiring.Agents(),
	}
	s := addSettings(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and change nothing")
	noHooks := cmd.Flags().Bool("no-hooks", false, "watch only MCP servers, through their proxies")
	e := addEnroller(cmd)
	m := addManagedInstall(cmd)
	cmd.RunE = func(cmd *cobra.Command, agents []string) error {
		if err := errors.Join(m.checkFlags(), e.readToken()); err != nil {
			return err
		}
		if m.Agents = agents; m.on {
			return m.run(cmd, s, e, *dryRun)
		}
		plan, err := wiringFor(s, agents)
		if err != nil {
			return err
		}
		if plan.NoHooks = *noHooks; isManaged() {
			return installBesideManaged(cmd, s, e, plan, *dryRun)
		}
		return installForUser(cmd, s, e, plan, *dryRun)
	}
	return cmd
}

func installForUser(cmd *cobra.Command, s *settings, e *enroller, plan wiring.Config, dryRun bool) error {
	saved, cfg, err := s.wanted(e.token != "")
	if err != nil {
		return err
	}
	plan.Enforce = cfg.Enforce || !dryRun && policyBlocks(cfg)
	changes, planErr := wiring.Plan(plan)
	if len(changes) == 0 && planErr != nil {
		return planErr
	}
	out := cmd.OutOrStdout()
	if cfg, err = saveOwnSettings(cmd, s, e, saved, cfg, dryRun); err == nil {
		err = apply(out, changes, dryRun)
	}
	if err == nil && !dryRun {
		settle(cmd, cfg, changes)
	}
	if err := errors.Join(planErr, err); err != nil {
		return err
	}
	if cfg.Token+e.token == "" && strings.HasPrefix(cfg.URL, "http") {
		say(out, "There is no token yet, so events will wait in the spool. Run install again with --token-file or --enrol-token-file.")
	}
	if len(changes) == 0 {
		say(out, "No agent was found. Name one to wire it anyway: %s.", strings.Join(wiring.Agents(), ", "))
	} else if !dryRun {
		say(out, restartAdvice)
	}
	return nil
}

// installBesideManaged does what only a user's own files can: it wraps MCP servers, and takes out the hooks that managed ones replace.
func installBesideManaged(cmd *cobra.Command, s *settings, e *enroller, plan wiring.Config, dryRun bool) error {
	if e.token != "" {
		return errors.New("this machine is managed, so root enrols it with: chainwatch-emit enrol")
	}
	cfg, err := loadManaged()
	if err = errors.Join(s.refuseFlags(), err); err != nil {
		return err
	}
	plan.Enforce = true
	changes, planErr := wiring.Plan(plan)
	out := cmd.OutOrStdout()
	if err := apply(out, changes, dryRun); err != nil || dryRun {
		return errors.Join(planErr, err)
	}
	if settle(cmd, cfg, changes); cfg.Token == "" {
		say(out, "There is no token yet, so events will wait in the spool. Run as root: chainwatch-emit enrol")
	}
	say(out, restartAdvice)
	return planErr
}

// saveOwnSettings enrols first, if there is a token for that. It returns the settings as installed hooks will read them.
func saveOwnSettings(cmd *cobra.Command, s *settings, e *enroller, saved, cfg client.Config, dryRun bool) (client.Config, error) {
	if e.account != "" {
		return cfg, errors.New("--account is for a managed installation; name the person with --user")
	}
	cfg = withRoute(saved, cfg)
	var machine enrolment
	if e.token != "" && dryRun {
		say(cmd.OutOrStdout(), "The machine would be enrolled, unless its token still works.")
	} else if e.token != "" {
		last, _ := readEnrolment(cfg.Dir) // Without it, the machine only enrols anew.
		var err error
		cfg.Token = saved.Token
		if cfg.Token, machine, err = e.enrol(cfg, last, realUser()); err != nil {
			return cfg, err
		}
	}
	own, err := wiring.PlanSettings(s.path(), saved, cfg)
	if err != nil {
		return cfg, err
	}
	if own.Before == "" {
		own.After = madeByInstall + own.After
	}
	if err = apply(cmd.OutOrStdout(), []wiring.Change{own}, dryRun); err == nil && machine.Issued != "" {
		warn(sharedfile.Replace(filepath.Join(cfg.Dir, enrolmentFile), []byte(machine.text()), 0o600))
	}
	cfg.HTTPProxy = cmp.Or(cfg.HTTPProxy, direct)
	return cfg, err
}

// policyBlocks goes by the server's last policy. Cursor's blocking hooks must answer "allow", which may skip
// its own prompt, so a machine that only watches goes without them.
func policyBlocks(cfg client.Config) bool {
	events, err := client.New(cfg)
	if err != nil {
		return false
	}
	defer events.Close()
	return events.Policy().Mode != schemas.ModeWatch
}

// settle follows the wiring of a user's agents.
func settle(cmd *cobra.Command, cfg client.Config, changes []wiring.Change) {
	warn(noteWired(cfg.Dir, changes))
	// A new client makes the folder in which drops are counted, which a full disk would refuse later.
	if events, err := client.New(cfg); err == nil {
		_ = events.Close() // It has sent nothing.
	}
	checkIn{}.sendBeside(cmd, cfg)
}

func wiringFor(s *settings, agents []string) (wiring.Config, error) {
	program, err := programPath()
	if err != nil {
		return wiring.Config{}, err
	}
	if strings.Contains(program, string(filepath.Separator)+"go-build") {
		return wiring.Config{}, errors.New("this is a temporary build from `go run`; use `go install` or `go build` first")
	}
	plan := wiring.Config{Program: program, Agents: agents}
	if s.file != "" {
		plan.SettingsFile, err = filepath.Abs(s.file)
	}
	return plan, err
}

// programPath prefers the path that was typed: a package manager's link outlives the version it points to.
func programPath() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}

func apply(out io.Writer, changes []wiring.Change, dryRun bool) error {
	for _, change := range changes {
		if len(change.Notes) == 0 {
			continue
		}
		state := "unchanged"
		if change.Needed() && dryRun {
			state = "would change"
		} else if change.Needed() {
			backup, err := change.Apply()
			if err != nil {
				return fmt.Errorf("stopped before the remaining files: %w", err)
			}
			if state = "created"; backup != "" {
				state = "changed; the old one is " + filepath.Base(backup)
			}
		}
		show(out, change, state)
	}
	return nil
}

func show(out io.Writer, change wiring.Change, state string) {
	say(out, "%s (%s)", change.Path, state)
	for _, note := range change.Notes {
		say(out, "  %s", note)
	}
}
