package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func sessionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "session ID",
		Short: "Show a session's calls, their stages and its alerts",
		Example: `  chainwatch session 7c1e42
  chainwatch session 7c1e42 --html session.html
  chainwatch session 7c1e42 --events | chainwatch scan --profile strict -`,
		Args: asInUsage(1),
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	tenant := addTenantFlag(cmd)
	html := cmd.Flags().String("html", "", "write the console's view of it to this `FILE`")
	events := cmd.Flags().Bool("events", false, "write all its events, one to a line")
	cmd.MarkFlagsMutuallyExclusive("json", "html", "events")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *events {
			size, err := a.copyEvents(cmd.Context(), cmd.OutOrStdout(), *tenant, args[0])
			if err == nil && size == 0 {
				err = fmt.Errorf("session %q not found", args[0])
			}
			return err
		}
		var session incident.Session
		if err := a.ask(cmd.Context(), http.MethodGet, "/v1/session?"+sessionQuery(*tenant, args[0]), nil, &session); err != nil {
			return err
		}
		if *html == "" {
			return show(cmd, terminal.Session(&session), session)
		}
		var page bytes.Buffer
		if err := console.WriteReport(&page, []incident.Session{session}); err != nil {
			return err
		}
		return os.WriteFile(*html, page.Bytes(), 0o600)
	}
	return cmd
}

func sessionQuery(tenant, id string) string {
	return url.Values{"tenant": {tenant}, "id": {id}}.Encode()
}

// copyEvents writes all events of a session, and returns their size.
func (a *app) copyEvents(ctx context.Context, w io.Writer, tenant, session string) (int64, error) {
	client, err := a.api()
	if err != nil {
		return 0, err
	}
	defer client.http.CloseIdleConnections()
	response, err := client.do(ctx, http.MethodGet, "/v1/session/events?"+sessionQuery(tenant, session), nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return io.Copy(w, response.Body)
}
