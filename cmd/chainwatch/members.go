package main

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
)

func membersCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "members ID",
		Short:   "List the sessions of a campaign, those that acted first",
		Example: "  chainwatch incidents members 3f9c0a1b2d4e5f60",
		Args:    asInUsage(1),
	}
	limit := cmd.Flags().Int("limit", 10_000, "list at most `N`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return listPages(a, cmd, incidentPath(args[0])+"/members", url.Values{}, *limit, "session", terminal.Members,
			func(page desk.Members) ([]desk.Member, string) { return page.Members, page.Next })
	}
	return cmd
}
