package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestQueriesOnTheDemo(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs the demo")
	}
	db, started := startDatabase(t), time.Now().Add(-time.Second)
	l := runDemo(t, db)
	if db.reader.Exec(t.Context(), "TRUNCATE TABLE triage_log") == nil {
		t.Fatal("Grafana's user can change data")
	}

	// The first range reads the findings, and the second the summaries.
	now := time.Now()
	short, long := view{from: now.Add(-time.Hour), to: now}, view{from: now.Add(-24 * time.Hour), to: now.Add(2 * time.Hour)}
	with := func(v view, values map[string]string) view { return view{v.from, v.to, values} }
	attack := only(l.seenWith(map[string]string{"tenant": schemas.DefaultTenant}).alerts, func(a schemas.Alert) bool { return a.Severity == schemas.Critical })[0]
	views := map[string]view{
		"the demo, short":    with(short, map[string]string{"session": attack.Session}),
		"the demo, long":     with(long, map[string]string{"session": attack.Session}),
		"the other tenant":   with(long, map[string]string{"tenant": otherTenant, "session": attack.Session}),
		"hostile selections": with(short, map[string]string{"tenant": otherTenant, "session": hostile, "agent": hostile, "server": hostile, "rule": hostile}),
	}
	for _, i := range l.seenWith(nil).incidents {
		if i.Group == hostile {
			views["hostile selections"].values["campaign"] = i.ID
		}
	}
	check := func(t *testing.T) {
		filled := map[string]bool{}
		for name, v := range views {
			t.Run(name, func(t *testing.T) { checkBoards(t, db, l, v, time.Since(started), filled) })
		}
		for name, isFilled := range filled {
			if !isFilled {
				t.Errorf("%s is empty in every view, so nothing checks it", name)
			}
		}
		t.Run("alert rules", func(t *testing.T) { checkAlertsOnTheDemo(t, db, l, now) })
	}
	t.Run("first", check)
	l.replay(t, db)
	t.Run("after a replay", check)

	t.Run("a hostile tenant name selects nothing", func(t *testing.T) {
		for _, b := range savedBoards(t) {
			for name, sql := range b.queries() {
				if strings.Contains(sql, "${tenant") {
					wantNothing(t, db, name, sql, with(long, map[string]string{"tenant": hostile, "session": attack.Session}).on(b))
				}
			}
		}
	})
	t.Run("an earlier range is empty", func(t *testing.T) {
		for _, b := range savedBoards(t) {
			for name, sql := range b.queries() {
				if strings.Contains(sql, "$__") {
					wantNothing(t, db, name, sql, view{from: now.Add(-48 * time.Hour), to: started.Add(-time.Hour)}.on(b))
				}
			}
		}
	})
	t.Run("hidden characters are marked", func(t *testing.T) {
		for _, b := range only(savedBoards(t), func(b savedBoard) bool { return b.UID == "chainwatch-session" }) {
			f, err := views["hostile selections"].on(b).run(t.Context(), db.reader, b.queries()["session/Timeline"])
			must(t, err)
			if got := f.rows[0]["Content"]; got != "see �gpj.exe" {
				t.Errorf("the prompt is shown as %q", got)
			}
		}
	})
	t.Run("an unwell pipeline", func(t *testing.T) { checkPipelineAlerts(t, db, now.Add(72*time.Hour)) })
}

func wantNothing(t *testing.T, db database, name, sql string, v view) {
	t.Helper()
	f, err := v.run(t.Context(), db.reader, sql)
	if err != nil {
		t.Errorf("%s: %v", name, err)
	}
	for _, row := range f.rows {
		for column, cell := range row {
			if cell != nil && cell != 0.0 {
				t.Errorf("%s: %s is %v", name, column, cell)
				return
			}
		}
	}
}

// checkBoards runs every query, and notes in filled whether it had anything to show.
func checkBoards(t *testing.T, db database, l logs, v view, age time.Duration, filled map[string]bool) {
	// These show clocks and disks, whose exact values no test can know.
	bounded := map[string]struct {
		column string
		most   float64
	}{
		"pipeline/Since the last event": {"Seconds", age.Seconds() + 600}, "pipeline/Age of the summaries": {"Seconds", age.Seconds() + 600},
		"pipeline/Delay, 95th percentile": {"Seconds", age.Seconds()}, "pipeline/Longest delay": {"Delay", age.Seconds()},
		"pipeline/Disk for each event": {"Bytes", 10_000}, "pipeline/Storage": {"Rows", 10 * float64(len(l.events))},
	}
	for _, b := range savedBoards(t) {
		v := v.on(b)
		want, frames := l.seenWith(v.values).expected(), map[string]frame{}
		for name, list := range l.seenWith(map[string]string{"tenant": v.values["tenant"]}).choices() {
			want[b.nameOf(name)] = list
		}
		for name, sql := range b.queries() {
			f, err := v.run(t.Context(), db.reader, sql)
			frames[name] = f
			switch bound, isBounded := bounded[name]; {
			case err != nil:
				t.Errorf("%s: %v", name, err)
			case isBounded:
				filled[name] = filled[name] || len(f.rows) > 0
				for _, row := range f.rows {
					if n, ok := row[bound.column].(float64); !ok || n < 0 || n > bound.most {
						t.Errorf("%s: %s is %v, want 0 to %v", name, bound.column, row[bound.column], bound.most)
					}
				}
			case want[name] == nil:
				t.Errorf("%s has no expected values: add them to expected_test.go", name)
			default:
				// Verdicts may come within the second, and a median of 0 leaves no total.
				filled[name] = filled[name] || len(want[name].totals) > 0 || name == "incidents/Time to a verdict" && f.rows[0]["Seconds"] != nil
				if found := want[name].differences(f); len(found) > 0 {
					t.Errorf("%s: %d differences, the first: %s", name, len(found), found[0])
				}
			}
		}
		for _, p := range b.Panels {
			if err := p.canDraw(frames[b.nameOf(p.Title)]); err != nil {
				t.Errorf("%s: %v", b.nameOf(p.Title), err)
			}
		}
	}
}

// canDraw checks that a result has the columns that the panel's type and settings need.
func (p savedPanel) canDraw(f frame) error {
	needed := []string{p.Options.XField, p.Options.ColorByField}
	for _, override := range p.FieldConfig.Overrides {
		needed = append(needed, override.Matcher.Options)
	}
	shape := map[string]string{"timeseries": `^tn+$`, "barchart": `^sn$`, "stat": `n`, "table": `.`}[p.Type]
	if label, ok := strings.CutPrefix(p.FieldConfig.Defaults.DisplayName, "${__field.labels."); ok {
		shape, needed = `^tsn$`, append(needed, strings.TrimSuffix(label, "}"))
	}
	for _, name := range needed {
		if name != "" && !slices.Contains(f.names, name) {
			return fmt.Errorf("there is no column %s", name)
		}
	}
	overTime := p.Type == "timeseries"
	switch {
	case shape == "" || !regexp.MustCompile(shape).MatchString(f.kinds):
		return fmt.Errorf("a %s cannot draw columns of the kinds %q", p.Type, f.kinds)
	case overTime != (p.Targets[0].Format == 0):
		return fmt.Errorf("a %s cannot draw the format %d", p.Type, p.Targets[0].Format)
	case p.Type == "stat" && !p.Options.ReduceOptions.Values && len(f.rows) > 1:
		return fmt.Errorf("%d rows, of which only the last is shown", len(f.rows))
	case overTime && !slices.IsSortedFunc(f.rows, func(a, b map[string]any) int { return a["Time"].(time.Time).Compare(b["Time"].(time.Time)) }):
		return fmt.Errorf("the rows are not in order of time")
	}
	return nil
}

// firing evaluates the alert rules, and returns the values above their limits by rule and labels.
func firing(t *testing.T, db database, now time.Time) map[string]float64 {
	found := map[string]float64{}
	for _, rule := range savedRules(t) {
		f, err := rule.at(now).run(t.Context(), db.reader, rule.Data[0].Model.RawSQL)
		if err != nil || !regexp.MustCompile(`^s*n$`).MatchString(f.kinds) {
			t.Fatalf("%s: columns of the kinds %q, want labels and one number: %v", rule.UID, f.kinds, err)
		}
		for _, row := range f.rows {
			name := strings.TrimPrefix(rule.UID, "chainwatch-")
			for _, label := range f.names[:len(f.names)-1] {
				name += " " + row[label].(string)
			}
			if value := row["Value"].(float64); value > rule.Data[2].Model.Conditions[0].Evaluator.Params[0] {
				found[name] = value
			}
		}
	}
	return found
}

func checkAlertsOnTheDemo(t *testing.T, db database, l logs, now time.Time) {
	got := firing(t, db, now.Add(time.Second))
	delete(got, "slow") // It may be true on a busy machine.
	if want := map[string]float64{"emitters other": 6, "unread other": 2, "noisy other noisy": 0.8}; !maps.Equal(got, want) {
		t.Errorf("at once: %v, want %v", got, want)
	}
	later, want, w := now.Add(2*time.Hour), map[string]float64{"noisy other noisy": 0.8}, l.seenWith(nil)
	for _, i := range w.incidents {
		if i.State == "open" && i.Severity == schemas.Critical {
			want["unattended "+i.Tenant]++
		}
	}
	latest := map[string]int64{}
	for _, f := range w.findings {
		latest[f.Tenant] = max(latest[f.Tenant], f.Received.Unix())
		want["silent "+f.Tenant] = float64(later.Unix() - latest[f.Tenant])
	}
	if got := firing(t, db, later); !maps.Equal(got, want) || len(want) != 5 {
		t.Errorf("two hours later: %v, want %v", got, want)
	}
}

// checkPipelineAlerts stores an event, and then its finding with a delay.
func checkPipelineAlerts(t *testing.T, db database, received time.Time) {
	expect := func(when string, unjudged, slow float64) {
		t.Helper()
		if got := firing(t, db, received.Add(5*time.Minute)); got["unjudged"] != unjudged || got["slow"] != slow {
			t.Errorf("%s: %v, want unjudged %v and slow %v", when, got, unjudged, slow)
		}
	}
	expect("idle", 0, 0)
	must(t, db.writer.InsertEvents(t.Context(), []clickhouse.Logged[schemas.Event]{{Record: schemas.Event{Session: "late", Time: received, Received: received}}}))
	expect("with no finding", 1, 0)
	for _, seconds := range []float64{1, 90} {
		must(t, db.writer.Exec(t.Context(), "INSERT INTO finding_log (event_id, received, stored) SELECT ?, ?, ?",
			fmt.Sprint(seconds), received.Unix(), received.Unix()+int64(seconds)))
		expect(fmt.Sprint("judged after ", seconds), 0, map[float64]float64{90: 90}[seconds])
	}
}
