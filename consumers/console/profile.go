package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// profileView is the page of a server or of one of its tools.
type profileView struct {
	*desk.Profile
	Filter url.Values
	Pager  pager
	// Tools and Incidents are a server's.
	Tools     []toolRow
	Incidents []incident.Incident
}

// toolRow is a line of the inventory, with the span that its figures cover.
type toolRow struct {
	desk.Tool
	Since string
}

func newToolRow(tool desk.Tool, since string) toolRow { return toolRow{tool, since} }

// IsTool tells a tool's page from a server's.
func (v profileView) IsTool() bool { return v.Tool != nil }

// ToolName is empty for a server's instructions.
func (v profileView) ToolName() string { return v.Filter.Get("tool") }

// SeenLast returns the number of a tool's version that was seen after all newer ones, as when a change is taken back, or else 0.
func (v profileView) SeenLast() uint64 {
	if !v.IsTool() || len(v.Versions) == 0 {
		return 0
	}
	last := slices.MaxFunc(v.Versions, func(a, b desk.Version) int { return a.LastSeen.Compare(b.LastSeen) })
	if last.Number == v.Versions[0].Number {
		return 0
	}
	return last.Number
}

// Spans lists the choices of how far to look back.
func (v profileView) Spans() []string {
	spans := []string{"1h", "1d", "7d", "30d"}
	if since := v.Filter.Get("since"); since != "" && !slices.Contains(spans, since) {
		spans = append(spans, since)
	}
	return spans
}

func (c *console) profile(r *http.Request, who auth.Token) (page, error) {
	filter := r.URL.Query()
	profile, err := c.desk.Profile(r.Context(), who, filter)
	if err != nil {
		return page{}, err
	}
	view := profileView{Profile: profile, Filter: filter, Pager: listPager(r.URL.Path, filter, profile.Paging, len(profile.Sessions), profile.Totals.Sessions)}
	title := cmp.Or(incident.ToolName(profile.Server, view.ToolName()), "Built-in tools")
	if !view.IsTool() {
		err = c.addToolsAndIncidents(r, who, &view)
	}
	return page{template: "profile", Title: title, Section: "inventory", Data: view}, err
}

func (c *console) addToolsAndIncidents(r *http.Request, who auth.Token, view *profileView) error {
	tools, err := c.desk.ToolsOf(r.Context(), who, view.Tenant, view.Server, view.Filter.Get("since"))
	for _, tool := range tools {
		if tool.Tool != "" || tool.Definitions > 0 {
			view.Tools = append(view.Tools, toolRow{tool, view.Filter.Get("since")})
		}
	}
	if err != nil || view.Server == "" {
		return err
	}
	latest, err := c.desk.Incidents(r.Context(), who, url.Values{"tenant": {view.Tenant}, "server": {view.Server}, "limit": {"5"}})
	view.Incidents = latest.Incidents
	return err
}
