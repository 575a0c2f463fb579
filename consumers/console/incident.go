package console

import (
	"net/http"
	"net/url"
	"sync"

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
	// Members are the first of a group's, or nil while ClickHouse is away.
	Members *membersView
	heldView
}

func (c *console) incident(r *http.Request, who auth.Token) (page, error) {
	found, err := c.desk.Incident(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	view := incidentView{Incident: found, heldView: c.held(r, who, found)}
	if found.Machine() != "" {
		return page{template: "incident", Title: found.Title, Section: "incidents", Data: view}, nil
	}
	var members sync.WaitGroup
	if found.Group != "" {
		members.Go(func() {
			var err error
			if view.Members, err = c.membersOf(r, who, found, url.Values{}); err != nil {
				c.log.Warn().Err(err).Msg("an incident is shown with only the ids of its first sessions")
			}
		})
	}
	// A recent incident can be read and triaged while ClickHouse is away.
	if view.Timeline, err = c.timelineOf(r, who, found); err == nil {
		if view.Indicators, err = c.desk.Indicators(r.Context(), who, found.ID); err != nil {
			c.log.Warn().Err(err).Msg("an incident is shown without its indicators")
		}
		if view.Blocks, err = c.desk.Blocks(r.Context(), who, found.Tenant, found.Lead().Session); err != nil {
			c.log.Warn().Err(err).Msg("an incident is shown without its blocks")
		}
	} else if status, text := c.explain(r, err); status == http.StatusNotFound {
		view.Missing = "its events have expired or are not stored yet"
	} else {
		view.Missing = text
	}
	members.Wait()
	section := "incidents"
	if found.Group != "" {
		section = "campaigns"
	}
	return page{template: "incident", Title: found.Title, Section: section, Data: view}, nil
}
