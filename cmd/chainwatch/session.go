package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/reportfile"
)

func sessionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "session ID",
		Short: "Show a session's calls, their stages and its alerts",
		Example: `  chainwatch session 7c1e42
  chainwatch session 7c1e42 --page 2
  chainwatch session 7c1e42 --call 14
  chainwatch session 7c1e42 --html session.html
  chainwatch session 7c1e42 --events | chainwatch scan --profile strict -`,
		Args: asInUsage(1),
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	tenant := addTenantFlag(cmd)
	html := cmd.Flags().String("html", "", "write the console's view of it to this `FILE`")
	events := cmd.Flags().Bool("events", false, "write all its events, one to a line")
	cmd.Flags().Int("page", 0, "show the page of this `NUMBER`, from 1, instead of the calls nearest to the alerts")
	cmd.Flags().Int("call", 0, "show the call of this `NUMBER` in full, with its result")
	cmd.Flags().String("event", "", "show the event of this `ID` in full, with the other half of its call")
	cmd.MarkFlagsMutuallyExclusive("json", "html", "events")
	cmd.MarkFlagsMutuallyExclusive("page", "call", "event", "events")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *events {
			size, err := a.copyEvents(cmd.Context(), cmd.OutOrStdout(), *tenant, args[0])
			if err == nil && size == 0 {
				err = fmt.Errorf("session %q not found", args[0])
			}
			return err
		}
		query := sessionQuery(*tenant, args[0])
		for _, name := range []string{"page", "call", "event"} {
			if flag := cmd.Flag(name); flag.Changed {
				query.Set(name, flag.Value.String())
			}
		}
		path, text := "/v1/session", terminal.Session
		if query.Has("call") || query.Has("event") {
			path, text = "/v1/session/row", terminal.Row
		} else if !query.Has("page") && !cmd.Flag("json").Changed {
			query.Set("page", incident.NearAlerts)
		}
		var answer struct {
			incident.Session
			Decoded   json.RawMessage `json:"decoded,omitzero"`
			Undecoded bool            `json:"undecoded,omitzero"`
		}
		if err := a.ask(cmd.Context(), http.MethodGet, path+"?"+query.Encode(), nil, &answer); err != nil {
			return err
		}
		if cmd.Flag("page").Changed && answer.Page == 0 {
			return errors.New("the server's release does not page sessions; --events gives all")
		}
		if *html == "" {
			return show(cmd, text(&answer.Session), answer)
		}
		return reportfile.Write(*html, reportfile.Scope{Release: cli.Version()}, func(w io.Writer) error {
			return console.WriteReport(w, []incident.Session{answer.Session})
		})
	}
	return cmd
}

func sessionQuery(tenant, id string) url.Values { return url.Values{"tenant": {tenant}, "id": {id}} }

// copyEvents writes all events of a session, and returns their size.
func (a *app) copyEvents(ctx context.Context, w io.Writer, tenant, session string) (int64, error) {
	client, err := a.api()
	if err != nil {
		return 0, err
	}
	defer client.http.CloseIdleConnections()
	response, err := client.do(ctx, http.MethodGet, "/v1/session/events?"+sessionQuery(tenant, session).Encode(), nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return io.Copy(w, response.Body)
}
