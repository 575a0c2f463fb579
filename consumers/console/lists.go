package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// listView is a page of incidents with the filter that chose them.
type listView struct {
	Incidents []incident.Incident
	Filter    url.Values
	// Older is the address of the next page.
	Older string
}

func (c *console) list(r *http.Request, who auth.Token, fixed url.Values) (listView, error) {
	filter := r.URL.Query()
	filter.Set("state", cmp.Or(filter.Get("state"), "active"))
	maps.Copy(filter, fixed)
	found, err := c.desk.Incidents(r.Context(), who, filter)
	return listView{Incidents: found.Incidents, Filter: filter, Older: olderPage(r, filter, found.Next)}, err
}

// olderPage returns the address of a list's next page, if it has one.
func olderPage(r *http.Request, filter url.Values, next string) string {
	if next == "" {
		return ""
	}
	older := maps.Clone(filter)
	older.Set("after", next)
	return r.URL.Path + "?" + older.Encode()
}

func (c *console) incidents(r *http.Request, who auth.Token) (page, error) {
	view, err := c.list(r, who, nil)
	return page{template: "incidents", Title: "Incidents", Section: "incidents", Data: view, filter: view.Filter}, err
}

func (c *console) review(r *http.Request, who auth.Token) (page, error) {
	view, err := c.list(r, who, url.Values{"review": {"true"}, "state": {"active"}})
	return page{template: "review", Title: "Review queue", Section: "review", Data: view, filter: view.Filter}, err
}

func (c *console) campaigns(r *http.Request, who auth.Token) (page, error) {
	view, err := c.list(r, who, url.Values{"campaign": {"true"}})
	return page{template: "campaigns", Title: "Campaigns", Section: "campaigns", Data: view, filter: view.Filter}, err
}

func (c *console) overview(r *http.Request, who auth.Token) (page, error) {
	shown := page{template: "overview", Title: "Fleet", Section: "fleet", filter: url.Values{"state": {"active"}}}
	summary, err := c.desk.Summary(r.Context(), who, "")
	if err != nil {
		return shown, err
	}
	latest, err := c.desk.Incidents(r.Context(), who, url.Values{"state": {"active"}, "severity": {"critical"}, "limit": {"5"}})
	shown.Data = map[string]any{"Summary": summary, "Bars": newBars(summary.Hours, time.Now()), "Incidents": latest.Incidents}
	return shown, err
}

// bar is one hour of the overview's chart, in the units of its view box.
type bar struct {
	desk.Hour
	X, Top, Height, GraveTop, GraveHeight int
	Labelled                              bool
}

func newBars(hours []desk.Hour, now time.Time) []bar {
	const base, tallest, step = 96, 76, 50
	byStart, most := map[int64]desk.Hour{}, uint64(1)
	for _, hour := range hours {
		byStart[hour.Start.Unix()], most = hour, max(most, hour.Incidents)
	}
	height := func(count uint64) int { return int((count*tallest + most - 1) / most) }
	bars := make([]bar, desk.SummaryHours)
	for i := range bars {
		start := now.UTC().Truncate(time.Hour).Add(time.Duration(i+1-len(bars)) * time.Hour)
		hour := byStart[start.Unix()]
		hour.Start = start
		all, grave := height(hour.Incidents), height(hour.Critical)
		bars[i] = bar{hour, i * step, base - all, all, base - grave, grave, i%3 == 2}
	}
	return bars
}

// serverView is one server of the inventory, with its tools' figures summed.
type serverView struct {
	desk.Tool
	Tools []desk.Tool
	// Changes counts the definitions that were changed, and those that were added.
	Changes map[string]int
}

func (c *console) inventory(r *http.Request, who auth.Token) (page, error) {
	since := cmp.Or(r.FormValue("since"), "7d")
	tools, err := c.desk.Inventory(r.Context(), who, r.FormValue("tenant"), since)
	var servers []*serverView
	byName := map[[2]string]*serverView{}
	for _, tool := range tools {
		name := [2]string{tool.Tenant, tool.Server}
		server := byName[name]
		if server == nil {
			server = &serverView{Tool: desk.Tool{Tenant: tool.Tenant, Server: tool.Server}, Changes: map[string]int{}}
			byName[name], servers = server, append(servers, server)
		}
		server.Calls, server.Alerts = server.Calls+tool.Calls, server.Alerts+tool.Alerts
		if server.Servers = max(server.Servers, tool.Servers); tool.Change != "" {
			server.Changes[tool.Change]++
		}
		if tool.Tool != "" || tool.Definitions > 0 {
			server.Tools = append(server.Tools, tool)
		}
	}
	slices.SortStableFunc(servers, func(a, b *serverView) int {
		return cmp.Or(cmp.Compare(b.Alerts, a.Alerts), cmp.Compare(b.Calls, a.Calls))
	})
	return page{template: "inventory", Title: "Servers and tools", Section: "inventory", Data: map[string]any{
		"Servers": servers, "Since": since, "Cut": len(tools) == desk.MaxTools,
	}}, err
}
