package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

type incidentView struct {
	*incident.Incident
	// Timeline is of the leading alert's session. Without one, Missing says why.
	Timeline *timeline
	Missing  string
	// Indicators are those that a verdict confirms or withdraws.
	Indicators []desk.Indicator
	// Blocks are those of the leading alert's session.
	Blocks []desk.Block
	// Suppressed says that the browser comes from adding suppressions.
	Suppressed bool
}

func (c *console) incident(r *http.Request, who auth.Token) (page, error) {
	found, err := c.desk.Incident(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	view := incidentView{Incident: found, Suppressed: r.FormValue("done") == "suppressed"}
	if found.Machine() != "" {
		return page{template: "incident", Title: found.Title, Section: "incidents", Data: view}, nil
	}
	// A recent incident can be read and triaged while ClickHouse is away.
	if session, err := c.desk.Session(r.Context(), who, found.Tenant, found.Lead().Session); err == nil {
		view.Timeline = newTimeline(session)
		if view.Indicators, err = c.desk.Indicators(r.Context(), who, found.ID); err != nil {
			c.log.Warn().Err(err).Msg("an incident is shown without its indicators")
		}
		if view.Blocks, err = c.desk.Blocks(r.Context(), who, found.Tenant, session.ID); err != nil {
			c.log.Warn().Err(err).Msg("an incident is shown without its blocks")
		}
	} else if status, text := c.explain(r, err); status == http.StatusNotFound {
		view.Missing = "its events have expired or are not stored yet"
	} else {
		view.Missing = text
	}
	section := "incidents"
	if found.Group != "" {
		section = "campaigns"
	}
	return page{template: "incident", Title: found.Title, Section: section, Data: view}, nil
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

func (c *console) triage(r *http.Request, who auth.Token) (string, error) {
	id := r.PathValue("id")
	_, err := c.desk.Triage(r.Context(), who, id, desk.Decision{State: incident.State(r.PostFormValue("state")), Note: r.PostFormValue("note")})
	if r.PostFormValue("from") == "review" {
		return "review", err
	}
	return "incidents/" + id, err
}

// suppressLike takes the values from the stored alerts, because a form would alter their line breaks.
func (c *console) suppressLike(r *http.Request, who auth.Token) (string, error) {
	found, err := c.desk.Incident(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return "", err
	}
	chosen := slices.DeleteFunc(found.Kinds(), func(entry incident.Entry) bool { return !slices.Contains(r.PostForm["alert"], entry.ID) })
	if len(chosen) == 0 {
		return "", fmt.Errorf("%w: choose at least one alert to suppress", incident.ErrInvalid)
	}
	for _, entry := range chosen {
		request := desk.SuppressionRequest{Tenant: found.Tenant, Match: incident.MatchOf(&entry.Alert), Reason: r.PostFormValue("reason"), For: r.PostFormValue("for")}
		if r.PostFormValue("agents") == "all" {
			request.Agent = ""
		}
		if r.PostFormValue("values") == "all" {
			request.Value = ""
		}
		if _, err := c.desk.Suppress(r.Context(), who, request); err != nil {
			return "", err
		}
	}
	return "incidents/" + found.ID + "?done=suppressed", nil
}

func (c *console) suppressions(r *http.Request, who auth.Token) (page, error) {
	all, err := c.desk.Suppressions(who, "")
	return page{template: "suppressions", Title: "Suppressions", Section: "suppressions", Data: map[string]any{"All": all, "Now": time.Now()}}, err
}

func (c *console) suppress(r *http.Request, who auth.Token) (string, error) {
	field := r.PostFormValue
	_, err := c.desk.Suppress(r.Context(), who, desk.SuppressionRequest{
		Tenant: field("tenant"), Reason: field("reason"), For: field("for"),
		Match: incident.Match{Rule: field("rule"), Agent: field("agent"), Server: field("server"), Tool: field("tool"), Value: field("value")},
	})
	return "suppressions", err
}

func (c *console) endSuppression(r *http.Request, who auth.Token) (string, error) {
	_, err := c.desk.EndSuppression(r.Context(), who, r.PathValue("id"))
	return "suppressions", err
}
