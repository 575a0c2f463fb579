package backtest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/consumers/backtest"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestMain(m *testing.M) { clickhousetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func engine(t *testing.T, rules ...string) *detectors.Engine {
	e, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	file := "rules:\n"
	for _, rule := range rules {
		tool, severity, _ := strings.Cut(rule, " ")
		file += fmt.Sprintf("- {name: %s, severity: %s, when: event.tool == '%[1]s'}\n", tool, severity)
	}
	e, err = e.WithRules(file)
	must(t, err)
	return e
}

func TestADeadLetterIsSkippedAndNamed(t *testing.T) {
	db, e, now := clickhousetest.New(t), engine(t, "a warning", "poison critical", "b warning"), time.Now()
	var state detectors.Session
	for i, tool := range []string{"a", "poison", "b"} {
		event := schemas.Event{Tenant: "t", Session: "s", ID: "id-" + tool, Kind: schemas.KindCall, Tool: tool, Time: now, Received: now}
		must(t, db.InsertEvents(t.Context(), []clickhouse.Logged[schemas.Event]{{Record: event, Offset: uint64(i)}}))
		if tool != "poison" {
			must(t, db.InsertFindings(t.Context(), []clickhouse.Logged[schemas.Finding]{{Record: e.Observe(&state, &event), Offset: uint64(i)}}))
		}
	}
	long := schemas.Event{Tenant: "t", Session: strings.Repeat("s", 300<<10), ID: "1", Kind: schemas.KindEnd, Received: now}
	must(t, db.InsertEvents(t.Context(), []clickhouse.Logged[schemas.Event]{{Record: long}}))

	r, err := backtest.Backtest{DB: db, Engine: e, Since: now.Add(-time.Hour)}.Run(t.Context())
	must(t, err)
	var text strings.Builder
	must(t, r.WriteText(&text))
	if r.Events != 2 || r.Same != 2 || r.Changes != 0 || r.Incomplete != 1 || !strings.Contains(text.String(), "1, such as id-poison of t/s.") {
		t.Errorf("%+v\n%s", r, text.String())
	}
}

func TestOnlyWhatCanBeReplayedIsCompared(t *testing.T) {
	db, before, now := clickhousetest.New(t), engine(t, "a warning", "b warning", "c warning"), time.Now()
	var events []clickhouse.Logged[schemas.Event]
	var findings []clickhouse.Logged[schemas.Finding]
	// A session calls a, b, c and d. It is stored but for the event and the finding that are named.
	add := func(tenant, session string, age time.Duration, noEvent, noFinding string) {
		var state detectors.Session
		for i, tool := range []string{"a", "b", "c", "d"} {
			// Ids run against the order of the log.
			e := schemas.Event{Tenant: tenant, Session: session, ID: fmt.Sprint(9 - i), Kind: schemas.KindCall, Tool: tool, Time: now, Received: now.Add(-age)}
			f := before.Observe(&state, &e)
			if session == "whole" && tool == "a" {
				fleet, judged := f.Alerts[0], f.Alerts[0]
				fleet.ID, fleet.Group = "fleet", "campaign"
				judged.ID, judged.Evidence.Details = "judged", map[string]string{verdict.DetailAlert: f.Alerts[0].ID}
				f.Alerts = append(f.Alerts, fleet, judged)
			}
			if tool != noEvent {
				events = append(events, clickhouse.Logged[schemas.Event]{Record: e, Offset: uint64(i)})
			}
			if tool != noFinding {
				findings = append(findings, clickhouse.Logged[schemas.Finding]{Record: f, Offset: uint64(i)})
			}
		}
	}
	add("t", "whole", 0, "", "")
	add("t", "under way", 0, "", "d")
	add("t", "expired", 0, "a", "")
	add("t", "dead letter", 0, "", "b")
	add("t", "old", 48*time.Hour, "", "")
	const many = 1100
	for i := range many {
		add("u", fmt.Sprint(i, strings.Repeat("'\\?", 50)), 0, "", "")
	}
	must(t, db.InsertEvents(t.Context(), events))
	must(t, db.InsertFindings(t.Context(), findings))

	test := backtest.Backtest{DB: db, Engine: before, Since: now.Add(-time.Hour)}
	r, err := test.Run(t.Context())
	if must(t, err); r.Sessions != many+2 || r.Incomplete != 2 || r.Same != 3*(many+2) || r.Changes != 0 || r.NotReplayed != 2 {
		t.Errorf("with the same rules: %+v", r)
	}

	var got []string
	test.Tenant, test.Engine = "t", engine(t, "a warning", "b critical", "d info")
	test.Each = func(c backtest.Change) error {
		alert := c.Before
		if alert == nil {
			alert = c.After
		}
		got = append(got, alert.Session+": "+alert.Rule+" "+c.Change)
		return nil
	}
	r, err = test.Run(t.Context())
	must(t, err)
	if want := []string{"under way: b changes", "under way: c vanishes", "whole: b changes", "whole: c vanishes", "whole: d appears"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	var text strings.Builder
	must(t, r.WriteText(&text))
	for _, want := range []string{"b 0 0 0 2", "c 0 0 2 0", "d 0 1 0 0", "not judged 2 0 2 0 0", "b warning critical - t/whole"} {
		if !strings.Contains(strings.Join(strings.Fields(text.String()), " "), want) {
			t.Errorf("no %q in\n%s", want, text.String())
		}
	}
}
