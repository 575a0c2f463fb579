package clickhouse

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// The statements of an erasure name people and sessions by hash, since ClickHouse keeps their text in its logs and lists.

func hashOf(expression string) string {
	return "reinterpretAsUInt64(SHA256(toString(" + expression + ")))"
}

// among is the condition that a number is in a list.
func among(expression string, numbers []uint64) string {
	if len(numbers) == 0 {
		return "false"
	}
	list := make([]string, len(numbers))
	for i, n := range numbers {
		list[i] = strconv.FormatUint(n, 10)
	}
	return expression + " IN (" + strings.Join(list, ", ") + ")"
}

// literal escapes every byte, so that neither ClickHouse nor the driver finds syntax in a text.
func literal(text string) string {
	quoted := []byte{'\''}
	for i := range len(text) {
		quoted = hex.AppendEncode(append(quoted, `\x`...), []byte{text[i]})
	}
	return string(quoted) + "'"
}

func ofTenant(tenant string) string { return "tenant = " + literal(tenant) }

func upTo(column string, t time.Time) string {
	return fmt.Sprintf("%s <= fromUnixTimestamp64Nano(toInt64(%d))", column, t.UnixNano())
}

// covered is erasure.Scope.Covers for a table with the columns of event_log.
func covered(e erasure.Erasure) string { return coveredIn(e, []string{"time", "user"}) }

func coveredIn(e erasure.Erasure, columns []string) string {
	when, who := upTo("received", e.Before), among(hashOf("session"), e.Sessions)
	if slices.Contains(columns, "time") {
		when += " OR " + upTo("time", e.Before)
	}
	if slices.Contains(columns, "user") && e.User != 0 {
		who += " OR " + among(hashOf("user"), []uint64{e.User})
	}
	return fmt.Sprintf("%s AND (%s) AND (%s)", ofTenant(e.Tenant), when, who)
}

// mentions is the condition that a column's JSON, or a list of sessions, names an erased person or session.
func mentions(e erasure.Erasure, column, sessions string) string {
	const field = `'"(?:session|user)":("(?:[^"\\\\]|\\\\.)*")'`
	return fmt.Sprintf("%s AND arrayExists(name -> %s, arrayConcat(%s, arrayMap(quoted -> JSONExtractString(quoted), extractAll(%s, %s))))",
		ofTenant(e.Tenant), among(hashOf("name"), slices.Concat(e.Sessions, e.Shared, []uint64{e.User})), sessions, column, field)
}

// withLongLists lets queries name a million sessions.
func withLongLists(ctx context.Context) context.Context {
	return client.Context(ctx, client.WithSettings(client.Settings{"max_query_size": 128 << 20}))
}

// Plan is what a request comes to.
type Plan struct {
	erasure.Erasure
	// Names are those of its sessions, shared or not.
	Names  []string
	Counts erasure.Counts
}

// sender is one way in which a session's events say whose they are.
type sender struct {
	Session string `ch:"session"`
	Parent  string `ch:"parent"`
	Host    string `ch:"machine"`
	User    string `ch:"person"`
}

// Alerts outlast their events, and so know of older sessions. A session that was diverted from another counts as its child.
const sendersQuery = `
WITH senders AS (
    SELECT DISTINCT session, arrayJoin([parent_session, attrs['` + schemas.AttrClaimedSession + `']]) AS parent,
        toString(host) AS machine, toString(user) AS person FROM event_log WHERE %[1]s
    UNION ALL SELECT DISTINCT session, '', toString(host), toString(user) FROM finding_log WHERE %[1]s
    UNION ALL SELECT DISTINCT session, '', toString(host), toString(user) FROM alert_log WHERE %[1]s)
SELECT DISTINCT * FROM senders WHERE session IN (SELECT session FROM senders WHERE parent != '' OR %[2]s)`

// PlanErasure finds what a request covers up to a time, and changes nothing.
func (db *DB) PlanErasure(ctx context.Context, request erasure.Request, before time.Time) (*Plan, error) {
	ctx = withLongLists(ctx)
	column := map[bool]string{true: "person", false: "session"}[request.User != ""]
	var senders []sender
	if err := db.Select(ctx, &senders, fmt.Sprintf(sendersQuery,
		fmt.Sprintf("%s AND (%s OR %s)", ofTenant(request.Tenant), upTo("received", before), upTo("time", before)),
		among(hashOf(column), []uint64{erasure.Hash(cmp.Or(request.User, request.Session))}))); err != nil {
		return nil, fmt.Errorf("find the sessions to erase: %w", err)
	}
	plan := planFor(request, senders)
	plan.Before = before
	if err := db.count(ctx, plan); err != nil {
		return nil, fmt.Errorf("count what is to be erased: %w", err)
	}
	return plan, nil
}

// planFor takes the sessions that are asked for, and those of their subagents. A session that names somebody else is never
// taken whole for a person's sake, nor for its parent's.
func planFor(request erasure.Request, senders []sender) *Plan {
	plan := &Plan{Erasure: erasure.Erasure{Tenant: request.Tenant}}
	bySession, children := map[string][]sender{}, map[string][]string{}
	owners, queue := map[string]bool{"": true, request.User: true}, []string{request.Session}
	if request.User != "" {
		plan.User, queue = erasure.Hash(request.User), nil
	}
	for _, s := range senders {
		bySession[s.Session], children[s.Parent] = append(bySession[s.Session], s), append(children[s.Parent], s.Session)
		if s.Session == request.Session {
			owners[s.User] = true
		} else if request.User != "" && s.User == request.User {
			queue = append(queue, s.Session)
		}
	}
	clients := map[uint32]bool{}
	for met := map[string]bool{"": true}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if met[name] {
			continue
		}
		met[name] = true
		own := bySession[name]
		if !slices.ContainsFunc(own, func(s sender) bool { return !owners[s.User] }) {
			plan.Sessions, queue = append(plan.Sessions, erasure.Hash(name)), append(queue, children[name]...)
			plan.Counts.Sessions += min(len(own), 1)
		} else if own = slices.DeleteFunc(own, func(s sender) bool { return s.User == "" || s.User != request.User }); len(own) > 0 {
			plan.Shared = append(plan.Shared, erasure.Hash(name))
			plan.Counts.SharedSessions++
		} else {
			continue
		}
		plan.Names = append(plan.Names, name)
		for _, s := range own {
			clients[erasure.Client(s.Host, s.User, s.Session)] = true
		}
	}
	plan.Clients = slices.Sorted(maps.Keys(clients))
	return plan
}

func (db *DB) count(ctx context.Context, plan *Plan) error {
	var events, alerts uint64
	const query = "SELECT uniqExact(cityHash64(session, id)) FROM %s WHERE %s"
	if err := db.QueryRow(ctx, fmt.Sprintf(query, "event_log", covered(plan.Erasure))).Scan(&events); err != nil {
		return err
	}
	if err := db.QueryRow(ctx, fmt.Sprintf(query, "alert_log", covered(plan.Erasure))).Scan(&alerts); err != nil {
		return err
	}
	c := &plan.Counts
	c.Events, c.Alerts = int(events), int(alerts)
	if err := db.eachQuoting(ctx, "alerts", plan.Erasure, func(Logged[schemas.Alert], uint64) error {
		c.EditedAlerts++
		return nil
	}); err != nil {
		return err
	}
	return db.eachInvolved(ctx, "incidents", plan.Erasure, func(i *incident.Incident, _ uint64) error {
		if i.Gone() {
			c.Incidents++
		} else {
			c.EditedIncidents++
		}
		return nil
	})
}

// storedAlert reads an alert as it can be written again, with a hash of the row's evidence.
type storedAlert struct{ alertRow }

type hashed[T any] struct {
	value T
	hash  uint64
}

func (r *storedAlert) get() (hashed[Logged[schemas.Alert]], error) {
	alert, err := r.alertRow.get()
	return hashed[Logged[schemas.Alert]]{Logged[schemas.Alert]{Record: alert, Offset: r.offset}, erasure.Hash(r.evidence)}, err
}

// eachQuoting gives take each alert that stays and quotes erased sessions, without those quotes, and a hash of its old evidence.
func (db *DB) eachQuoting(ctx context.Context, from string, e erasure.Erasure, take func(Logged[schemas.Alert], uint64) error) error {
	erased := erasure.NewSet(e)
	for row, err := range read(ctx, db, from, &storedAlert{}, "WHERE "+mentions(e, "evidence", "emptyArrayString()"), nil) {
		if alert := &row.value.Record; err == nil && !erased.Alert(alert) && erased.Unquote(alert) {
			err = take(row.value, row.hash)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type storedIncident struct{ documentRow }

func (r *storedIncident) get() (hashed[incident.Incident], error) {
	found, err := r.documentRow.get()
	return hashed[incident.Incident]{found, erasure.Hash(r.document)}, err
}

// eachInvolved gives take each incident that holds something erased, without that, and a hash of its old document.
func (db *DB) eachInvolved(ctx context.Context, from string, e erasure.Erasure, take func(*incident.Incident, uint64) error) error {
	erased := erasure.NewSet(e)
	for row, err := range read(ctx, db, from, &storedIncident{}, "WHERE "+mentions(e, "document", "sessions"), nil) {
		if err == nil && row.value.Erase(erased) {
			err = take(&row.value, row.hash)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
