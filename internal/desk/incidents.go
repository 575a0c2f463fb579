package desk

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	defaultLimit = 50
	// MaxLimit is the most incidents on one page.
	MaxLimit = 500
	// active is the condition for an incident that still waits for a verdict.
	active = "state IN ('open', 'acknowledged')"
)

// Page is part of a list of incidents, newest first. Each holds only its leading alert.
type Page struct {
	Incidents []incident.Incident `json:"incidents"`
	// Next, when set, is the parameter `after` that gives the next page.
	Next string `json:"next,omitzero"`
}

// Incidents lists incidents. The API's OpenAPI file describes the filter.
func (d *Desk) Incidents(ctx context.Context, who auth.Token, filter url.Values) (Page, error) {
	where, err := visible(who, filter.Get("tenant"))
	if err != nil {
		return Page{}, err
	}
	if hidesInfo(filter) {
		where.and("severity != 'info'")
	}
	limit, err := narrowAll(filter, func(name, value string) error { return where.narrow(who, name, value) })
	if err != nil {
		return Page{}, err
	}
	page, err := ask(ctx, d, func(ctx context.Context) (Page, error) { return d.page(ctx, where, limit) })
	if err == nil {
		page.Incidents, err = d.listed(ctx, who, filter, page.Incidents)
	}
	return page, err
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

// narrowAll passes each filter but the tenant and the limit to narrow, and returns the limit.
func narrowAll(filter url.Values, narrow func(name, value string) error) (limit int, err error) {
	limit = defaultLimit
	for name := range filter {
		switch value := filter.Get(name); {
		case value == "" || name == "tenant":
		case name == "limit":
			if limit, err = strconv.Atoi(value); err != nil || limit < 1 || limit > MaxLimit {
				return 0, invalid("limit must be from 1 to %d", MaxLimit)
			}
		default:
			if err := narrow(name, value); err != nil {
				return 0, err
			}
		}
	}
	return limit, nil
}

// hidesInfo keeps the review queue from burying what was delivered.
func hidesInfo(filter url.Values) bool {
	return filter.Get("state") == "active" && filter.Get("review") == "" && filter.Get("severity") == ""
}

func (d *Desk) page(ctx context.Context, where condition, limit int) (Page, error) {
	page := Page{Incidents: []incident.Incident{}}
	// The order is by opening, which never changes, so paging neither skips nor repeats.
	for found, err := range d.db.Incidents(ctx, fmt.Sprintf("%s ORDER BY received DESC, id DESC LIMIT %d", where, limit+1), where.args...) {
		if err != nil {
			return Page{}, err
		}
		if len(page.Incidents) == limit {
			page.Next = page.Incidents[limit-1].ID
			break
		}
		found.Alerts = found.Alerts[:min(1, len(found.Alerts))]
		page.Incidents = append(page.Incidents, found)
	}
	return page, nil
}

func (w *condition) narrow(who auth.Token, name, value string) error {
	switch name {
	case "state":
		return w.inState(value)
	case "severity":
		if schemas.Severity(value).Rank() == 0 {
			return invalid("severity is %.40q; use info, warning or critical", value)
		}
		w.and("severity = ?", value)
	case "rule":
		w.and("has(rules, ?)", value)
	case "agent":
		w.and("agent = ?", value)
	case "server":
		w.and("server = ?", value)
	case "session":
		w.and("id IN (SELECT incident FROM incident_alert_log WHERE session = ?) OR has(sessions, ?)", value, value)
	case "search":
		w.and("positionCaseInsensitiveUTF8(concatWithSeparator('\n', "+searched(who)+"), ?) > 0", value)
	case "review", "campaign":
		wanted, err := strconv.ParseBool(value)
		if err != nil {
			return invalid("%s must be true or false", name)
		}
		w.and(map[string]string{"review": "review = ?", "campaign": "(`group` != '') = ?"}[name], wanted)
	case "since":
		span, err := incident.ParseSpan(value)
		if err != nil {
			return err
		}
		w.and("toUnixTimestamp64Milli(updated) >= ?", time.Now().Add(-span).UnixMilli())
	case "after":
		if !incident.ValidID(value) {
			return invalid("after must be the `next` of an earlier page")
		}
		w.and("(received, id) < ((SELECT max(received) FROM incident_log WHERE id = ?), ?)", value, value)
	default:
		return invalid("%.40q is not a filter", name)
	}
	return nil
}

// States lists the values of the filter `state`.
func States() []string {
	return []string{"active", "open", "acknowledged", "true_positive", "false_positive", "suppressed", "all"}
}

func (w *condition) inState(state string) error {
	switch {
	case !slices.Contains(States(), state):
		return invalid("state is %.40q; use one of %s", state, strings.Join(States(), ", "))
	case state == "active":
		w.and(active)
	case state != "all":
		w.and("state = ?", state)
	}
	return nil
}
