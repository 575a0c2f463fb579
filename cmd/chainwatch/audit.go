package main

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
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
		return listAudit(a, cmd, filter, *limit)
	}
	return cmd
}

func listAudit(a *app, cmd *cobra.Command, filter url.Values, limit int) error {
	if limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	var all []audit.Entry
	more := true
	for more && len(all) < limit {
		var page desk.AuditPage
		filter.Set("limit", strconv.Itoa(min(limit-len(all), desk.MaxLimit)))
		if err := a.ask(cmd.Context(), http.MethodGet, "/v1/audit?"+filter.Encode(), nil, &page); err != nil {
			return err
		}
		all, more = append(all, page.Entries...), page.Next != ""
		filter.Set("after", page.Next)
	}
	if len(all) == 0 {
		cmd.PrintErrln("No entry matches.")
		return nil
	}
	if more {
		defer cmd.PrintErrln("There are more: raise --limit.")
	}
	return show(cmd, terminal.Audit(all), all...)
}
