package main

import (
	"cmp"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/install"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Send a test event and say where it got stuck",
		Long: `Check the settings and the spool, send a test event, and say where it got stuck.
Then check that each agent's hooks would run in this folder, so run it in a project.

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
		saved, err := s.saved(true)
		if err != nil {
			return err
		}
		wiring.Enforce = saved.Enforce
		install.Diagnose(cmd.Context(), cfg, wiring, s.here(), show)
		if othersWired(wiring.Program, nil) {
			if unsaved := unsavedVariables(s, saved); unsaved != "" {
				show(install.Step{Status: install.Failed, Name: "variables", Detail: "this shell's variables " + unsaved +
					", but installed hooks and proxies read only " + s.path() + "; run install again to save them, or unset them"})
			} else if cfg.Destination() != saved.Destination() || cfg.Token != saved.Token {
				show(install.Step{Status: "note", Name: "flags", Detail: "installed hooks and proxies have another URL or token; run doctor without flags to test theirs"})
			}
		}
		return status
	}
	return cmd
}

// unsavedVariables names the settings with which doctor has tested another way than the agents' events take.
func unsavedVariables(s *settings, saved client.Config) string {
	cfg, err := s.read(os.Environ(), true)
	if err != nil {
		return ""
	}
	// A saved proxy is the one that doctor has used.
	routed := withRoute(saved, cfg)
	if routed.HTTPProxy = cmp.Or(cfg.HTTPProxy, routed.HTTPProxy); reflect.DeepEqual(routed, saved) {
		return ""
	}
	change, _ := install.PlanSettings(s.path(), saved, routed) // The file has just been read.
	return strings.Join(change.Notes, " and ")
}
