package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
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
	flags.String("search", "", "only with this `TEXT` in the names, any alert or a note")
	flags.String("since", "", "only with an alert since `WHEN`: a span back from now such as 12h or 7d, or a time")
	flags.String("until", "", "only those that opened before `WHEN`")
	flags.Bool("review", false, "only the review queue")
	flags.Bool("campaign", false, "only those that span the fleet")
	limit := flags.Int("limit", 50, "list at most `N`, newest first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter := url.Values{}
		for _, name := range strings.Fields("state severity tenant rule agent session search since until review campaign") {
			if flags.Changed(name) || name == "state" {
				filter.Set(name, flags.Lookup(name).Value.String())
			}
		}
		var last desk.Page
		err := listPages(a, cmd, "/v1/incidents", filter, *limit, "incident", terminal.Incidents, func(page desk.Page) ([]incident.Incident, string) {
			last = page
			return page.Incidents, page.Next
		})
		switch {
		case err != nil:
		case last.Next != "" && last.Total > 0:
			cmd.PrintErrf("%d match in all.\n", last.Total)
		case len(last.Incidents) == 0 && filter.Get("search") != "":
			cmd.PrintErrln("--state all includes those with a verdict, and `chainwatch search` finds sessions that raised no alert.")
		}
		return err
	}
	completeFilters(a, cmd)
	cmd.AddCommand(showCommand(a), membersCommand(a), markCommand(a), noteCommand(a), exportCommand(a))
	return cmd
}

// completeFilters lets a shell complete the rules and agents that the running system knows.
func completeFilters(a *app, cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(desk.States(), cobra.ShellCompDirectiveNoFileComp))
	for flag, field := range map[string]string{"rule": "rules", "agent": "agents"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			var names map[string][]string
			tenant, _ := cmd.Flags().GetString("tenant")
			_ = a.ask(cmd.Context(), http.MethodGet, "/v1/incidents/suggestions?tenant="+url.QueryEscape(tenant), nil, &names)
			// An emitter chooses these names, and some shells expand what they complete.
			plain := regexp.MustCompile(`^[\pL\pN][\pL\pN._/@-]*$`)
			return slices.DeleteFunc(names[field], func(name string) bool { return !plain.MatchString(name) }), cobra.ShellCompDirectiveNoFileComp
		})
	}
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
		Use:   "mark ID... open|acknowledged|true_positive|false_positive",
		Short: "Set the state of incidents, in the name of the token",
		Long: "Set the state of incidents, in the name of the token. Give the revision that you saw, by --revision or as ID@REVISION, " +
			"and an incident that has changed since is refused with the news.",
		Example: `  chainwatch incidents mark 3f9c0a1b2d4e5f60 true_positive --revision 3 --note "key rotated"
  chainwatch incidents mark 3f9c0a1b2d4e5f60@3 77d0c2aa41b9e813@1 false_positive`,
		Args: twoOrMore,
	}
	note := cmd.Flags().String("note", "", "keep this `TEXT` in the incident's history")
	revision := cmd.Flags().Int("revision", 0, "refuse if the incident has changed since revision `N`, which show prints")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		items, state := args[:len(args)-1], args[len(args)-1]
		if state == "" {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		if cmd.Flags().Changed("revision") {
			if len(items) > 1 || strings.Contains(items[0], "@") {
				return errors.New("--revision is for one plain ID: write each as ID@REVISION instead")
			}
			items = []string{fmt.Sprint(items[0], "@", *revision)}
		}
		return a.triage(cmd, items, incident.State(strings.ReplaceAll(state, "-", "_")), *note)
	}
	return cmd
}

func noteCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "note ID... TEXT",
		Short:   "Add a note to incidents, and leave their state",
		Example: `  chainwatch incidents note 3f9c0a1b2d4e5f60 "asked the owner"`,
		Args:    twoOrMore,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.triage(cmd, args[:len(args)-1], "", args[len(args)-1])
		},
	}
}

func twoOrMore(cmd *cobra.Command, args []string) error {
	return asInUsage(max(2, len(args)))(cmd, args)
}

// triage shows the incidents that were changed, and fails if any was refused. Each item is ID or ID@REVISION.
func (a *app) triage(cmd *cobra.Command, items []string, state incident.State, note string) (err error) {
	targets := make([]desk.Target, len(items))
	for i, item := range items {
		if targets[i], err = desk.ParseTarget(item); err != nil {
			return err
		}
	}
	// This much a server of an earlier release can do too.
	if len(targets) == 1 && targets[0].Revision == nil {
		var changed incident.Incident
		if err := a.ask(cmd.Context(), http.MethodPost, incidentPath(items[0])+"/triage", desk.Decision{State: state, Note: note}, &changed); err != nil {
			return err
		}
		return show(cmd, terminal.Incidents([]incident.Incident{changed}), changed)
	}
	refused := 0
	for some := range slices.Chunk(targets, desk.MaxLimit) {
		var result desk.BatchResult
		if err := a.ask(cmd.Context(), http.MethodPost, "/v1/incidents/triage", desk.Batch{Incidents: some, State: state, Note: note}, &result); err != nil {
			return err
		}
		if len(result.Applied) > 0 {
			if err := show(cmd, terminal.Incidents(result.Applied), result.Applied...); err != nil {
				return err
			}
		}
		cmd.PrintErr(terminal.Refused(result.Refused))
		refused += len(result.Refused)
	}
	if refused > 0 {
		return fmt.Errorf("%d of %d refused", refused, len(targets))
	}
	return nil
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
