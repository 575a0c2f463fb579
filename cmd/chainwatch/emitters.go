package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func emittersCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "emitters",
		Short: "List the machines, and whether their agents are watched",
		Example: `  chainwatch emitters --state trouble
  chainwatch emitters --group pilot --json
  chainwatch emitters forget 3f9c0a1b2d4e5f60`,
		Args: cobra.NoArgs,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.String("state", "", fmt.Sprintf("only in this `STATE`: %s, or one of %v", desk.InTrouble, coverage.States()))
	flags.String("group", "", "only of this `GROUP`")
	flags.String("search", "", "only with this `TEXT` in the host or user, or as the id")
	flags.String("tenant", "", "only of this `TENANT`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter := url.Values{}
		for _, name := range []string{"state", "group", "search", "tenant"} {
			filter.Set(name, flags.Lookup(name).Value.String())
		}
		var found desk.Coverage
		if err := a.ask(cmd.Context(), http.MethodGet, "/v1/emitters?"+filter.Encode(), nil, &found); err != nil {
			return err
		}
		if found.Partial != "" {
			cmd.PrintErrln("chainwatch: the list is partial. " + termtext.Line(found.Partial, 300))
		}
		return show(cmd, terminal.Emitters(found.Emitters, found.Totals.States), found.Emitters...)
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "forget ID",
		Short: "Take a retired machine off the list",
		Long: `Take a retired machine off the list, so that its silence raises no alert.

It comes back if it checks in, enrols or sends an event. Its token keeps working until you revoke it.`,
		Example: "  chainwatch emitters forget 3f9c0a1b2d4e5f60",
		Args:    asInUsage(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var m coverage.Machine
			if err := a.ask(cmd.Context(), http.MethodDelete, "/v1/emitters/"+url.PathEscape(args[0]), nil, &m); err != nil {
				return err
			}
			return show(cmd, termtext.Line(fmt.Sprintf("Forgot %s (%s).", m.Host, m.User), 600)+"\n", m)
		},
	})
	return cmd
}
