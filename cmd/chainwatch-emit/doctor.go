package main

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/internal/wiring"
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
		s.followManaged()
		warn(s.cleanEnv())
		cfg, err := s.load()
		if err != nil {
			show(install.Step{Status: install.Failed, Name: "settings", Detail: err.Error()})
			return status
		}
		wired, err := wiringFor(s, nil)
		if err != nil {
			return err
		}
		agents := install.Config{Program: wired.Program, SettingsFile: wired.SettingsFile}
		if s.managed {
			agents.Enforce = cfg.Enforce
			install.Diagnose(cmd.Context(), cfg, agents, s.here(), show)
			show(diagnoseManaged(agents.Program, cfg))
			return status
		}
		saved, err := s.saved(true)
		if err != nil {
			return err
		}
		agents.Enforce = saved.Enforce
		install.Diagnose(cmd.Context(), cfg, agents, s.here(), show)
		if othersWired(agents.Program, nil) {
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

func diagnoseManaged(program string, cfg client.Config) install.Step {
	step := install.Step{Status: install.Status(wiring.Passed), Name: "managed", Detail: "the settings are in " + managedSettings}
	machine, _ := readEnrolment(managedDir) // The settings have just been read with it.
	if machine.Token != "" {
		step.Detail += fmt.Sprintf("; %s is enrolled for %s, whose account is %s", machine.Host, machine.User, machine.Account)
	}
	switch err := checkProtection(program, cfg, []wiring.Change{{Path: managedSettings}}); {
	case err != nil:
		step.Status, step.Detail = install.Failed, err.Error()
	case cfg.Token == "":
		step.Status, step.Detail = install.Failed, "this machine is not enrolled; ask an administrator to run: chainwatch-emit enrol"
	}
	return step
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
