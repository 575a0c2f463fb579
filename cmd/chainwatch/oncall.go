package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/api"
	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/consumers/incident"
	"github.com/chainwatch/chainwatch/consumers/notifier"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// oncallSettings holds sections of the config file.
type oncallSettings struct {
	Notify notifier.Config `yaml:"notify"`
}

func defaultOncallSettings() oncallSettings { return oncallSettings{Notify: notifier.DefaultConfig()} }

func oncallRoles() []role {
	return []role{
		{"incidents", "turns alerts into incidents, and applies suppressions and triage", buildIncidents},
		{"notifier", "delivers incidents along the routes of the config", buildNotifier},
		{"console", "serves the console, and the API for incidents and sessions", buildConsole},
	}
}

func buildIncidents(_ context.Context, p *process) (loop, error) {
	return func(ctx context.Context) error { return incident.Run(ctx, p.bus, p.metrics, p.log) }, nil
}

func buildNotifier(_ context.Context, p *process) (loop, error) {
	config := p.settings.Notify
	if config.ConsoleURL == "" && p.whole {
		config.ConsoleURL = p.server.URL()
	}
	n, err := notifier.New(config, p.bus, p.metrics, p.log)
	return n.Run, err
}

func buildConsole(ctx context.Context, p *process) (loop, error) {
	db, err := p.database()
	if err != nil {
		return nil, err
	}
	d, err := desk.Open(ctx, p.bus, db)
	if err != nil {
		return nil, err
	}
	api.Mount(p.mux, d, p.tokens, p.log)
	return nil, console.Mount(p.mux, d, p.tokens, p.log)
}

func oncallCommands(a *app) []*cobra.Command {
	return []*cobra.Command{incidentsCommand(a), sessionCommand(a), suppressCommand(a), notifyCommand(a)}
}

// ask sends request, unless it is nil, to the running system, and reads the answer. Both are JSON.
func (a *app) ask(ctx context.Context, method, path string, request, answer any) error {
	var body []byte
	client, err := a.api()
	if err == nil && request != nil {
		body, err = json.Marshal(request)
	}
	if err != nil {
		return err
	}
	defer client.http.CloseIdleConnections()
	response, err := client.do(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}

func addJSONFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().Bool("json", false, "write JSON, one object to a line")
}

// show writes text for a person, or with --json each item on a line.
func show[T any](cmd *cobra.Command, text string, items ...T) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		_, err := io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	for _, item := range items {
		line, err := json.Marshal(item)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(append(termtext.JSON(line), '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func notifyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "notify", Short: "Try the routes that deliver incidents", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(&cobra.Command{
		Use:   "test [ROUTE...]",
		Short: "Send a test message along the named routes, or all",
		Long: `Send a test message along the named routes, or all, once and from this process. No system need be running.

The message is real: on a route to a pager, it pages.`,
		Example: "  chainwatch notify test security-slack --config chainwatch.yaml",
		RunE: func(cmd *cobra.Command, names []string) error {
			s, err := a.load()
			if err != nil {
				return err
			}
			routes := s.Notify.Routes
			if len(routes) == 0 {
				return errors.New("there is no route: list some under notify.routes, in the file that --config names")
			}
			for _, name := range names {
				if !slices.ContainsFunc(routes, func(r notifier.Route) bool { return r.Name == name }) {
					return fmt.Errorf("the config has no route named %q", name)
				}
			}
			var failed error
			for _, route := range routes {
				if len(names) > 0 && !slices.Contains(names, route.Name) {
					continue
				}
				outcome := "delivered"
				if err := notifier.Test(cmd.Context(), s.Notify, route); err != nil {
					outcome, failed = "failed: "+err.Error(), exitFailed
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s (%s): %s\n", route.Name, route.Sink, outcome)
			}
			return failed
		},
	})
	return cmd
}

// asInUsage wants a number of arguments, and otherwise says which.
func asInUsage(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
