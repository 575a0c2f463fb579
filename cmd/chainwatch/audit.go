package main

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
)

func auditCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List who read what, who changed what and who signed in",
		Example: `  chainwatch audit --since 24h
  chainwatch audit --action session --subject 7c1e42
  chainwatch audit --actor ann@corp.example --json`,
		Args: cobra.NoArgs,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.String("tenant", "", "only of this `TENANT`")
	flags.String("actor", "", "only by the person or token with this `NAME` or id")
	flags.String("action", "", "only this `ACTION`, such as session.read, or all that start with this word")
	flags.String("subject", "", "only about the incident, session or the like with this `ID`")
	flags.String("since", "", "only from this `TIME` on: RFC 3339, or a span such as 12h or 7d")
	flags.String("until", "", "only before this `TIME`")
	limit := flags.Int("limit", 50, "list at most `N`, newest first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter := url.Values{}
		for name := range strings.FieldsSeq("tenant actor action subject since until") {
			filter.Set(name, flags.Lookup(name).Value.String())
		}
		return listPages(a, cmd, "/v1/audit", filter, *limit, "entry", terminal.Audit,
			func(page desk.AuditPage) ([]audit.Entry, string) { return page.Entries, page.Next })
	}
	return cmd
}
