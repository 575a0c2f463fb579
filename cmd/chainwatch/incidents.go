package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func incidentPath(id string) string { return "/v1/incidents/" + url.PathEscape(id) }

func incidentsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incidents",
		Short: "List, read and triage incidents",
		Example: `  chainwatch incidents --severity critical --since 24h
  chainwatch incidents --review
  chainwatch incidents show 3f9c0a1b2d4e5f60
  chainwatch incidents mark 3f9c0a1b2d4e5f60 false_positive --note "our own status page"
  chainwatch incidents export triaged`,
		Args: cobra.NoArgs,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.String("state", "active", "only in this `STATE`: "+strings.Join(desk.States(), ", ")+"; active is without a verdict")
	flags.String("severity", "", "only of this `SEVERITY`")
	flags.String("tenant", "", "only of this `TENANT`")
	flags.String("rule", "", "only with an alert of this `RULE`")
	flags.String("agent", "", "only of this `AGENT`")
	flags.String("session", "", "only those that involve this `SESSION`")
	flags.String("search", "", "only with this `TEXT` in the title, summary, names or value")
	flags.String("since", "", "only with an alert in the last `SPAN`, such as 12h or 7d")
	flags.Bool("review", false, "only the review queue")
	flags.Bool("campaign", false, "only those that span the fleet")
	limit := flags.Int("limit", 50, "list at most `N`, newest first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter := url.Values{}
		for _, name := range strings.Fields("state severity tenant rule agent session search since review campaign") {
			if flags.Changed(name) || name == "state" {
				filter.Set(name, flags.Lookup(name).Value.String())
			}
		}
		return listPages(a, cmd, "/v1/incidents", filter, *limit, "incident", terminal.Incidents,
			func(page desk.Page) ([]incident.Incident, string) { return page.Incidents, page.Next })
	}
	cmd.AddCommand(showCommand(a), markCommand(a), exportCommand(a))
	return cmd
}

func showCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show an incident with its evidence",
		Example: "  chainwatch incidents show 3f9c0a1b2d4e5f60",
		Args:    asInUsage(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var found incident.Incident
			if err := a.ask(cmd.Context(), http.MethodGet, incidentPath(args[0]), nil, &found); err != nil {
				return err
			}
			return show(cmd, terminal.Incident(&found), found)
		},
	}
}

func markCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mark ID open|acknowledged|true_positive|false_positive",
		Short:   "Set an incident's state, in the name of the token",
		Example: `  chainwatch incidents mark 3f9c0a1b2d4e5f60 true_positive --note "key rotated"`,
		Args:    asInUsage(2),
	}
	note := cmd.Flags().String("note", "", "keep this `TEXT` in the incident's history")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var changed incident.Incident
		decision := desk.Decision{State: incident.State(strings.ReplaceAll(args[1], "-", "_")), Note: *note}
		if err := a.ask(cmd.Context(), http.MethodPost, incidentPath(args[0])+"/triage", decision, &changed); err != nil {
			return err
		}
		return show(cmd, terminal.Incidents([]incident.Incident{changed}), changed)
	}
	return cmd
}

func exportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export NAME",
		Short: "Write the triaged sessions as labelled files",
		Long:  "Write the sessions that have a verdict to NAME.jsonl.gz and NAME.labels.jsonl, which train and eval read.",
		Example: `  chainwatch incidents export triaged
  chainwatch eval triaged.jsonl.gz`,
		Args: asInUsage(1),
	}
	tenant := addTenantFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var answer struct{ Labels []desk.Label }
		if err := a.ask(cmd.Context(), http.MethodGet, "/v1/labels?tenant="+url.QueryEscape(*tenant), nil, &answer); err != nil {
			return err
		}
		if len(answer.Labels) == 0 {
			return errors.New("no session of the tenant has a verdict yet: give some with `chainwatch incidents mark`")
		}
		name := strings.TrimSuffix(strings.TrimSuffix(args[0], ".gz"), ".jsonl")
		written, err := desk.Export(name, answer.Labels, func(w io.Writer, session string) (int64, error) {
			return a.copyEvents(cmd.Context(), w, *tenant, session)
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.jsonl.gz and %[1]s.labels.jsonl. Sessions: %d.\n", name, written)
		if expired := len(answer.Labels) - written; expired > 0 {
			cmd.PrintErrf("Left out because their events have expired: %d.\n", expired)
		}
		return nil
	}
	return cmd
}

func addTenantFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("tenant", "", "the `TENANT`, for the first admin token (default \"default\")")
}
