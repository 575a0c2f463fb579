package desk

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const (
	defaultLimit = 50
	// MaxLimit is the most incidents on one page, or in one batch.
	MaxLimit = 500
	// maxSuggestions is the most names of one kind that are suggested.
	maxSuggestions = 200
)

// Page is part of a list of incidents, newest first. Each holds only its leading alert, unless the filter asks for all.
type Page struct {
	Incidents []incident.Incident `json:"incidents"`
	// Total counts the whole list, and Offset the incidents that come before this page.
	Total  int `json:"total"`
	Offset int `json:"offset"`
	// Next and Previous, when set, are the parameters `after` and `before` that give the older and the newer page.
	Next     string `json:"next,omitzero"`
	Previous string `json:"previous,omitzero"`
}

// Incidents lists incidents. The API's OpenAPI file describes the filter.
func (d *Desk) Incidents(ctx context.Context, who auth.Token, filter url.Values) (Page, error) {
	where, limit, err := matching(who, filter)
	if err != nil {
		return Page{}, err
	}
	after, before, alerts := filter.Get("after"), filter.Get("before"), cmp.Or(filter.Get("alerts"), "leading")
	switch {
	case after != "" && !incident.ValidID(after):
		return Page{}, invalid("after must be the `next` of an earlier page")
	case before != "" && (after != "" || !incident.ValidID(before)):
		return Page{}, invalid("before must be the `previous` of an earlier page, and cannot go with after")
	case alerts != "leading" && alerts != "kept":
		return Page{}, invalid("alerts must be leading or kept")
	}
	scope, _ := visible(who, filter.Get("tenant"))
	page, err := ask(ctx, d, func(ctx context.Context) (Page, error) { return d.page(ctx, scope, where, after, before, limit) })
	if err != nil {
		return Page{}, err
	}
	if alerts == "leading" {
		page.Incidents = each(page.Incidents, leadOnly)
	}
	page.Incidents, err = d.listed(ctx, who, filter, page.Incidents)
	return page, err
}

func leadOnly(i incident.Incident) incident.Incident {
	i.Alerts = i.Alerts[:min(1, len(i.Alerts))]
	return i
}

// listed records that a list is read, since it quotes each incident's leading alert, and returns what who may see of it.
func (d *Desk) listed(ctx context.Context, who auth.Token, filter url.Values, list []incident.Incident) ([]incident.Incident, error) {
	if len(list) == 0 {
		return list, nil
	}
	tenant := audit.Tenant(who, filter.Get("tenant"))
	if err := d.recordRead(ctx, who, tenant, "incident.list", filter.Get("session"), fmt.Sprintf("%d listed", len(list))); err != nil {
		return nil, err
	}
	return each(list, func(i incident.Incident) incident.Incident { return *incidentFor(who, &i) }), nil
}

// page counts the list and picks a page's ids in one pass, and then reads only those incidents.
// The order is by opening, which never changes, so paging neither skips nor repeats.
func (d *Desk) page(ctx context.Context, scope, where condition, after, before string, limit int) (Page, error) {
	// side is the part of the list that lies beyond the cursor, and nearest sorts it away from there.
	side, nearest, comparison := condition{terms: []string{"true"}}, "arrayPartialReverseSort", "<"
	if before != "" {
		nearest, comparison = "arrayPartialSort", ">"
	}
	if id := cmp.Or(after, before); id != "" {
		cursor := scope
		cursor.and("id = ?", id)
		side.and("(received, id) "+comparison+" ((SELECT max(received) FROM incident_log "+cursor.String()+"), ?)", append(cursor.args, id)...)
	}
	var total, beyond uint64
	var ids []string
	query := fmt.Sprintf(`SELECT count(), countIf(wanted), arrayMap(key -> key.2, arraySlice(%s(%d, groupArrayIf((received, id), wanted)), 1, %[2]d))
		FROM (SELECT received, id, %s AS wanted FROM incidents %s)`, nearest, limit, side.test(), where)
	if err := d.db.QueryRow(ctx, query, slices.Concat(side.args, where.args)...).Scan(&total, &beyond, &ids); err != nil {
		return Page{}, err
	}
	page := Page{Total: int(total), Offset: int(total - beyond)}
	if before != "" {
		slices.Reverse(ids)
		page.Offset = int(beyond) - len(ids)
	}
	if len(ids) > 0 && page.Offset > 0 {
		page.Previous = ids[0]
	}
	if len(ids) > 0 && page.Offset+len(ids) < page.Total {
		page.Next = ids[len(ids)-1]
	}
	var err error
	page.Incidents, err = d.inOrder(ctx, scope, ids)
	return page, err
}

// inOrder reads incidents in the order of their ids.
func (d *Desk) inOrder(ctx context.Context, scope condition, ids []string) ([]incident.Incident, error) {
	byID, err := d.stored(ctx, scope, ids)
	list := []incident.Incident{}
	for _, id := range ids {
		if found := byID[id]; found != nil {
			list = append(list, *found)
		}
	}
	return list, err
}

// Suggestions are the values of the filters rule, agent and server that most incidents have, by name.
type Suggestions struct {
	Rules   []string `json:"rules"`
	Agents  []string `json:"agents"`
	Servers []string `json:"servers"`
}

// Suggestions gives only names, which every role may see.
func (d *Desk) Suggestions(ctx context.Context, who auth.Token, tenant string) (Suggestions, error) {
	scope, err := visible(who, tenant)
	if err != nil {
		return Suggestions{}, err
	}
	return ask(ctx, d, func(ctx context.Context) (s Suggestions, _ error) {
		query := fmt.Sprintf(`SELECT arraySort(topKArray(%d)(rules)), arraySort(topKIf(%[1]d)(agent, agent != '')), arraySort(topKIf(%[1]d)(server, server != ''))
			FROM incidents %s`, maxSuggestions, scope)
		err := d.db.QueryRow(ctx, query, scope.args...).Scan(&s.Rules, &s.Agents, &s.Servers)
		return s, err
	})
}
