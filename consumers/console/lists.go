package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (c *console) mountLists(routes *http.ServeMux) {
	routes.Handle("GET "+root+"{$}", c.view(auth.View, c.overview))
	routes.Handle("GET "+root+"incidents", c.view(auth.View, c.incidents))
	routes.Handle("GET "+root+"review", c.view(auth.View, c.review))
	routes.Handle("GET "+root+"campaigns", c.view(auth.View, c.campaigns))
}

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
