package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func (c *console) mountLists(routes *http.ServeMux) {
	routes.Handle("GET "+root+"{$}", c.view(auth.View, c.overview))
	routes.Handle("GET "+root+"incidents", c.view(auth.View, c.incidents))
	routes.Handle("GET "+root+"review", c.view(auth.View, c.review))
	routes.Handle("GET "+root+"campaigns", c.view(auth.View, c.campaigns))
}

// listView is a page of incidents with the filter that chose them.
type listView struct {
	desk.Page
	Filter url.Values
	path   string
	// Suggested has the values to offer for a filter, by its name.
	Suggested map[string][]string
}

// list fills in a page with the incidents that the address asks for, within the fixed filters.
func (c *console) list(r *http.Request, who auth.Token, shown page, fixed url.Values) (page, *listView, error) {
	view := &listView{Filter: r.URL.Query(), path: r.URL.Path}
	view.Filter.Set("state", cmp.Or(view.Filter.Get("state"), "active"))
	shown.Data, shown.Form.Back, shown.filter = view, r.URL.RequestURI(), maps.Clone(view.Filter)
	maps.Copy(shown.filter, fixed)
	var err error
	view.Page, err = c.desk.Incidents(r.Context(), who, shown.filter)
	return shown, view, err
}

func (v *listView) with(name, value string) string { return listAddress(v.path, v.Filter, name, value) }

func (v *listView) Pager() pager {
	p := cursorPager(v.path, v.Filter, v.Next)
	if v.Previous != "" {
		p.Previous = v.with("before", v.Previous)
	} else if len(v.Incidents) > 0 {
		p.First = ""
	}
	return p.counted(v.Offset, len(v.Incidents), v.Total)
}

// widening is a link to the same list with one filter less.
type widening struct{ Text, Address string }

// Widenings says what would let an empty list match more.
func (v *listView) Widenings() (all []widening) {
	if v.Filter.Get("state") != "all" {
		all = append(all, widening{"in any state", v.with("state", "all")})
	}
	for _, filter := range [][2]string{
		{"severity", "of any severity"}, {"rule", "of any rule"}, {"agent", "of any agent"}, {"server", "of any server"}, {"session", "of any session"},
		{"tenant", "of any tenant"}, {"since", "however old"}, {"until", "however new"}, {"search", "with any text"},
	} {
		if v.Filter.Get(filter[0]) != "" {
			all = append(all, widening{filter[1], v.with(filter[0], "")})
		}
	}
	return all
}

// Sessions returns the address of a search of sessions for what the filter names.
func (v *listView) Sessions() string {
	query := url.Values{}
	for name, field := range map[string]string{"search": "q", "agent": "agent", "server": "server", "session": "session", "tenant": "tenant", "since": "since", "until": "until"} {
		if value := v.Filter.Get(name); value != "" {
			query.Set(field, value)
		}
	}
	return root + "search?" + query.Encode()
}

func (c *console) incidents(r *http.Request, who auth.Token) (page, error) {
	shown, view, err := c.list(r, who, page{template: "incidents", Title: "Incidents", Section: "incidents", Form: triageForm{Bulk: true}}, nil)
	if err != nil {
		return shown, err
	}
	names, err := c.desk.Suggestions(r.Context(), who, view.Filter.Get("tenant"))
	if err != nil {
		c.log.Warn().Err(err).Msg("a list is shown without suggestions")
	}
	// A suggestion must be exact to match, so one that would hide or reorder text is left out.
	plain := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return termtext.Line(name, 200) != name })
	}
	view.Suggested = map[string][]string{"rule": plain(names.Rules), "agent": plain(names.Agents), "server": plain(names.Servers)}
	return shown, nil
}

// review shows every alert that an incident keeps, since a verdict covers them all.
func (c *console) review(r *http.Request, who auth.Token) (page, error) {
	fixed := desk.SummaryFilter("review")
	fixed.Set("alerts", "kept")
	shown, _, err := c.list(r, who, page{template: "review", Title: "Review queue", Section: "review"}, fixed)
	return shown, err
}

func (c *console) campaigns(r *http.Request, who auth.Token) (page, error) {
	fixed := desk.SummaryFilter("campaigns")
	fixed.Del("state")
	shown, _, err := c.list(r, who, page{template: "campaigns", Title: "Campaigns", Section: "campaigns", Form: triageForm{Bulk: true}}, fixed)
	return shown, err
}
