package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/notifier"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func notifyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notify",
		Short: "Try the routes that deliver incidents",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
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
					outcome, failed = "failed: "+termtext.Safe(err.Error()), exitFailed
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s (%s): %s\n", route.Name, route.Sink, outcome)
			}
			return failed
		},
	})
	return cmd
}
