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

// with returns the address of the list's first page with one parameter changed, or left out if the value is empty.
func (v *listView) with(name, value string) string {
	query := maps.Clone(v.Filter)
	query.Del("after")
	query.Del("before")
	query.Set(name, value)
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return v.path + "?" + query.Encode()
}

func (v *listView) First() int     { return v.Offset + 1 }
func (v *listView) Last() int      { return v.Offset + len(v.Incidents) }
func (v *listView) Newest() string { return v.with("after", "") }
func (v *listView) Newer() string  { return v.with("before", v.Previous) }
func (v *listView) Older() string  { return v.with("after", v.Next) }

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

// olderPage returns the address of a list's next page, if it has one.
func olderPage(r *http.Request, filter url.Values, next string) string {
	if next == "" {
		return ""
	}
	return (&listView{Filter: filter, path: r.URL.Path}).with("after", next)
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
