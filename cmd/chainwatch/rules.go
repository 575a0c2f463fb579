package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/detectors"
)

// addRulesFlag is for a command, and its subcommands, that calls engine.
func (a *app) addRulesFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.rulesPath, "rules", "", "apply this rule `FILE`, in place of the setting rules.file")
}

// engine builds the detectors with the rule file applied, for a command that runs them itself.
func (s *settings) engine() (*detectors.Engine, error) {
	engine, err := detectors.New(s.Detectors)
	if err != nil {
		return nil, err
	}
	return rulebook.Load(engine, s.Rules.File)
}

func (a *app) catalog() ([]detectors.RuleInfo, error) {
	s, err := a.load()
	if err != nil {
		return nil, err
	}
	engine, err := s.engine()
	if err != nil {
		return nil, err
	}
	return engine.Catalog(), nil
}

func rulesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "List and explain the rules, and test your own",
		Long: `List and explain the rules, and test your own. These commands read the config and the rule file, and ask no server.

A rule file is YAML, with conditions in CEL:

  rules:
    - name: force-push
      severity: warning
      when: call.commands.exists(c, c.like('git push*--force*'))
      examples:
        - {fires: true, events: [{tool: bash, args: {command: git push --force}}]}
  tune:
    - {rule: R1, shadow: true}`,
		Example: `  chainwatch rules list
  chainwatch rules explain R3
  chainwatch rules test rules.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	a.addRulesFlag(cmd)
	cmd.AddCommand(rulesListCommand(a), rulesExplainCommand(a), rulesTestCommand(a))
	return cmd
}

func rulesListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the built-in rules and your own",
		Example: "  chainwatch rules list --rules rules.yaml",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a rule")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		rules, err := a.catalog()
		if err != nil {
			return err
		}
		if *asJSON {
			return show(cmd, "", rules...)
		}
		return rulebook.List(cmd.OutOrStdout(), rules)
	}
	return cmd
}

func rulesExplainCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "explain RULE",
		Short:   "Say what a rule finds, and how the rule file changes it",
		Example: "  chainwatch rules explain R3",
		Args:    asInUsage(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			rules, err := a.catalog()
			if err != nil {
				return err
			}
			i := slices.IndexFunc(rules, func(r detectors.RuleInfo) bool { return strings.EqualFold(r.Name, args[0]) })
			if i < 0 {
				return fmt.Errorf("there is no rule %q; `chainwatch rules list` names them", args[0])
			}
			return rulebook.Explain(cmd.OutOrStdout(), rules[i])
		},
	}
}

func rulesTestCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "test [FILE]",
		Short: "Check a rule file and run its examples",
		Long: `Check a rule file and run its examples, as a worker does before it takes the file.

Exit status: 0 when all is well, 1 when an example fails, 2 when the file is not valid.`,
		Example: "  chainwatch rules test rules.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				a.rulesPath = args[0]
			}
			s, err := a.load()
			if err != nil {
				return err
			}
			if s.Rules.File == "" {
				return errors.New("name a rule file, or set rules.file")
			}
			engine, err := s.engine()
			if errors.Is(err, rulebook.ErrExamples) {
				cmd.PrintErrln(err)
				return exitFound
			}
			if err != nil {
				return err
			}
			return rulebook.Summarize(cmd.OutOrStdout(), engine)
		},
	}
}
