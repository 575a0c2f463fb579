package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/leftovers"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/install"
)

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall [AGENT...]",
		Short: "Take out what install added",
		Long: `Take out the hooks and proxies that install added, its backups, and the files that it made.
Later edits to the files are kept. With the last agent, the saved token goes too.
Events that are not delivered yet stay in ~/.chainwatch-emit.`,
		Example: `  chainwatch-emit uninstall
  chainwatch-emit uninstall cursor --dry-run`,
		ValidArgs: install.Agents(),
	}
	s := &settings{cmd: cmd}
	cmd.Flags().StringVar(&s.file, "config", "", "the settings `FILE` that install was given")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, agents []string) error {
		program, err := programPath()
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		changes, err := install.PlanRemoval(install.Config{Program: program, Agents: agents})
		if err == nil && !slices.ContainsFunc(changes, install.Change.Needed) {
			say(out, "Nothing is installed.")
		}
		last := err == nil && !othersWired(program, changes)
		for _, change := range changes {
			if undoErr := undo(out, change, *dryRun); undoErr != nil {
				return errors.Join(err, fmt.Errorf("stopped before the remaining files: %w", undoErr))
			}
		}
		if !last {
			say(out, "The token stays in %s for the agents that are still wired.", s.path())
			return err
		}
		if s.file == "" && slices.ContainsFunc(changes, func(c install.Change) bool { return strings.Contains(c.Before, "--config=") }) {
			say(out, "If install was given --config, run uninstall with it too, to take the token out of that file.")
		}
		return forgetSettings(out, s, *dryRun)
	}
	return cmd
}

// othersWired reports whether an agent stays wired after these changes, or cannot be read.
func othersWired(program string, changes []install.Change) bool {
	all, err := install.PlanRemoval(install.Config{Program: program})
	return err != nil || slices.ContainsFunc(all, func(other install.Change) bool {
		return other.Needed() && !slices.ContainsFunc(changes, func(c install.Change) bool { return c.Path == other.Path })
	})
}

// undo applies a removal. Its backups go too, as they hold whatever keys the file held.
func undo(out io.Writer, change install.Change, dryRun bool) error {
	if change.Needed() {
		state := "changed"
		if change.After == "" {
			state = "removed"
		}
		if dryRun {
			state = "would be " + state
		} else if _, err := change.Apply(); err != nil {
			return err
		}
		show(out, change, state)
	}
	if dryRun {
		return nil
	}
	return leftovers.Remove(change.Path)
}

// forgetSettings removes the settings file that install made, or takes the secrets out of any other.
func forgetSettings(out io.Writer, s *settings, dryRun bool) error {
	text, _ := os.ReadFile(s.path()) // saved says what is wrong with the file.
	change := install.Change{Path: s.path(), Before: string(text), Notes: []string{"the token and the other settings"}}
	if !strings.HasPrefix(change.Before, madeByInstall) {
		saved, err := s.saved(true)
		if err != nil {
			return fmt.Errorf("take the token out by hand: %w", err)
		}
		wanted := saved
		if wanted.Token, wanted.RedactKey = "", ""; strings.Contains(saved.URL+saved.HTTPProxy, "@") {
			wanted.URL, wanted.HTTPProxy = saved.Destination(), ""
		}
		if change, err = install.PlanSettings(s.path(), saved, wanted); err != nil {
			return err
		}
	}
	if change.Before == "" {
		change.After = ""
	}
	if err := undo(out, change, dryRun); err != nil || dryRun {
		return err
	}
	if dir := client.DefaultConfig().Dir; leftovers.Prune(dir) {
		say(out, "The spool and the sessions' state stay in %s. Once its events are delivered, it can be deleted.", dir)
	}
	return nil
}
