package main

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func inventoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory [SERVER [TOOL]]",
		Short: "List servers and tools, or show one's versions and who got and called it",
		Long: `List servers and tools, or show one's versions and who got and called it.

The SERVER "" has the agents' built-in tools, and the TOOL "" is a server's instructions.`,
		Example: `  chainwatch inventory --since 24h
  chainwatch inventory mail
  chainwatch inventory mail send_email --version 2`,
		Args: cobra.MaximumNArgs(2),
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	flags := cmd.Flags()
	tenant := flags.String("tenant", "", "only of this `TENANT`")
	since := flags.String("since", "", "only what was seen in the last `SPAN` (default 7d for the list, and all for one server)")
	version := flags.String("version", "", "only the sessions that got the tool's version `N`, and their calls from then on")
	limit := flags.String("limit", "", "list at most `N` sessions, up to 500 (default 50)")
	after := flags.String("after", "", "skip the first `N` sessions")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter := url.Values{"tenant": {*tenant}, "since": {*since}, "version": {*version}, "limit": {*limit}, "after": {*after}}
		switch {
		case len(args) < 2 && *version != "":
			return errors.New("--version needs a SERVER and a TOOL")
		case len(args) == 0 && *limit+*after != "":
			return errors.New("--limit and --after need a SERVER")
		case len(args) == 0:
			return a.listTools(cmd, filter)
		}
		for i, name := range args {
			filter.Set([]string{"server", "tool"}[i], name)
		}
		return a.showProfile(cmd, filter)
	}
	return cmd
}

func (a *app) listTools(cmd *cobra.Command, filter url.Values) error {
	var answer struct{ Tools []desk.Tool }
	if err := a.ask(cmd.Context(), http.MethodGet, "/v1/inventory?"+filter.Encode(), nil, &answer); err != nil {
		return err
	}
	if len(answer.Tools) == desk.MaxTools {
		cmd.PrintErrln("chainwatch: there are more tools; these have the most alerts and calls")
	}
	return show(cmd, terminal.Inventory(answer.Tools), answer.Tools...)
}

func (a *app) showProfile(cmd *cobra.Command, filter url.Values) error {
	var profile desk.Profile
	if err := a.ask(cmd.Context(), http.MethodGet, "/v1/inventory/profile?"+filter.Encode(), nil, &profile); err != nil {
		return err
	}
	if profile.Partial != "" {
		cmd.PrintErrln("chainwatch: " + termtext.Line(profile.Partial, 300))
	}
	if profile.Next != "" {
		defer cmd.PrintErrf("There are more sessions: add --after %s.\n", termtext.Line(profile.Next, 20))
	}
	return show(cmd, terminal.Profile(&profile), profile)
}
