package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func (c *console) mountSessions(routes *http.ServeMux) {
	routes.Handle("GET "+root+"session", c.view(auth.View, c.session))
	routes.Handle("GET "+root+"session/row", c.view(auth.View, c.sessionRow))
}

// timelineOf draws the part of its leading alert's session that an incident is about.
func (c *console) timelineOf(r *http.Request, who auth.Token, found *incident.Incident) (*timeline, error) {
	session, err := c.desk.Session(r.Context(), who, url.Values{"tenant": {found.Tenant}, "id": {found.Lead().Session}, "page": {incident.NearAlerts}})
	if err != nil {
		return nil, err
	}
	return newTimeline(session, medium{}), nil
}

func (c *console) session(r *http.Request, who auth.Token) (page, error) {
	first := url.Values{"tenant": {r.FormValue("tenant")}, "id": {r.FormValue("id")}, "page": {"1"}}
	query := r.URL.Query()
	if query.Get("page")+query.Get("event")+query.Get("call")+query.Get("call_id") == "" {
		query = first
	}
	session, err := c.desk.Session(r.Context(), who, query)
	// Alerts outlive their events, and may be stored before them.
	gone := errors.Is(err, desk.ErrNoRow)
	if gone {
		session, err = c.desk.Session(r.Context(), who, first)
	}
	if err != nil {
		return page{}, err
	}
	related, err := c.desk.Incidents(r.Context(), who, url.Values{"tenant": {session.Tenant}, "session": {session.ID}})
	return page{template: "session", Title: "Session " + session.ID, Data: map[string]any{
		"View": newSessionView(session, medium{}), "Incidents": related.Incidents, "Gone": gone,
	}}, err
}

// sessionRow shows one row with all its content, and all the alerts that fired there.
func (c *console) sessionRow(r *http.Request, who auth.Token) (page, error) {
	session, err := c.desk.SessionRow(r.Context(), who, r.URL.Query())
	if err != nil {
		return page{}, err
	}
	view := sessionView{Timeline: newTimeline(session, medium{whole: true})}
	if len(view.Timeline.rows) == 0 {
		return page{}, desk.ErrNoRow
	}
	for _, alert := range gravestFirst(session.Alerts) {
		if view.Timeline.index.Find(alert.EventID, alert.CallID) > 0 {
			view.Alerts = append(view.Alerts, newCard(incident.Entry{Alert: alert}, view.Timeline.address))
		}
	}
	shown := view.Timeline.rows[0]
	return page{template: "session-row", Title: shown.Heading, Data: map[string]any{
		"View": view, "Row": shown, "Back": rowAddress(session.Tenant, session.ID, schemas.Link{EventID: shown.EventID()}),
	}}, nil
}

// rowAddress leads to the row of a link, on whichever page of its session that is. It is empty if the link names no event.
func rowAddress(tenant, session string, link schemas.Link) string {
	if link.EventID == "" && link.CallID == "" {
		return ""
	}
	return root + "session?" + rowQuery(tenant, session, link) + "#" + askedAnchor
}

func rowQuery(tenant, session string, link schemas.Link) string {
	// The start of an id finds its event, and an address has little room.
	const longest = 256
	query := sessionQuery(tenant, session)
	if link.EventID != "" {
		query += "&event=" + url.QueryEscape(link.EventID[:min(len(link.EventID), longest)])
	}
	if link.CallID != "" && incident.NeedsCallID(link.EventID) {
		query += "&call_id=" + url.QueryEscape(link.CallID[:min(len(link.CallID), longest)])
	}
	return query
}

func sessionQuery(tenant, session string) string {
	return "tenant=" + url.QueryEscape(tenant) + "&id=" + url.QueryEscape(session)
}
