package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// matchesShown is how many of a session's matches are listed for each term, and incidentsShown how many of its incidents.
	matchesShown   = 5
	incidentsShown = 10
	// targetField marks a match by a key, until it is known whose key that was.
	targetField = "target"
)

// FoundSession is a session that a search found. The API's OpenAPI file describes it.
type FoundSession struct {
	Tenant  string    `json:"tenant"`
	Session string    `json:"session"`
	Agent   string    `json:"agent,omitzero"`
	User    string    `json:"user,omitzero"`
	Host    string    `json:"host,omitzero"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	Calls   uint64    `json:"calls"`
	// Matches are the earliest of MatchCount.
	Matches    []Match `json:"matches"`
	MatchCount uint64  `json:"match_count"`
	// Alert is the gravest of AlertCount, which leaves out rules on trial.
	Alert         *FoundAlert     `json:"alert,omitzero"`
	AlertCount    uint64          `json:"alert_count"`
	Incidents     []FoundIncident `json:"incidents"`
	IncidentCount uint64          `json:"incident_count"`

	place Cursor
}

// Match is an event that matched. Without an EventID, it is the session as a whole.
type Match struct {
	EventID string    `json:"event_id,omitzero" ch:"event"`
	Time    time.Time `json:"time" ch:"first_time"`
	Kind    string    `json:"kind,omitzero" ch:"its_kind"`
	Server  string    `json:"server,omitzero" ch:"its_server"`
	Tool    string    `json:"tool,omitzero" ch:"its_tool"`
	Effect  string    `json:"effect,omitzero" ch:"its_effect"`
	// Field says where Value was found, and Excerpt is the content around it.
	Field   string `json:"field,omitzero" ch:"its_field"`
	Value   string `json:"value,omitzero" ch:"its_value"`
	Excerpt string `json:"excerpt,omitzero" ch:"its_excerpt"`
	// Link is the event's row in the console.
	Link string `json:"link,omitzero"`
}

// FoundAlert names an alert, without its content.
type FoundAlert struct {
	ID       string           `json:"id"`
	EventID  string           `json:"event_id"`
	Rule     string           `json:"rule"`
	Severity schemas.Severity `json:"severity"`
	Title    string           `json:"title"`
}

// FoundIncident names an incident, without its content.
type FoundIncident struct {
	ID       string           `json:"id"`
	Severity schemas.Severity `json:"severity"`
	State    string           `json:"state"`
	Title    string           `json:"title"`
}

// sessionSet finds the sessions that rows belong to.
type sessionSet struct {
	byKey map[sessionKey]*FoundSession
	// condition also lets in a namesake of another tenant.
	condition string
}

func (r *searcher) setOf(sessions []*FoundSession) sessionSet {
	set, names := sessionSet{byKey: map[sessionKey]*FoundSession{}}, make([]string, len(sessions))
	for i, s := range sessions {
		set.byKey[sessionKey{s.Tenant, s.Session}], names[i] = s, s.Session
	}
	set.condition = r.tenantTerm() + " AND session IN (" + literals(names) + ")"
	return set
}

// ofSessionRow starts each row that is about a session.
type ofSessionRow struct {
	Tenant  string `ch:"owner"`
	Session string `ch:"session"`
}

func (r ofSessionRow) key() sessionKey { return sessionKey{r.Tenant, r.Session} }

// eachRow runs a query, and gives take the rows of the set's sessions.
func eachRow[Row interface{ key() sessionKey }](ctx context.Context, db *DB, set sessionSet, query string, take func(*FoundSession, *Row)) error {
	var rows []Row
	err := db.Select(ctx, &rows, query)
	for i := range rows {
		if s := set.byKey[rows[i].key()]; s != nil {
			take(s, &rows[i])
		}
	}
	return err
}

type matchRow struct {
	ofSessionRow
	Match
	Agent  string `ch:"its_agent"`
	User   string `ch:"its_user"`
	Host   string `ch:"its_host"`
	Total  uint64 `ch:"total"`
	Latest int64  `ch:"latest"`
	// These are set where the index of targets matched.
	Destinations []string `ch:"its_destinations"`
	Paths        []string `ch:"its_paths"`
}

// An event that several sources find is described by the first.
const matchesQuery = `SELECT * EXCEPT last, count() OVER one AS total, toUnixTimestamp64Nano(max(last) OVER one) AS latest FROM (
	SELECT toString(tenant) AS owner, session, found_event AS event, min(time) AS first_time, max(received) AS last,
		toString(max(agent)) AS its_agent, toString(max(user)) AS its_user, toString(max(host)) AS its_host,
		if(event = '', '', max(found_kind)) AS its_kind, if(event = '', '', toString(max(server))) AS its_server, if(event = '', '', toString(max(tool))) AS its_tool,
		argMin(found_field, rank) AS its_field, argMin(found_value, rank) AS its_value, argMin(found_excerpt, rank) AS its_excerpt,
		max(found_effect) AS its_effect, max(found_destinations) AS its_destinations, max(found_paths) AS its_paths
	FROM (%s) GROUP BY tenant, session, event)
WINDOW one AS (PARTITION BY owner, session) ORDER BY first_time, event LIMIT %d BY owner, session`

func matchColumns(rank int, from source) string {
	text := func(expression string) string { return "CAST(" + cmp.Or(expression, "''") + " AS String)" }
	effect, destinations, paths := "", "emptyArrayString()", "emptyArrayString()"
	if from.table == "target_log" {
		effect, destinations, paths = "effect", "destinations", "paths"
	}
	return fmt.Sprintf(`tenant, session, time, received, agent, user, host, server, tool, %d AS rank, %s AS found_event, %s AS found_kind,
		%s AS found_field, %s AS found_value, %s AS found_excerpt, %s AS found_effect, %s AS found_destinations, %s AS found_paths`,
		rank, text(from.event), text(from.kind), text(from.field), text(from.value), text(from.excerpt), text(effect), destinations, paths)
}

// confirm reads the candidates' matches, and keeps those that match each term and were on no earlier page.
func (r *searcher) confirm(ctx context.Context, candidates []*FoundSession) ([]*FoundSession, error) {
	for term, sources := range r.sources {
		if len(candidates) == 0 {
			break
		}
		in := span{r.Since, r.Until}
		if term == 0 {
			in.until = min(in.until, r.at.Until)
		}
		set, kept := r.setOf(candidates), map[*FoundSession]bool{}
		matches := r.union(sources, in, set.condition, matchColumns, "")
		if matches == "" {
			return nil, nil
		}
		if err := eachRow(ctx, r.DB, set, fmt.Sprintf(matchesQuery, matches, matchesShown), func(s *FoundSession, row *matchRow) {
			if term == 0 && r.After.Until > 0 && (Cursor{Latest: row.Latest, Hash: s.place.Hash}).compare(r.After) >= 0 {
				return
			}
			if !kept[s] {
				kept[s], s.MatchCount = true, s.MatchCount+row.Total
				// These stand until describe finds better, which it does not for events that still wait for a worker.
				s.Agent, s.User, s.Host, s.First, s.Last = row.Agent, row.User, row.Host, row.Time, row.Time
			}
			if row.Excerpt = strings.ToValidUTF8(row.Excerpt, ""); row.Field == targetField {
				row.Field, row.Value = matchingTarget(r.Terms[term].Targets, row.Destinations, row.Paths)
			}
			s.Matches = append(s.Matches, row.Match)
		}); err != nil {
			return nil, err
		}
		candidates = slices.DeleteFunc(candidates, func(s *FoundSession) bool { return !kept[s] })
	}
	return candidates, nil
}

// describe adds what the sessions did besides matching. Each step sets fields of its own.
func (r *searcher) describe(ctx context.Context, sessions []*FoundSession) error {
	if len(sessions) == 0 {
		return nil
	}
	set := r.setOf(sessions)
	group, ctx := errgroup.WithContext(ctx)
	for _, step := range []func(context.Context, sessionSet) error{r.addExtent, r.addEffects, r.addAlerts, r.addIncidents} {
		group.Go(func() error { return step(ctx, set) })
	}
	return group.Wait()
}

func (r *searcher) addExtent(ctx context.Context, set sessionSet) error {
	type row struct {
		ofSessionRow
		Agent string    `ch:"its_agent"`
		User  string    `ch:"its_user"`
		Host  string    `ch:"its_host"`
		First time.Time `ch:"first"`
		Last  time.Time `ch:"last"`
		Calls uint64    `ch:"calls"`
	}
	return eachRow(ctx, r.DB, set, `SELECT toString(tenant) AS owner, session, toString(max(agent)) AS its_agent, toString(max(user)) AS its_user,
		toString(max(host)) AS its_host, min(time) AS first, max(time) AS last, uniqExactIf(event_id, kind = 'call') AS calls
		FROM finding_log PREWHERE `+set.condition+` GROUP BY tenant, session`, func(s *FoundSession, row *row) {
		s.Agent, s.User, s.Host = cmp.Or(s.Agent, row.Agent), cmp.Or(s.User, row.User), cmp.Or(s.Host, row.Host)
		s.First, s.Last, s.Calls = row.First, row.Last, row.Calls
	})
}

// addEffects is for the calls that matched by something else than a target.
func (r *searcher) addEffects(ctx context.Context, set sessionSet) error {
	type row struct {
		ofSessionRow
		EventID string `ch:"event_id"`
		Effect  string `ch:"its_effect"`
	}
	var events []string
	for _, s := range set.byKey {
		for _, m := range s.Matches {
			if m.EventID != "" && m.Effect == "" && (m.Kind == "" || m.Kind == string(schemas.KindCall)) {
				events = append(events, "("+literal(s.Session)+", "+literal(m.EventID)+")")
			}
		}
	}
	if len(events) == 0 {
		return nil
	}
	query := fmt.Sprintf(`SELECT toString(tenant) AS owner, session, event_id, toString(effect) AS its_effect
		FROM target_log PREWHERE %s WHERE (session, event_id) IN (%s) AND kind = 'call'`, set.condition, strings.Join(events, ", "))
	return eachRow(ctx, r.DB, set, query, func(s *FoundSession, row *row) {
		for i := range s.Matches {
			if m := &s.Matches[i]; m.EventID == row.EventID {
				m.Kind, m.Effect = string(schemas.KindCall), row.Effect
			}
		}
	})
}

func (r *searcher) addAlerts(ctx context.Context, set sessionSet) error {
	type row struct {
		ofSessionRow
		Gravest []string `ch:"gravest"`
		Count   uint64   `ch:"total"`
	}
	return eachRow(ctx, r.DB, set, `SELECT toString(tenant) AS owner, session, uniqExact(id) AS total,
		argMin([id, event_id, toString(rule), toString(severity), title], (`+byGravity+`, time, id)) AS gravest
		FROM alert_log PREWHERE `+set.condition+` WHERE NOT shadow GROUP BY tenant, session`, func(s *FoundSession, row *row) {
		a := row.Gravest
		s.Alert, s.AlertCount = &FoundAlert{a[0], a[1], a[2], schemas.Severity(a[3]), a[4]}, row.Count
	})
}

const byGravity = "indexOf(['critical', 'warning', 'info'], toString(severity))"

func (r *searcher) addIncidents(ctx context.Context, set sessionSet) error {
	type row struct {
		ofSessionRow
		Incident []string `ch:"named"`
		Count    uint64   `ch:"total"`
	}
	for _, s := range set.byKey {
		s.Incidents = []FoundIncident{}
	}
	// An incident lists some of its sessions, and a campaign also those that raised no alert of their own.
	query := fmt.Sprintf(`WITH members AS (
			SELECT tenant, session, incident AS id FROM incident_alert_log WHERE %[1]s UNION DISTINCT
			SELECT * FROM (SELECT tenant, arrayJoin(sessions) AS session, id FROM incident_log WHERE %[2]s AND session_count > 1) WHERE %[1]s)
		SELECT toString(tenant) AS owner, session, [id, toString(severity), toString(state), title] AS named, count() OVER (PARTITION BY tenant, session) AS total
		FROM (SELECT tenant, id, severity, state, title, received FROM incidents WHERE (tenant, id) IN (SELECT tenant, id FROM members)) AS i
		JOIN members USING (tenant, id) ORDER BY %[3]s, received DESC LIMIT %[4]d BY tenant, session`, set.condition, r.tenantTerm(), byGravity, incidentsShown)
	return eachRow(ctx, r.DB, set, query, func(s *FoundSession, row *row) {
		i := row.Incident
		s.Incidents, s.IncidentCount = append(s.Incidents, FoundIncident{i[0], schemas.Severity(i[1]), i[2], i[3]}), row.Count
	})
}
