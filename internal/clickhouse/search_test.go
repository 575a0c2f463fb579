package clickhouse_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestASearchOfMuchContentSaysWhatItLeftOut(t *testing.T) {
	db, ctx := clickhousetest.New(t), t.Context()
	// Each session calls on the first day and on one more. Others mention the host, on each day.
	for day := range 3 {
		at := noon.AddDate(0, 0, -day)
		must(t, db.InsertEvents(ctx, logged(0, schemas.Event{Session: fmt.Sprint("mention", day), Text: "a.example", Received: at})))
		call := schemas.Finding{Session: fmt.Sprint("call", day), EventID: "late", Kind: schemas.KindCall, Received: at, Targets: &schemas.Targets{Destinations: []string{"a.example"}}}
		early := call
		early.EventID, early.Received, early.Targets = "early", noon.AddDate(0, 0, -3), &schemas.Targets{Destinations: []string{"a.example"}, Cut: day == 0}
		must(t, db.InsertFindings(ctx, logged(0, call, early)))
	}
	// The day before the newest is too large to read quickly, and fills a window.
	must(t, db.Exec(ctx, "INSERT INTO event_log (tenant, id, received, extra) SELECT 'other', toString(number), ?, repeat('x', 1000000) FROM numbers(270)", noon.AddDate(0, 0, -1)))

	// search follows the pages, and returns the first.
	search := func(term clickhouse.Term, patience time.Duration, want ...string) (first *clickhouse.Found) {
		t.Helper()
		var got []string
		for s := (clickhouse.Search{Terms: []clickhouse.Term{term}, Until: math.MaxInt64, Limit: 4, Patience: patience}); first == nil || s.After.Until > 0; {
			found, err := db.Sessions(ctx, s)
			must(t, err)
			for _, session := range found.Sessions {
				got = append(got, session.Session)
			}
			if s.After = found.Next; first == nil {
				first = found
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%+v finds %q, want %q", term, got, want)
		}
		return first
	}
	host := clickhouse.Term{Text: "a.example", Targets: schemas.Targets{Destinations: []string{"a.example"}, Paths: []string{"a.example"}}}
	if found := search(host, time.Hour, "call0", "call1", "call2", "mention0"); found.TextSince != noon.Truncate(24*time.Hour).UnixNano() || found.CutEvents != 1 {
		t.Errorf("for a term that the index knows, got %+v", found)
	}
	if found := search(clickhouse.Term{Name: "example", Text: "example"}, time.Hour, "mention0", "mention1", "mention2"); found.TextSince != 0 || found.Stopped {
		t.Errorf("for a text, got %+v", found)
	}
	absent := clickhouse.Term{Targets: schemas.Targets{Secrets: []string{"absent"}}}
	if found, err := db.Sessions(ctx, clickhouse.Search{Terms: []clickhouse.Term{host, absent}, Until: math.MaxInt64, Limit: 1, Patience: time.Hour}); err != nil || len(found.Sessions) > 0 {
		t.Errorf("with a term that nothing matches, got %+v, %v", found, err)
	}
	host.AllText = true
	if found := search(host, 0, "call0", "call1", "call2", "mention0", "mention1", "mention2"); !found.Stopped {
		t.Errorf("without patience, got %+v", found)
	}
}
