package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func eraseCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase --user NAME | --session ID",
		Short: "Remove what a person or a session has done so far",
		Long: `Remove a person's or a session's content from ClickHouse, incidents and saved state, and say when
the bus's copy expires. It cannot be undone, so try --dry-run first. What they do later is watched as usual.

The server does the work, and finishes it also if this command is stopped. Running it again is harmless.`,
		Example: `  chainwatch erase --user alice --dry-run
  chainwatch erase --user alice
  chainwatch erase --session 7c1e42 --tenant acme`,
		Args: cobra.NoArgs,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	var request erasure.Request
	flags := cmd.Flags()
	flags.StringVar(&request.User, "user", "", "erase the sessions of the person whom events call `NAME`")
	flags.StringVar(&request.Session, "session", "", "erase the session with this `ID`, and its subagents'")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only say what would go")
	follow := flags.String("follow", "", "wait for the earlier erasure with this `ID`, and report on it")
	tenant := addTenantFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("user", "session", "follow")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "follow")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := erasure.Report{ID: *follow, State: erasure.Waiting}
		if *follow == "" {
			if request.User+request.Session == "" {
				return errors.New("say what to erase, with --user or --session")
			}
			request.Tenant = *tenant
			if err := a.ask(cmd.Context(), http.MethodPost, "/v1/erasures", request, &report); err != nil {
				return err
			}
		}
		if err := a.followErasure(cmd, &report); err != nil {
			return err
		}
		if err := show(cmd, describeErasure(report), report); err != nil || len(report.Behind) == 0 {
			return err
		}
		return fmt.Errorf("the saved state of %s is cleared only once that has caught up: see chainwatch status",
			termtext.Line(strings.Join(report.Behind, " and "), 200))
	}
	return cmd
}

// followErasure asks until the erasure is done, and says why if that takes long.
func (a *app) followErasure(cmd *cobra.Command, report *erasure.Report) error {
	id, started, said := report.ID, time.Now(), ""
	for report.State != erasure.Planned && report.State != erasure.Done {
		pause.For(cmd.Context(), min(100*time.Millisecond+time.Since(started)/20, 5*time.Second))
		*report = erasure.Report{}
		if err := a.ask(cmd.Context(), http.MethodGet, "/v1/erasures/"+url.PathEscape(id), nil, report); err != nil {
			if cmd.Flags().Changed("follow") {
				return err
			}
			return fmt.Errorf("%w. The server goes on with the erasure: see chainwatch erase --follow %s", err, id)
		}
		note := said
		switch {
		case report.State == erasure.Done:
		case report.Problem != "":
			note = "failed, and is tried again: " + report.Problem
		case time.Since(started) < 15*time.Second:
		case report.State == erasure.Waiting:
			note = "waits for the role store, and for a backlog or an earlier erasure if there is one"
		default:
			note = "is deleting"
		}
		if note != said {
			said = note
			cmd.PrintErrf("chainwatch: erasure %s %s\n", termtext.Line(id, 40), termtext.Line(note, 400))
		}
	}
	return nil
}

func describeErasure(r erasure.Report) string {
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	counted := func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return fmt.Sprint(n, " ", noun)
	}
	c, tenant := r.Counts, termtext.Line(r.Tenant, 80)
	removed, edited, expires := "Removed", "Edited", "expires"
	if r.State == erasure.Planned {
		removed, edited, expires = "Would remove", "Would edit", "would expire"
		say("This is a dry run. Nothing has changed.")
	} else {
		say("Erasure %s is done.", termtext.Line(r.ID, 40))
	}
	if c == (erasure.Counts{}) {
		say("Nothing is stored under that name in the tenant %s. Names must match exactly.", tenant)
	} else {
		say("%s from the tenant %s: %s with their saved state, %s, %s and %s.", removed, tenant,
			counted(c.Sessions, "session"), counted(c.Events, "event"), counted(c.Alerts, "alert"), counted(c.Incidents, "incident"))
		say("%s %s and %s that others have a part in. The rest of those stays.", edited,
			counted(c.EditedAlerts, "alert"), counted(c.EditedIncidents, "incident"))
	}
	if c.SharedSessions > 0 {
		say("Other people's names are on %s too. There, only the events with this name go; --session takes one whole.",
			counted(c.SharedSessions, "further session"))
	}
	if r.BusExpires.IsZero() {
		say("The bus's copy never expires, since a log on the broker has no age limit. No role uses or shows it.")
	} else {
		say("The bus's copy %s by %s. Until then, no role uses or shows it.", expires, r.BusExpires.UTC().Format("2006-01-02 15:04 MST"))
	}
	say("These stay: the audit log, tokens, policies, lifts, the list of machines, suppressions, notes on shared incidents,")
	say("attackers' addresses that are still blocked, messages already delivered, spools on machines, and backups.")
	return text.String()
}
