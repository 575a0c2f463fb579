package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/install"
)

const madeByInstall = "# Made by chainwatch-emit install. While this line is here, uninstall removes the file.\n"

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [AGENT...]",
		Short: "Wire hooks and MCP proxies into this user's agents",
		Long: `Wire hooks and MCP proxies into this user's agents, and save the settings given.

AGENT is one of ` + strings.Join(install.Agents(), ", ") + `; the default is all
that are found. Each file is backed up, and all else in it is kept. Run it again
after adding an MCP server or changing a setting.`,
		Example: `  chainwatch-emit install --url https://chainwatch.example --token-file token --dry-run
  chainwatch-emit install claude-code --enforce
  chainwatch-emit install --out ~/agent-events.jsonl`,
		ValidArgs: install.Agents(),
	}
	s := addSettings(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and change nothing")
	noHooks := cmd.Flags().Bool("no-hooks", false, "watch only MCP servers, through their proxies")
	cmd.RunE = func(cmd *cobra.Command, agents []string) error {
		cfg, err := s.read(os.Environ(), true)
		if err == nil {
			cfg, err = s.override(cfg)
		}
		if err != nil {
			return err
		}
		if s.tokenFile != "" && cfg.Token == "" {
			return fmt.Errorf("%s is empty: did `chainwatch token create` fail?", s.tokenFile)
		}
		saved, err := s.saved(true)
		if err == nil {
			err = s.redirected(saved, cfg)
		}
		if err != nil {
			return err
		}
		own, err := install.PlanSettings(s.path(), saved, withRoute(saved, cfg))
		if err != nil {
			return err
		}
		wiring, err := wiringFor(s, agents)
		if err != nil {
			return err
		}
		wiring.NoHooks, wiring.Enforce = *noHooks, cfg.Enforce
		changes, planErr := install.Plan(wiring)
		if len(changes) == 0 && planErr != nil {
			return planErr
		}
		if own.Before == "" {
			own.After = madeByInstall + own.After
		}
		out := cmd.OutOrStdout()
		if err := errors.Join(planErr, apply(out, append([]install.Change{own}, changes...), *dryRun)); err != nil {
			return err
		}
		if !*dryRun {
			warn(noteWired(cfg.Dir, changes))
			// A new client makes the folder in which drops are counted, which a full disk would refuse later.
			if events, err := client.New(cfg); err == nil {
				_ = events.Close() // It has sent nothing.
			}
		}
		if cfg.Token == "" && strings.HasPrefix(cfg.URL, "http") {
			say(out, "There is no token yet, so events will wait in the spool. Run install again with --token-file.")
		}
		if len(changes) == 0 {
			say(out, "No agent was found. Name one to wire it anyway: %s.", strings.Join(install.Agents(), ", "))
		} else if !*dryRun {
			say(out, "Restart your agents, and then check in a project's folder with: chainwatch-emit doctor")
		}
		return nil
	}
	return cmd
}

func wiringFor(s *settings, agents []string) (install.Config, error) {
	program, err := programPath()
	if err != nil {
		return install.Config{}, err
	}
	if strings.Contains(program, string(filepath.Separator)+"go-build") {
		return install.Config{}, errors.New("this is a temporary build from `go run`; use `go install` or `go build` first")
	}
	wiring := install.Config{Program: program, Agents: agents}
	if s.file != "" {
		wiring.SettingsFile, err = filepath.Abs(s.file)
	}
	return wiring, err
}

// programPath prefers the path that was typed: a package manager's link outlives the version it points to.
func programPath() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}

func apply(out io.Writer, changes []install.Change, dryRun bool) error {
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

func show(out io.Writer, change install.Change, state string) {
	say(out, "%s (%s)", change.Path, state)
	for _, note := range change.Notes {
		say(out, "  %s", note)
	}
}
