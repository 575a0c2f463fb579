package main

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func suppressCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suppress",
		Short: "Keep matching alerts from being delivered, for a time",
		Long: `Keep matching alerts from being delivered, for a time. They are still stored.

An alert matches when it equals every field that you give. There are no wildcards.`,
		Example: `  chainwatch suppress --rule R3 --value audit@partner.example --for 30d --reason "our auditor"
  chainwatch suppress --like 3f9c0a1b2d4e5f60 --dry-run
  chainwatch suppress --like 3f9c0a1b2d4e5f60 --reason "release bot, expected"
  chainwatch suppress list
  chainwatch suppress end k3v7q2m5x4ab`,
		Args: cobra.NoArgs,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	var draft desk.SuppressionDraft
	flags := cmd.Flags()
	flags.StringVar(&draft.Rule, "rule", "", "match this `RULE`")
	flags.StringVar(&draft.Agent, "agent", "", "match this `AGENT`")
	flags.StringVar(&draft.Server, "tool-server", "", "match the tools of this `SERVER`")
	flags.StringVar(&draft.Tool, "tool", "", "match this `TOOL`")
	flags.StringVar(&draft.Value, "value", "", "match this `VALUE` in the evidence, such as an address")
	flags.StringVar(&draft.Reason, "reason", "", "say why, in `TEXT` (required)")
	flags.StringVar(&draft.For, "for", "7d", "last for this `SPAN`, such as 12h or 30d")
	tenant := addTenantFlag(cmd)
	flags.StringVar(&draft.Like, "like", "", "match each alert of this `INCIDENT`, by all its fields and destinations")
	dryRun := flags.Bool("dry-run", false, "save nothing, and show what would have been held in the last 30 days")
	for _, name := range []string{"rule", "agent", "tool-server", "tool", "value", "tenant"} {
		cmd.MarkFlagsMutuallyExclusive("like", name)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if draft.Like == "" {
			if draft.Tenant = *tenant; draft.Match == (incident.Match{}) {
				return errors.New("say what to suppress, with --like or any of --rule, --agent, --tool-server, --tool and --value")
			}
		}
		if *dryRun || draft.Like != "" {
			var preview desk.SuppressionPreview
			if err := a.ask(cmd.Context(), http.MethodPost, "/v1/suppressions/preview", draft, &preview); err != nil {
				return err
			}
			if *dryRun {
				return show(cmd, terminal.SuppressionPreview(&preview), preview)
			}
			cmd.PrintErr(terminal.SuppressionWarnings(&preview))
			draft.Digest = preview.Digest
		}
		return a.changeSuppressions(cmd, "/v1/suppressions/batch", draft)
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List suppressions, also those that ended lately",
		Example: "  chainwatch suppress list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var answer struct{ Suppressions []desk.ListedSuppression }
			if err := a.ask(cmd.Context(), http.MethodGet, "/v1/suppressions", nil, &answer); err != nil {
				return err
			}
			return show(cmd, terminal.ListedSuppressions(answer.Suppressions), answer.Suppressions...)
		},
	}, endSuppressionsCommand(a))
	return cmd
}

func endSuppressionsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "end [ID...]",
		Short: "End suppressions now",
		Example: `  chainwatch suppress end k3v7q2m5x4ab
  chainwatch suppress end --like 3f9c0a1b2d4e5f60`,
	}
	like := cmd.Flags().String("like", "", "end all that --like or the console made for this `INCIDENT`")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if (len(ids) == 0) == (*like == "") {
			return errors.New("usage: chainwatch suppress end ID..., or chainwatch suppress end --like INCIDENT")
		}
		return a.changeSuppressions(cmd, "/v1/suppressions/end", desk.Ending{IDs: ids, Like: *like})
	}
	return cmd
}

// changeSuppressions sends a request, and shows the suppressions that it concerned.
func (a *app) changeSuppressions(cmd *cobra.Command, path string, request any) error {
	var answer struct{ Suppressions []incident.Suppression }
	if err := a.ask(cmd.Context(), http.MethodPost, path, request, &answer); err != nil {
		return err
	}
	return show(cmd, terminal.Suppressions(answer.Suppressions), answer.Suppressions...)
}
