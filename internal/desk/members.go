package desk

import (
	"context"
	"net/url"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
)

// Who is a session with the names that its events gave.
type Who struct {
	Session string `json:"session" ch:"session"`
	Agent   string `json:"agent,omitzero" ch:"its_agent"`
	User    string `json:"user,omitzero" ch:"its_user"`
	Host    string `json:"host,omitzero" ch:"its_host"`
	// Verified says that a token vouches for User and Host.
	Verified bool `json:"verified,omitzero" ch:"is_verified"`
}

// whoColumns gives Who for rows grouped by session. An emitter chooses the names, and so their length.
const whoColumns = `session, toValidUTF8(left(sender.2, 2000)) AS its_agent, toValidUTF8(left(sender.3, 2000)) AS its_user,
	toValidUTF8(left((max((verified, agent, user, host)) AS sender).4, 2000)) AS its_host, toBool(sender.1) AS is_verified`

// Member is one session of an incident.
type Member struct {
	Who
	// Time is when the session's first alert in the incident was received.
	Time time.Time `json:"time" ch:"first"`
	// Acted says that a call of the session got a critical alert, in this incident or for what this incident is about.
	Acted bool `json:"acted" ch:"has_acted"`
	// Held says that suppressions held all its alerts in the incident.
	Held bool `json:"held,omitzero" ch:"is_held"`
	// EventID is the call by which it acted, or else the event of its first alert.
	EventID string `json:"event_id,omitzero" ch:"event"`
}

// Members is part of an incident's sessions: those that acted, then the others, each oldest first.
type Members struct {
	Members []Member `json:"members"`
	Total   uint64   `json:"total"`
	Acted   uint64   `json:"acted"`
	Paging
}

// The parts of the union are: the incident's entries, of which 2 marks one that is not held; their alerts; the criticals of sessions that
// acted on a flagged definition or answer, which are in those sessions' own incidents; the sessions that only a chain names; and the names
// of those. The tables may hold a row twice, which changes no minimum or maximum.
const membersQuery = `
WITH joined AS (SELECT session, alert, received, suppression FROM incident_alert_log WHERE tenant = $1 AND incident = $2),
alerted AS (SELECT * FROM alert_log WHERE tenant = $1 AND (session, id) IN (SELECT session, alert FROM joined)),
named AS (
	SELECT DISTINCT link.session AS session, link.event_id AS event_id, received FROM alerted
	ARRAY JOIN JSONExtract(evidence, 'chain', 'Array(Tuple(session String, event_id String))') AS link
	WHERE position(evidence, '"session":') > 0 AND link.session != ''),
call_id != '' OR position(evidence, '"role":"sink"') > 0 AS at_call
SELECT ` + whoColumns + `, min(received) AS first, toBool(max(acted)) AS has_acted, toBool(max(held) = 1) AS is_held,
	argMin(event_id, (event_id = '', NOT acted, received)) AS event, count() OVER () AS total, sum(toUInt64(has_acted)) OVER () AS actors
FROM (
	SELECT session, '' AS agent, '' AS user, '' AS host, false AS verified, received, '' AS event_id, 0 AS acted, if(suppression = '', 2, 1) AS held FROM joined
	UNION ALL
	SELECT session, agent, user, host, verified, received, event_id, severity = 'critical' AND at_call, 0 FROM alerted
	UNION ALL
	SELECT session, agent, user, host, verified, received, event_id, 1, 0 FROM alert_log
	ARRAY JOIN JSONExtract(evidence, 'chain', 'Array(Tuple(role String, event_id String, tool String))') AS link
	WHERE tenant = $1 AND severity = 'critical' AND session IN (SELECT session FROM joined) AND NOT shadow AND at_call
		AND link.role = 'source' AND (session, link.event_id, link.tool) IN (SELECT session, event_id, toString(tool) FROM alerted)
	UNION ALL
	SELECT session, '', '', '', false, received, event_id, 0, 0 FROM named
	UNION ALL
	SELECT session, agent, user, host, verified, received, event_id, 0, 0 FROM finding_log
	WHERE tenant = $1 AND session IN (SELECT session FROM named) AND (session, event_id) IN (SELECT session, event_id FROM named)
)
WHERE session != '' AND NOT startsWith(session, '` + gaps.SessionPrefix + `')
GROUP BY session ORDER BY has_acted DESC, first, session`

// Members lists the sessions of an incident, which itself holds only its first ones. The filter may have after and limit.
func (d *Desk) Members(ctx context.Context, who auth.Token, id string, filter url.Values) (*Members, error) {
	paging, err := newPaging(filter, func(name, _ string) error { return invalid("%.40q is not one of after and limit", name) })
	if err != nil {
		return nil, err
	}
	of, err := d.findIncident(ctx, who, id)
	if err != nil {
		return nil, err
	}
	return ask(ctx, d, func(ctx context.Context) (*Members, error) {
		type row struct {
			Member
			Total  uint64 `ch:"total"`
			Actors uint64 `ch:"actors"`
		}
		rows, all, err := selectPage[row](ctx, d, paging, membersQuery, of.Tenant, of.ID)
		page := &Members{Members: []Member{}, Total: all.Total, Acted: all.Actors, Paging: paging}
		for _, row := range rows {
			page.Members = append(page.Members, row.Member)
		}
		page.setNext(page.Total)
		return page, err
	})
}
