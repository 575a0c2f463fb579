package console

import (
	"maps"
	"net/http"
	"strings"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/schemas"
)

func (c *console) mountSearch(routes *http.ServeMux) {
	routes.Handle("GET "+root+"search", c.signedIn(auth.View, c.search))
}

// searchView is the data of the page.
type searchView struct {
	desk.SearchPage
	Pager pager
}

func (c *console) search(w http.ResponseWriter, r *http.Request, who auth.Token) {
	filter := r.URL.Query()
	found, err := c.desk.Search(r.Context(), who, filter, detectors.TargetsNamed)
	if err != nil {
		c.fail(w, r, who, err)
		return
	}
	for name := range found.Filter {
		// A secret must not stay in the address, from where it would reach bookmarks and the header Referer.
		if strings.TrimSpace(found.Filter.Get(name)) != strings.TrimSpace(filter.Get(name)) {
			http.Redirect(w, r, root+"search?"+found.Filter.Encode(), http.StatusSeeOther)
			return
		}
	}
	c.render(w, http.StatusOK, page{template: "search", Title: "Search", Section: "search", Who: who, Data: searchView{found, cursorPager(r.URL.Path, found.Filter, found.Next)}})
}

// Effects lists the choices of the form.
func (searchView) Effects() []string { return schemas.Effects() }

// Narrowed reports whether the form's further fields are in use.
func (v searchView) Narrowed() bool {
	for name := range v.Filter {
		if name != "q" && name != "since" && name != "until" && name != "after" && name != "limit" {
			return true
		}
	}
	return false
}

// ByText is the address of the search that reads all content for what this one left unread.
func (v searchView) ByText() string {
	filter := maps.Clone(v.Filter)
	filter.Set("text", filter.Get(v.Unread))
	filter.Del(v.Unread)
	filter.Del("after")
	return root + "search?" + filter.Encode()
}

// Around cuts a match's excerpt into what comes before its value, the value, and the rest.
func (searchView) Around(m clickhouse.Match) [3]string {
	before, after, found := strings.Cut(m.Excerpt, m.Value)
	if !found {
		return [3]string{m.Excerpt}
	}
	return [3]string{before, m.Value, after}
}
