package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (c *console) mountSuppressions(routes *http.ServeMux) {
	routes.Handle("GET "+root+"suppressions", c.view(auth.Read, c.suppressions))
	// Each form leads to its preview, which sends the same fields on.
	for _, path := range []string{"suppressions", "incidents/{id}/suppress"} {
		routes.Handle("POST "+root+path+"/preview", c.signedIn(auth.Admin, c.previewSuppressions))
		routes.Handle("POST "+root+path, c.action(auth.Admin, c.suppress))
	}
	routes.Handle("POST "+root+"suppressions/end", c.action(auth.Admin, c.endSuppressions))
	routes.Handle("POST "+root+"suppressions/{id}/end", c.action(auth.Admin, c.endSuppressions))
}

// heldView is what an incident's page says of the suppressions that bear on it.
type heldView struct {
	Holding desk.Holding
	// Choices are the alerts that can be suppressed, and SuggestedReason is the latest note, on one line.
	Choices         []choice
	SuggestedReason string
}

type choice struct {
	Alert string
	incident.Match
}

func (c *console) held(r *http.Request, who auth.Token, found *incident.Incident) heldView {
	view := heldView{Holding: c.desk.Holding(r.Context(), who, found)}
	for _, entry := range found.Kinds() {
		match := incident.MatchOf(&entry.Alert)
		match.Rule = entry.Rule
		view.Choices = append(view.Choices, choice{entry.ID, match})
	}
	for _, triage := range found.History {
		if triage.Note != "" {
			view.SuggestedReason = strings.Join(strings.Fields(triage.Note), " ")
		}
	}
	return view
}

// draftOf reads either form. That of an incident names its alerts by id, because a form would alter their line breaks.
func draftOf(r *http.Request) desk.SuppressionDraft {
	field := r.PostForm.Get
	draft := desk.SuppressionDraft{Like: r.PathValue("id"), Digest: field("digest")}
	if draft.Reason, draft.For = field("reason"), field("for"); draft.Like != "" {
		draft.Alerts = append([]string{}, r.PostForm["alert"]...) // None is not all.
		draft.AnyAgent, draft.AnyValue = field("agents") == "all", field("values") == "all"
	} else {
		draft.Tenant = field("tenant")
		draft.Match = incident.Match{Rule: field("rule"), Agent: field("agent"), Server: field("server"), Tool: field("tool"), Value: field("value")}
	}
	return draft
}

type previewView struct {
	// Preview is nil if the typed fields were refused, and Problem then says why.
	Preview *desk.SuppressionPreview
	Problem string
	// Form goes to Action. Like is the incident, if it came from one.
	Form         url.Values
	Action, Like string
}

func (c *console) previewSuppressions(w http.ResponseWriter, r *http.Request, who auth.Token) {
	if err := r.ParseForm(); err != nil {
		c.fail(w, r, who, fmt.Errorf("%w: the form is malformed or larger than %d KiB", incident.ErrInvalid, maxForm>>10))
		return
	}
	draft, status := draftOf(r), http.StatusOK
	preview, err := c.desk.PreviewSuppressions(r.Context(), who, draft)
	view := previewView{Preview: preview, Form: r.PostForm, Action: strings.TrimSuffix(r.URL.Path, "/preview"), Like: draft.Like}
	switch {
	case err == nil:
		view.Form.Set("digest", preview.Digest)
	case errors.Is(err, incident.ErrInvalid) && draft.Like == "":
		status, view.Problem = desk.Explain(err)
	default:
		c.fail(w, r, who, err)
		return
	}
	c.render(w, status, page{template: "suppression-preview", Title: "Before you suppress", Section: "suppressions", Data: view, Who: who})
}

func (c *console) suppress(r *http.Request, who auth.Token) (string, error) {
	draft := draftOf(r)
	_, err := c.desk.SuppressAll(r.Context(), who, draft)
	return afterSuppressing(draft.Like), err
}

func (c *console) endSuppressions(r *http.Request, who auth.Token) (string, error) {
	ids := r.PostForm["id"]
	if id := r.PathValue("id"); id != "" {
		ids = []string{id}
	}
	_, err := c.desk.EndSuppressions(r.Context(), who, desk.Ending{IDs: ids})
	return afterSuppressing(r.PostFormValue("incident")), err
}

func afterSuppressing(incidentID string) string {
	if incident.ValidID(incidentID) {
		return "incidents/" + incidentID
	}
	return "suppressions"
}

// suppressionSection lists suppressions in one state. Those in a group were copied from one incident, and can be ended together.
type suppressionSection struct {
	ID, Title string
	CanEnd    bool
	Groups    [][]desk.ListedSuppression
}

func (s *suppressionSection) add(listed desk.ListedSuppression) {
	at := slices.IndexFunc(s.Groups, func(group []desk.ListedSuppression) bool { return listed.Like != "" && group[0].Like == listed.Like })
	if at < 0 {
		at, s.Groups = len(s.Groups), append(s.Groups, nil)
	}
	s.Groups[at] = append(s.Groups[at], listed)
}

func (c *console) suppressions(r *http.Request, who auth.Token) (page, error) {
	all, err := c.desk.Suppressions(r.Context(), who, "")
	active := &suppressionSection{ID: "in-force", Title: "In force", CanEnd: true}
	faulty := &suppressionSection{ID: "never-match", Title: "Can never match", CanEnd: true}
	ended := &suppressionSection{ID: "ended", Title: "Ended"}
	for _, listed := range all {
		switch {
		case !listed.Expires.After(time.Now()):
			ended.add(listed)
		case listed.InForce:
			active.add(listed)
		default:
			faulty.add(listed)
		}
	}
	data := map[string]any{"Sections": []*suppressionSection{active, faulty, ended}, "Form": url.Values{}}
	return page{template: "suppressions", Title: "Suppressions", Section: "suppressions", Data: data}, err
}
