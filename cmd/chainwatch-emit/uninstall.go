package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/leftovers"
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
)

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall [AGENT...]",
		Short: "Take out what install added",
		Long: `Take out the hooks and proxies that install added, its backups, and the files that it made.
Later edits to the files are kept. With the last agent, the saved token goes too.
Events that are not delivered yet stay in ~/.chainwatch-emit. The server is told.`,
		Example: `  chainwatch-emit uninstall
  chainwatch-emit uninstall cursor --dry-run
  sudo chainwatch-emit uninstall --managed`,
		ValidArgs: wiring.Agents(),
	}
	s := &settings{cmd: cmd}
	cmd.Flags().StringVar(&s.file, "config", "", "the settings `FILE` that install was given")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and change nothing")
	managed := cmd.Flags().Bool("managed", false, "take out what install --managed added")
	cmd.MarkFlagsMutuallyExclusive("managed", "config")
	cmd.RunE = func(cmd *cobra.Command, agents []string) error {
		if *managed {
			return uninstallManaged(cmd, agents, *dryRun)
		}
		return uninstallForUser(cmd, s, agents, *dryRun)
	}
	return cmd
}

func uninstallForUser(cmd *cobra.Command, s *settings, agents []string, dryRun bool) error {
	program, err := programPath()
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	changes, err := wiring.PlanRemoval(wiring.Config{Program: program, Agents: agents})
	unwired := slices.ContainsFunc(changes, wiring.Change.Needed)
	if slices.ContainsFunc(wiring.ManagedAgents(), wiring.HasManagedHooks) {
		defer say(out, "The managed hooks stay. Root takes them out with: chainwatch-emit uninstall --managed")
	} else if err == nil && !unwired && !isManaged() {
		say(out, "Nothing is installed.")
	}
	// Settings that install never saw are those of proxies that run by hand.
	if text, _ := os.ReadFile(s.path()); !unwired && (len(agents) > 0 || !strings.HasPrefix(string(text), madeByInstall) && leftovers.Backups(s.path()) == nil) {
		return err
	}
	last := err == nil && !othersWired(program, changes)
	if undoErr := undo(out, changes, dryRun); undoErr != nil {
		return errors.Join(err, undoErr)
	}
	if !dryRun {
		reportUninstall(cmd, s, checkIn{uninstalled: last, unwired: agents})
	}
	if !last {
		say(out, "The token stays in %s for the agents that are still wired.", s.path())
		return err
	}
	if s.file == "" && slices.ContainsFunc(changes, func(c wiring.Change) bool { return strings.Contains(c.Before, "--config=") }) {
		say(out, "If install was given --config, run uninstall with it too, to take the token out of that file.")
	}
	return forgetSettings(out, s, dryRun)
}

// reportUninstall takes the way that the hooks took. A managed machine's state is for its own check-ins to tell.
func reportUninstall(cmd *cobra.Command, s *settings, c checkIn) {
	if isManaged() {
		return
	}
	cfg, err := s.saved(true)
	if cfg.HTTPProxy, cfg.Warn = cmp.Or(cfg.HTTPProxy, direct), warn; err == nil && cfg.Token == "" {
		cfg, err = s.load() // The first release's hooks could have it from a variable.
	}
	if err == nil && checksIn(cfg) {
		err = c.send(cmd.Context(), cmd.OutOrStdout(), cfg)
	}
	if err != nil {
		warn(fmt.Errorf("the server was not told: %w", err))
	}
}

// othersWired reports whether an agent stays wired after these changes, or cannot be read.
func othersWired(program string, changes []wiring.Change) bool {
	all, err := wiring.PlanRemoval(wiring.Config{Program: program})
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
		return !slices.ContainsFunc(changes, func(c wiring.Change) bool { return c.Path == path })
	})
}

// wiredList names the files that install has changed. An agent may have several profiles, of which a variable shows only one.
const wiredList = "wired"

func notedWired(dir string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, wiredList)) // The first release kept none.
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func noteWired(dir string, changes []wiring.Change) error {
	paths := notedWired(dir)
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	slices.Sort(paths)
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, wiredList), []byte(strings.Join(slices.Compact(paths), "\n")), 0o600))
}

// undo applies removals. Their backups go too, as they hold whatever keys the files held.
func undo(out io.Writer, changes []wiring.Change, dryRun bool) error {
	for _, change := range changes {
		if !change.Needed() {
			continue
		}
		state := "changed"
		if change.After == "" {
			state = "removed"
		}
		if dryRun {
			state = "would be " + state
		} else if _, err := change.Apply(); err != nil {
			return fmt.Errorf("stopped before the remaining files: %w", err)
		}
		show(out, change, state)
	}
	if dryRun {
		return nil
	}
	// Only now are the folders that hold several of them empty.
	var errs []error
	for _, change := range changes {
		errs = append(errs, leftovers.Remove(change.Path))
	}
	return errors.Join(errs...)
}

// forgetSettings removes the settings file that install made, or takes the token out of any other.
func forgetSettings(out io.Writer, s *settings, dryRun bool) error {
	text, _ := os.ReadFile(s.path()) // saved says what is wrong with the file.
	change := wiring.Change{Path: s.path(), Before: string(text), Notes: []string{"the token and the other settings"}}
	if !strings.HasPrefix(change.Before, madeByInstall) {
		saved, err := s.saved(true)
		if err != nil {
			return fmt.Errorf("take the token out by hand: %w", err)
		}
		wanted := saved
		wanted.Token = ""
		if change, err = wiring.PlanSettings(s.path(), saved, wanted); err != nil {
			return err
		}
	}
	if change.Before == "" {
		change.After = ""
	}
	dir := client.DefaultConfig().Dir
	if !dryRun {
		_ = os.Remove(filepath.Join(dir, wiredList))     // It holds only paths.
		_ = os.Remove(filepath.Join(dir, enrolmentFile)) // It holds no token.
	}
	if !dryRun && !isManaged() {
		warn(forgetCheckIns(dir))
	}
	if err := undo(out, []wiring.Change{change}, dryRun); err != nil || dryRun {
		return err
	}
	if leftovers.Prune(dir) {
		say(out, "The spool and the sessions' state stay in %s. Once its events are delivered, it can be deleted.", dir)
	}
	return nil
}
