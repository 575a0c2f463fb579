package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/leftovers"
	"github.com/chainwatch/chainwatch/internal/wiring"
)

func uninstallManaged(cmd *cobra.Command, agents []string, dryRun bool) error {
	if err := needRoot(); err != nil && !dryRun {
		return err
	}
	program, err := programPath()
	if err != nil {
		return err
	}
	m, out := wiring.Managed{Program: program, Agents: agents}, cmd.OutOrStdout()
	changes, err := wiring.PlanManagedRemoval(m)
	if err != nil {
		return err
	} else if len(changes) == 0 && (len(agents) > 0 || !isManaged()) {
		say(out, "Nothing is installed.")
		return nil
	}
	last := len(agents) == 0 || !slices.ContainsFunc(wiring.ManagedAgents(), func(name string) bool {
		return wiring.HasManagedHooks(name) && !slices.Contains(agents, name)
	})
	if err := undo(out, changes, dryRun); err != nil {
		return err
	}
	if !dryRun && isManaged() {
		if last {
			warn(switchTimer(cmd.Context(), false))
		}
		if err := asEnrolledAccount(cmd, (checkIn{uninstalled: last, unwired: agents}).command()...); err != nil {
			warn(fmt.Errorf("the server was not told: %w", err))
		}
	}
	if !last {
		return nil
	}
	return removeManagedFiles(cmd, m, dryRun)
}

func removeManagedFiles(cmd *cobra.Command, m wiring.Managed, dryRun bool) error {
	if !dryRun && enrolledAccount() != "" {
		warn(asEnrolledAccount(cmd, "uninstall"))
	}
	changes, err := wiring.PlanTimer(m, false)
	own, ownErr := wiring.Generated(managedSettings, "", "the settings")
	machine, machineErr := wiring.Generated(filepath.Join(managedDir, enrolmentFile), "", "the account and its token")
	if err = errors.Join(err, ownErr, machineErr); err != nil {
		return err
	}
	if err = undo(cmd.OutOrStdout(), append(changes, own, machine), dryRun); err == nil && !dryRun {
		leftovers.Prune(managedDir)
	}
	return err
}
