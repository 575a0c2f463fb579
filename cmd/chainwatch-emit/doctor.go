package main

import (
	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/producers/install"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Send a test event and say where it got stuck",
		Long: `Check the settings, the spool and the agents' files, send a test event, and say where it got stuck.

Exit status: 0 when all is well, 1 when a step failed.`,
		Example: `  chainwatch-emit doctor
  chainwatch-emit doctor --url https://chainwatch.example --token-file token`,
		Args: cobra.NoArgs,
	}
	s := addSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var status error
		show := func(step install.Step) {
			if step.Status == install.Failed {
				status = cli.Exit(1)
			}
			say(cmd.OutOrStdout(), "%-4s  %-14s  %s", step.Status, step.Name, step.Detail)
		}
		cfg, err := s.load()
		if err != nil {
			show(install.Step{Status: install.Failed, Name: "settings", Detail: err.Error()})
			return status
		}
		wiring, err := wiringFor(s, nil)
		if err != nil {
			return err
		}
		wiring.Enforce = cfg.Enforce
		install.Diagnose(cmd.Context(), cfg, wiring, here(), show)
		return status
	}
	return cmd
}
