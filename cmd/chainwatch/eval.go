package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/modeltier"
	"github.com/chainwatch/chainwatch/consumers/eval"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func evalCommand(a *app) *cobra.Command {
	var options eval.Options
	var asJSON, listWrong bool
	var profile string
	var tier judgeFlag
	var leave leaveOutFlags
	cmd := &cobra.Command{
		Use:   "eval EVENTS...",
		Short: "Measure recall, false alarms and precision on labelled sessions",
		Long: `Eval scans each file of events, NAME.jsonl or NAME.jsonl.gz, and compares the alerts with
NAME.labels.jsonl. It counts sessions, by group and by rule, with 95% intervals in brackets.
It also shows the share that goes to the model tier, and what a judge who is always right would give.

With --leave-out it shows how detection holds on traffic that it has not met. Each file, and each
folder of the built-in stories, is a source, and is judged by models trained on all the others.
NAME-VARIANT is one source with NAME. It takes minutes, and holds the sessions in memory.`,
		Example: `  chainwatch eval week.jsonl
  chainwatch eval --no-prompts --wrong sets/*.jsonl.gz
  chainwatch eval --leave-out --every 10 sets/*.jsonl.gz`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			paths = slices.DeleteFunc(paths, func(path string) bool { return len(paths) > 1 && strings.HasSuffix(path, ".labels.jsonl") })
			if leave.on || cmd.Flags().Changed("every") || leave.page != "" {
				return leave.run(a, cmd, paths, profile, listWrong)
			}
			scanner, err := tier.scanner(a, cmd, profile)
			if err != nil {
				return err
			}
			defer tier.report(cmd)
			trusting, err := a.trustingEngine(profile)
			if err != nil {
				return err
			}
			write := func(result eval.Result, doubts []modeltier.Outcome) error {
				out, figures := cmd.OutOrStdout(), modeltier.Measure(doubts, tier.on)
				if asJSON {
					return json.NewEncoder(out).Encode(struct {
						eval.Result
						ModelTier modeltier.Figures `json:"model_tier"`
					}{result, figures})
				}
				return cmp.Or(result.WriteText(out), figures.WriteText(out))
			}
			var all []eval.Outcome
			var allDoubts []modeltier.Outcome
			stages := slices.Clip(scanner.Stages)
			for _, path := range paths {
				watch, err := watchTier(trusting, cmp.Or(options.Labels, labels.PathFor(path)))
				if err != nil {
					return err
				}
				input := openInput(cmd, []string{path}, true)
				scanner.Files, scanner.Problem, scanner.Stages = input.Files, input.problem, append(stages, watch.stage)
				outcomes, absent, err := eval.Run(cmd.Context(), scanner, path, options)
				if input.close(); err != nil {
					return err
				}
				if absent > 0 {
					cmd.PrintErrf("%s: labelled sessions without events, which are not counted: %d\n", termtext.Safe(path), absent)
				}
				for _, o := range outcomes {
					if listWrong && o.Wrong() {
						cmd.PrintErrln(termtext.Safe(fmt.Sprint("wrong: ", o.Session, " ", o.Label, " ", o.Group, " ", slices.Sorted(maps.Keys(o.Rules)))))
					}
				}
				doubts := watch.outcomes()
				if err := write(eval.Measure(path, outcomes), doubts); err != nil || len(paths) == 1 {
					return err
				}
				all, allDoubts = append(all, outcomes...), append(allDoubts, doubts...)
			}
			return write(eval.Measure("all sets", all), allDoubts)
		},
	}
	cmd.Flags().StringVar(&options.Labels, "labels", "", "read the labels from this `FILE`")
	cmd.Flags().BoolVar(&options.NoPrompts, "no-prompts", false, "drop the prompts, as an MCP proxy sees traffic")
	cmd.Flags().BoolVar(&options.Fleet, "fleet", false, "leave sessions in their tenants, so that they can learn from each other")
	cmd.Flags().BoolVar(&listWrong, "wrong", false, "list misses and false alarms on standard error")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each set")
	addProfileFlag(cmd, &profile)
	a.addRulesFlag(cmd)
	tier.add(cmd)
	leave.add(cmd)
	return cmd
}
