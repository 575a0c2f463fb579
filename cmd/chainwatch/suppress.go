package main

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/detectors"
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
		Example: `  chainwatch suppress --rule R3 --value status.example.com --for 30d --reason "our own status page"
  chainwatch suppress --like 3f9c0a1b2d4e5f60 --reason "release bot, expected"
  chainwatch suppress list
  chainwatch suppress end k3v7q2m5x4ab`,
		Args: cobra.NoArgs,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	var request desk.SuppressionRequest
	flags := cmd.Flags()
	flags.StringVar(&request.Rule, "rule", "", "match this `RULE`")
	flags.StringVar(&request.Agent, "agent", "", "match this `AGENT`")
	flags.StringVar(&request.Server, "tool-server", "", "match the tools of this `SERVER`")
	flags.StringVar(&request.Tool, "tool", "", "match this `TOOL`")
	flags.StringVar(&request.Value, "value", "", "match this `VALUE` in the evidence, such as an address")
	flags.StringVar(&request.Reason, "reason", "", "say why, in `TEXT` (required)")
	flags.StringVar(&request.For, "for", "7d", "last for this `SPAN`, such as 12h or 30d")
	tenant := addTenantFlag(cmd)
	like := flags.String("like", "", "match each alert of this `INCIDENT`, by all five fields")
	for _, name := range []string{"rule", "agent", "tool-server", "tool", "value", "tenant"} {
		cmd.MarkFlagsMutuallyExclusive("like", name)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *like == "" && request.Match == (incident.Match{}) {
			return errors.New("say what to suppress, with --like or any of --rule, --agent, --tool-server, --tool and --value")
		}
		request.Tenant = *tenant
		matches := []incident.Match{request.Match}
		if *like != "" {
			var found incident.Incident
			if err := a.ask(cmd.Context(), http.MethodGet, incidentPath(*like), nil, &found); err != nil {
				return err
			}
			request.Tenant, matches = found.Tenant, nil
			for _, entry := range found.Kinds() {
				matches = append(matches, incident.MatchOf(&entry.Alert))
			}
		}
		added := make([]incident.Suppression, len(matches))
		for i, match := range matches {
			request.Match = match
			if err := a.ask(cmd.Context(), http.MethodPost, "/v1/suppressions", request, &added[i]); err != nil {
				return err
			}
		}
		if *like == "" && request.Rule != "" {
			a.doubtRule(cmd, request.Rule)
		}
		return show(cmd, terminal.Suppressions(added), added...)
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List suppressions, also those that ended lately",
		Example: "  chainwatch suppress list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var answer struct{ Suppressions []incident.Suppression }
			if err := a.ask(cmd.Context(), http.MethodGet, "/v1/suppressions", nil, &answer); err != nil {
				return err
			}
			return show(cmd, terminal.Suppressions(answer.Suppressions), answer.Suppressions...)
		},
	}, &cobra.Command{
		Use:     "end ID",
		Short:   "End a suppression now",
		Example: "  chainwatch suppress end k3v7q2m5x4ab",
		Args:    asInUsage(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var ended incident.Suppression
			if err := a.ask(cmd.Context(), http.MethodDelete, "/v1/suppressions/"+url.PathEscape(args[0]), nil, &ended); err != nil {
				return err
			}
			return show(cmd, terminal.Suppressions([]incident.Suppression{ended}), ended)
		},
	})
	return cmd
}

// doubtRule warns of a misspelt rule, whose suppression would hold nothing. It cannot refuse one: the server may have other rules.
func (a *app) doubtRule(cmd *cobra.Command, name string) {
	rules, err := a.catalog()
	if err == nil && !slices.ContainsFunc(rules, func(r detectors.RuleInfo) bool { return r.Name == name }) {
		cmd.PrintErrf("chainwatch: `chainwatch rules list` has no rule %q, so this holds nothing unless the server's rule file has one\n", name)
	}
}
