package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const (
	triageRoute    = "POST " + root + "incidents/{id}/triage"
	triageAllRoute = "POST " + root + "incidents/triage"
)

func (c *console) mountTriage(routes *http.ServeMux) {
	routes.Handle(triageRoute, c.triageAction(c.triage))
	routes.Handle(triageAllRoute, c.triageAction(c.triageAll))
}

// triageForm is the state of a page's form for decisions and notes.
type triageForm struct {
	// Bulk puts a checkbox on each incident of a list.
	Bulk bool
	// Back, if set, is the list that the person came from.
	Back  string
	State incident.State
	Note  string
	// Restored says that Note is a draft. Problem says why the form came back, and News what has changed meanwhile.
	Restored bool
	Problem  string
	News     []string
}

// Limit is the longest note. A browser counts no fewer characters than the server does.
func (triageForm) Limit() int { return incident.MaxNote }

// triageAction is like action, but its handlers answer a failure with the form again, so that no note is lost.
func (c *console) triageAction(do func(http.ResponseWriter, *http.Request, auth.Token, triageForm)) http.Handler {
	return c.signedIn(auth.Triage, func(w http.ResponseWriter, r *http.Request, who auth.Token) {
		if err := r.ParseForm(); err != nil {
			c.fail(w, r, who, fmt.Errorf("%w: the form is malformed or larger than %d KiB", incident.ErrInvalid, maxForm>>10))
			return
		}
		do(w, r, who, triageForm{Back: listBehind(r), State: incident.State(r.PostFormValue("state")), Note: r.PostFormValue("note")})
	})
}

// listBehind returns the list that a triage form leads back to, if any.
func listBehind(r *http.Request) string {
	switch back := r.PostFormValue("back"); {
	case back != "":
		return ownPage(back)
	case r.PostFormValue("from") == "review":
		return root + "review"
	case r.Pattern == triageAllRoute:
		return root + "incidents"
	}
	return ""
}

// formPage returns the address of the page at which to send a triage form again.
func formPage(r *http.Request) string {
	if r.Pattern == triageAllRoute {
		return listBehind(r)
	}
	return ownPage(root + "incidents/" + r.PathValue("id"))
}

func (c *console) triage(w http.ResponseWriter, r *http.Request, who auth.Token, form triageForm) {
	item := strings.TrimSuffix(r.PathValue("id")+"@"+r.PostFormValue("revision"), "@")
	targets, err := form.targets([]string{item})
	if err == nil {
		_, err = c.desk.Triage(r.Context(), who, targets[0].ID, desk.Decision{State: form.State, Note: form.Note, Revision: targets[0].Revision})
	}
	if err == nil {
		if form.Back == "" || form.State == "" {
			form.Back = formPage(r)
		}
		http.Redirect(w, r, form.Back, http.StatusSeeOther)
		return
	}
	var status int
	status, form.Problem = c.explain(r, err)
	if stale, ok := errors.AsType[*desk.StaleError](err); ok {
		form.Problem, form.News = "This incident changed after you saw it, so nothing was saved. Look at it as it is now, and decide again", stale.News
	}
	shown, err := c.incident(r, who)
	if err != nil {
		form.Back = cmp.Or(form.Back, formPage(r))
		shown = outcomePage(outcome{Again: []string{item}})
	}
	shown.Who, shown.Form = who, form
	c.render(w, status, shown)
}

// targets reads a form's items. A note covers no alert, so it goes to an incident whatever has changed.
func (f *triageForm) targets(items []string) ([]desk.Target, error) {
	targets := make([]desk.Target, len(items))
	for i, item := range items {
		var err error
		if targets[i], err = desk.ParseTarget(item); err != nil {
			return nil, err
		}
		if f.State == "" {
			targets[i].Revision = nil
		}
	}
	return targets, nil
}

// outcome is what became of a decision on many incidents.
type outcome struct {
	desk.BatchResult
	// Again lists the items that can be sent again as they were.
	Again []string
}

// Changed reports whether any incident was refused as stale, and can be chosen anew.
func (o outcome) Changed() bool {
	return slices.ContainsFunc(o.Refused, func(r desk.Refused) bool { return r.Incident != nil })
}

func outcomePage(o outcome) page {
	return page{template: "outcome", Title: "Triage", Section: "incidents", Data: o}
}

func (c *console) triageAll(w http.ResponseWriter, r *http.Request, who auth.Token, form triageForm) {
	items := r.PostForm["item"]
	if r.PostFormValue("all") != "" {
		items = r.PostForm["shown"]
	}
	var result outcome
	targets, err := form.targets(items)
	if err == nil {
		result.BatchResult, err = c.desk.TriageAll(r.Context(), who, desk.Batch{Incidents: targets, State: form.State, Note: form.Note})
	}
	status := http.StatusOK
	if err != nil {
		status, form.Problem = c.explain(r, err)
		result.Again = items
	}
	if len(items) == 0 {
		form.Problem = "No incident was chosen. Tick some in the list, where your note waits"
		c.keepDraft(w, r)
	}
	for _, refused := range result.Refused {
		if status = max(status, refused.Status); refused.Status == http.StatusServiceUnavailable {
			result.Again = append(result.Again, items[slices.IndexFunc(targets, func(t desk.Target) bool { return t.ID == refused.ID })])
		}
	}
	shown := outcomePage(result)
	shown.Who, shown.Form = who, form
	c.render(w, status, shown)
}
