package console

import (
	"net/http"
	"net/url"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (c *console) mountSessions(routes *http.ServeMux) {
	routes.Handle("GET "+root+"session", c.view(auth.View, c.session))
}

// timelineOf draws the part of its leading alert's session that an incident is about.
func (c *console) timelineOf(r *http.Request, who auth.Token, found *incident.Incident) (*timeline, error) {
	session, err := c.desk.Session(r.Context(), who, found.Tenant, found.Lead().Session)
	if err != nil {
		return nil, err
	}
	return newTimeline(session), nil
}

func (c *console) session(r *http.Request, who auth.Token) (page, error) {
	session, err := c.desk.Session(r.Context(), who, r.FormValue("tenant"), r.FormValue("id"))
	if err != nil {
		return page{}, err
	}
	related, err := c.desk.Incidents(r.Context(), who, url.Values{"tenant": {session.Tenant}, "session": {session.ID}})
	return page{template: "session", Title: "Session " + session.ID, Data: map[string]any{
		"View": newSessionView(session), "Incidents": related.Incidents,
	}}, err
}
