package clickhouse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// listOf joins the sorted values of an expression.
func listOf(t testing.TB, db *clickhouse.DB, expression, from string) (list string) {
	t.Helper()
	must(t, db.QueryRow(t.Context(), fmt.Sprintf("SELECT arrayStringConcat(arraySort(groupArray(toString(%s))), ' ') FROM %s", expression, from)).Scan(&list))
	return list
}

// storeAll stores events, each with a finding and an alert of the same id.
func storeAll(t testing.TB, db *clickhouse.DB, events ...schemas.Event) {
	var findings []schemas.Finding
	for _, e := range events {
		findings = append(findings, schemas.Finding{
			Tenant: e.Tenant, Session: e.Session, EventID: e.ID, User: e.User, Time: e.Time, Received: e.Received,
			Alerts: []schemas.Alert{{Tenant: e.Tenant, Session: e.Session, ID: e.ID, User: e.User, Time: e.Time}},
		})
	}
	must(t, db.InsertEvents(t.Context(), logged(0, events...)))
	must(t, db.InsertFindings(t.Context(), logged(0, findings...)))
	must(t, db.Summarize(t.Context()))
}

func TestAnErasureTakesWhatIsThePersonsAndNoMore(t *testing.T) {
	const alice, odd = `al'ice\?`, `s"\é?`
	db, ctx, now := clickhousetest.New(t), t.Context(), time.Now()
	event := func(id, session, user, parent string) schemas.Event {
		return schemas.Event{Tenant: "a", ID: id, Session: session, User: user, ParentSession: parent, Time: now, Received: now}
	}
	events := []schemas.Event{
		event("named", odd, alice, ""), event("unnamed", odd, "", ""),
		event("child", "c", "", odd), event("grandchild", "g", "", "c"), event("loop", "c", "", "g"),
		event("bobs-child", "b", "bob", odd), event("his-child", "bc", "", "b"),
		event("hers-in-shared", "shared", alice, ""), event("bobs-in-shared", "shared", "bob", ""), event("nobodys-in-shared", "shared", "", ""),
		event("other-tenant", odd, alice, ""), event("later", odd, alice, ""), event("spooled", odd, "", ""), event("diverted", "d", "", ""),
	}
	events[10].Tenant, events[13].Attrs = "b", map[string]string{schemas.AttrClaimedSession: odd}
	events[11].Time, events[11].Received, events[12].Received = now.Add(time.Minute), now.Add(time.Minute), now.Add(time.Minute)
	// More than one statement takes.
	for i := range 12_000 {
		events = append(events, event("many", fmt.Sprint("session-", i), alice, ""))
	}
	storeAll(t, db, events...)
	quoting := schemas.Alert{Tenant: "a", Session: "b", ID: "quoting", Time: now, Evidence: schemas.Evidence{
		Text: "his", Chain: []schemas.Link{{Session: odd, Summary: "hers"}, {Summary: "his call"}},
	}}
	must(t, db.InsertFindings(ctx, logged(0, schemas.Finding{Repeat: true, Received: now, Alerts: []schemas.Alert{quoting}})))

	plan, err := db.PlanErasure(ctx, erasure.Request{Tenant: "a", User: alice}, now)
	must(t, err)
	if want := (erasure.Counts{Sessions: 12_004, SharedSessions: 1, Events: 12_008, Alerts: 12_008, EditedAlerts: 1}); plan.Counts != want {
		t.Errorf("got %+v, want %+v", plan.Counts, want)
	}
	// An attempt fails halfway, and the next does the rest.
	must(t, db.Exec(ctx, "RENAME TABLE hourly_activity_log TO away"))
	if db.Erase(ctx, plan.Erasure) == nil {
		t.Error("the erasure should have failed")
	}
	must(t, db.Exec(ctx, "RENAME TABLE away TO hourly_activity_log"))
	must(t, db.Erase(ctx, plan.Erasure))
	const left = "bobs-child bobs-in-shared his-child later nobodys-in-shared other-tenant"
	for _, c := range [][3]string{
		{"id", "event_log", left}, {"event_id", "finding_log", left}, {"id", "alert_log", left + " quoting"},
		{"evidence", "alert_log WHERE id = 'quoting'", `{"reason":"","chain":[{"role":"","summary":"[erased]"},{"role":"","summary":"his call"}],"text":"his"}`},
		{"n", "(SELECT sum(events) AS n FROM hourly_activity UNION ALL SELECT sum(events) FROM hourly_sessions)", "6 6"},
	} {
		if got := listOf(t, db, c[0], c[1]); got != c[2] {
			t.Errorf("%s has %s, want %s", c[1], got, c[2])
		}
	}

	plan, err = db.PlanErasure(ctx, erasure.Request{Tenant: "a", Session: "b"}, now)
	must(t, err)
	must(t, db.Erase(ctx, plan.Erasure))
	if got := listOf(t, db, "id", "event_log"); got != "bobs-in-shared later nobodys-in-shared other-tenant" {
		t.Errorf("after a session's erasure, these are left: %s", got)
	}
}

func TestEachTenantHasItsRetention(t *testing.T) {
	c := clickhousetest.Config(t)
	var events []schemas.Event
	for _, tenant := range []string{"brief", "usual", "long", "ever"} {
		for _, age := range []int{0, 10, 40, 400} {
			events = append(events, schemas.Event{Tenant: tenant, ID: fmt.Sprint(tenant, age), Received: time.Now().AddDate(0, 0, -age)})
		}
	}
	storeAll(t, clickhousetest.Open(t, c), events...)
	c.EventDays, c.AlertDays = 31, 366
	c.Tenants = map[string]clickhouse.TenantRetention{
		"brief": {EventDays: new(7), AlertDays: new(20)}, "long": {EventDays: new(90)}, "ever": {EventDays: new(0), AlertDays: new(0)},
	}
	db := clickhousetest.Open(t, c)
	const kept = "brief0 ever0 ever10 ever40 ever400 long0 long10 long40 usual0 usual10"
	for from, want := range map[string]string{
		"events": kept, "(SELECT event_id AS id FROM findings)": kept,
		"alerts": "brief0 brief10 ever0 ever10 ever40 ever400 long0 long10 long40 usual0 usual10 usual40",
	} {
		bustest.Eventually(t, from+" to be "+want, func() bool { return listOf(t, db, "id", from) == want })
	}
	schema, changes := schemaOf(t, db), count(t, db, "system.mutations WHERE database = currentDatabase()")
	if clickhousetest.Open(t, c); count(t, db, "system.mutations WHERE database = currentDatabase()") != changes {
		t.Error("the same config changed the tables again")
	}
	if strings.Contains(schema, "ttl_only_drop_parts = 1") {
		t.Error("a tenant's rows would wait for the others of their part")
	}

	// A process without the settings takes nobody's longer retention away.
	c.Tenants = nil
	var log strings.Builder
	clickhousetest.Open(t, c).MigrateWhenThere(t.Context(), zerolog.New(&log))
	if schema := schemaOf(t, db); !strings.Contains(schema, "toIntervalDay(90) WHERE tenant = 'long'") || !strings.Contains(schema, "tenant != 'ever'") ||
		strings.Contains(schema, "brief") || !strings.Contains(log.String(), "tenants.long.event_days stays at 90") {
		t.Errorf("logged %s for\n%s", &log, schema)
	}
	// Once all are alike again, whole parts are dropped.
	c.Tenants = map[string]clickhouse.TenantRetention{"long": {EventDays: new(31)}, "ever": {EventDays: new(31), AlertDays: new(366)}}
	if schema := schemaOf(t, clickhousetest.Open(t, c)); strings.Contains(schema, "ttl_only_drop_parts = 0") || strings.Contains(schema, "WHERE tenant = 'long'") {
		t.Errorf("the schema is\n%s", schema)
	}
	for _, bad := range []map[string]clickhouse.TenantRetention{{"a'b": {}}, {"a": {AlertDays: new(-1)}}} {
		if c.Tenants = bad; c.Validate() == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}
