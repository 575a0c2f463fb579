package main

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
)

// listPages shows up to limit rows of a route that answers in pages. open gives a page's rows, and the `after` of the next.
func listPages[Page, Row any](a *app, cmd *cobra.Command, path string, filter url.Values, limit int, noun string,
	table func([]Row) string, open func(Page) ([]Row, string),
) error {
	if limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	var all []Row
	more := true
	for more && len(all) < limit {
		var page Page
		filter.Set("limit", strconv.Itoa(min(limit-len(all), desk.MaxLimit)))
		if err := a.ask(cmd.Context(), http.MethodGet, path+"?"+filter.Encode(), nil, &page); err != nil {
			return err
		}
		rows, next := open(page)
		all, more = append(all, rows...), next != ""
		filter.Set("after", next)
	}
	if len(all) == 0 {
		cmd.PrintErrf("No %s matches.\n", noun)
		return nil
	}
	if more {
		defer cmd.PrintErrln("There are more: raise --limit.")
	}
	return show(cmd, table(all), all...)
}
