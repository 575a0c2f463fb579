package console

import (
	"maps"
	"net/http"
	"net/url"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/desk"
)

// maxMachines is the most rows that the page shows.
const maxMachines = 500

type coverageView struct {
	desk.Coverage
	Filter url.Values
	States []coverage.State
	// Hidden counts the machines that match and are not shown.
	Hidden int
}

// With returns the page's address with another state.
func (v coverageView) With(state coverage.State) string {
	filter := maps.Clone(v.Filter)
	filter.Set("state", string(state))
	return root + "coverage?" + filter.Encode()
}

// Count returns the number of machines in a state.
func (v coverageView) Count(state coverage.State) int { return v.Totals.States[state] }

func (c *console) mountEmitters(routes *http.ServeMux) {
	routes.Handle("GET "+root+"coverage", c.view(auth.View, c.coverage))
	routes.Handle("POST "+root+"coverage/{id}/forget", c.action(auth.Admin, func(r *http.Request, who auth.Token) (string, error) {
		_, err := c.desk.ForgetEmitter(r.Context(), who, r.PathValue("id"))
		return "coverage", err
	}))
}

func (c *console) coverage(r *http.Request, who auth.Token) (page, error) {
	filter := r.URL.Query()
	found, err := c.desk.Emitters(r.Context(), who, filter)
	view := coverageView{found, filter, coverage.States(), max(0, len(found.Emitters)-maxMachines)}
	view.Emitters = view.Emitters[:len(view.Emitters)-view.Hidden]
	return page{template: "coverage", Title: "Coverage", Section: "coverage", Data: view}, err
}
