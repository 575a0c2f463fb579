package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
		unwired := slices.ContainsFunc(changes, install.Change.Needed)
		if err == nil && !unwired {
			say(out, "Nothing is installed.")
		}
		// Settings that install never saw are those of proxies that run by hand.
		if text, _ := os.ReadFile(s.path()); !unwired && (len(agents) > 0 || !strings.HasPrefix(string(text), madeByInstall) && leftovers.Backups(s.path()) == nil) {
			return err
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
	var wired []string
	for _, change := range all {
		if change.Needed() {
			wired = append(wired, change.Path)
		}
	}
	for _, path := range notedWired(client.DefaultConfig().Dir) {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("--ignore-env")) {
			wired = append(wired, path)
		}
	}
	return err != nil || slices.ContainsFunc(wired, func(path string) bool {
		return !slices.ContainsFunc(changes, func(c install.Change) bool { return c.Path == path })
	})
}

// wiredList names the files that install has changed. An agent may have several profiles, of which a variable shows only one.
const wiredList = "wired"

func notedWired(dir string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, wiredList)) // The first release kept none.
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func noteWired(dir string, changes []install.Change) error {
	paths := notedWired(dir)
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	slices.Sort(paths)
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, wiredList), []byte(strings.Join(slices.Compact(paths), "\n")), 0o600))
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

// forgetSettings removes the settings file that install made, or takes the token out of any other.
func forgetSettings(out io.Writer, s *settings, dryRun bool) error {
	text, _ := os.ReadFile(s.path()) // saved says what is wrong with the file.
	change := install.Change{Path: s.path(), Before: string(text), Notes: []string{"the token and the other settings"}}
	if !strings.HasPrefix(change.Before, madeByInstall) {
		saved, err := s.saved(true)
		if err != nil {
			return fmt.Errorf("take the token out by hand: %w", err)
		}
		wanted := saved
		wanted.Token = ""
		if change, err = install.PlanSettings(s.path(), saved, wanted); err != nil {
			return err
		}
	}
	if change.Before == "" {
		change.After = ""
	}
	dir := client.DefaultConfig().Dir
	if !dryRun {
		_ = os.Remove(filepath.Join(dir, wiredList)) // It holds only paths.
	}
	if err := undo(out, change, dryRun); err != nil || dryRun {
		return err
	}
	if leftovers.Prune(dir) {
		say(out, "The spool and the sessions' state stay in %s. Once its events are delivered, it can be deleted.", dir)
	}
	return nil
}
