package clickhouse_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestSummariesStayExactUnderReplays(t *testing.T) {
	db, ctx, random := clickhousetest.New(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	findings := make([]schemas.Finding, 600)
	for i := range findings {
		findings[i] = schemas.Finding{
			Session: fmt.Sprint(random.IntN(20)), EventID: fmt.Sprint(i), Kind: schemas.KindCall,
			Received: noon.Add(time.Duration(random.IntN(40*60)) * time.Minute),
			Step:     &schemas.Step{Index: 1, Tool: fmt.Sprint(random.IntN(3)), Stage: schemas.Stage(1 + random.IntN(6))},
		}
	}
	must(t, db.Summarize(ctx))
	// Each batch repeats half of the one before, and adds to hours that were already counted.
	for end := 200; end <= len(findings); end += 100 {
		must(t, db.InsertFindings(ctx, logged(uint64(end*1000), findings[end-200:end]...)))
		must(t, db.Summarize(ctx))
		for summary, plain := range map[string]string{
			"received, tool, stage, events FROM hourly_activity":           "toStartOfHour(received), tool, stage, count()",
			"received, session, calls, highest_stage FROM hourly_sessions": "toStartOfHour(received), session, count(), max(stage)",
		} {
			a, b := "SELECT "+summary, "SELECT "+plain+" FROM findings GROUP BY ALL"
			if n := count(t, db, "("+a+" EXCEPT "+b+")") + count(t, db, "("+b+" EXCEPT "+a+")"); n != 0 {
				t.Fatalf("after %d findings, %d rows differ in %s", end, n, summary)
			}
		}
	}
	if n := count(t, db, "hourly_activity ARRAY JOIN range(events)"); n != 600 {
		t.Errorf("%d events are counted, want 600", n)
	}
}

// A replica that lags gains rows long after they were stamped, and after their hour was counted.
func TestSummariesCountRowsThatComeLate(t *testing.T) {
	db, ctx := clickhousetest.New(t), t.Context()
	for i, late := range []time.Duration{0, 4 * time.Minute, 48 * time.Hour} {
		must(t, db.Exec(ctx, "INSERT INTO finding_log (session, event_id, received, stored) SELECT 's', toString(?), ?, now() - ?", i, noon, int(late.Seconds())))
		must(t, db.Summarize(ctx))
		for _, view := range []string{"hourly_activity", "hourly_sessions"} {
			if n := count(t, db, view+" ARRAY JOIN range(events)"); n != uint64(i+1) {
				t.Errorf("after a row that is %s late, %s counts %d events, want %d", late, view, n, i+1)
			}
		}
	}
}

func TestSummariesRestWhenNothingIsMissing(t *testing.T) {
	c := clickhousetest.Config(t)
	c.EventDays = 10
	db, ctx := clickhousetest.Open(t, c), t.Context()
	must(t, db.Exec(ctx, "SYSTEM STOP MERGES hourly_activity_log"))
	must(t, db.Exec(ctx, "SYSTEM STOP MERGES finding_log"))
	must(t, db.InsertFindings(ctx, logged(0,
		schemas.Finding{EventID: "new", Received: time.Now()}, schemas.Finding{EventID: "expired", Received: time.Now().AddDate(0, 0, -11)})))
	for range 3 {
		must(t, db.Summarize(ctx))
	}
	if n := count(t, db, "hourly_activity_log"); n != 1 {
		t.Errorf("%d rows were written, want 1", n)
	}
}

func TestAnHourWithAnUnmergedRepeatRestsUntilItChanges(t *testing.T) {
	db, ctx := clickhousetest.New(t), t.Context()
	must(t, db.Exec(ctx, "SYSTEM STOP MERGES hourly_activity_log"))
	must(t, db.Exec(ctx, "SYSTEM STOP MERGES finding_log"))
	insert := func(id string, age int) {
		must(t, db.Exec(ctx, "INSERT INTO finding_log (session, event_id, received, stored) SELECT 's', ?, ?, now() - ?", id, noon, age))
	}
	insert("a", 200)
	insert("a", 100)
	for range 5 {
		must(t, db.Summarize(ctx))
	}
	if n := count(t, db, "hourly_activity_log"); n > 2 {
		t.Errorf("the hour was counted %d times", n)
	}
	// The hour has two rows before and after.
	must(t, db.Exec(ctx, "SYSTEM START MERGES finding_log"))
	must(t, db.Exec(ctx, "OPTIMIZE TABLE finding_log FINAL"))
	insert("b", 0)
	must(t, db.Summarize(ctx))
	if n := count(t, db, "hourly_activity ARRAY JOIN range(events)"); n != 2 {
		t.Errorf("%d events are counted, want 2", n)
	}
}
