package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

type membersView struct {
	*desk.Members
	Incident *incident.Incident
	Pager    pager
}

// Missing counts the sessions that the incident knows of and ClickHouse does not.
func (v *membersView) Missing() int { return max(0, v.Incident.SessionCount-int(v.Total)) }

// membersOf returns nil for an incident whose alerts are not stored yet.
func (c *console) membersOf(r *http.Request, who auth.Token, found *incident.Incident, filter url.Values) (*membersView, error) {
	filter.Set("limit", strconv.Itoa(desk.MaxLimit))
	members, err := c.desk.Members(r.Context(), who, found.ID, filter)
	if err != nil || members.Total == 0 {
		return nil, err
	}
	return &membersView{members, found, listPager(root+"incidents/"+found.ID+"/members", filter, members.Paging, len(members.Members), members.Total)}, nil
}

func (c *console) members(r *http.Request, who auth.Token) (page, error) {
	found, err := c.desk.Incident(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	view, err := c.membersOf(r, who, found, r.URL.Query())
	if err == nil && view == nil {
		err = fmt.Errorf("the sessions of incident %s were %w", found.ID, incident.ErrNotFound)
	}
	return page{template: "members", Title: found.Title, Section: "campaigns", Data: view}, err
}
