package clickhouse_test

import (
	"encoding/json"
	"iter"
	"os/signal"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestMain(m *testing.M) {
	// The engine is this program too. Past a limit on file size, its writes then fail instead of ending it.
	signal.Ignore(syscall.SIGXFSZ)
	clickhousetest.Main(m)
}

var noon = time.Date(2026, 3, 4, 12, 0, 0, 123456789, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func collect[T any](t testing.TB, records iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for record, err := range records {
		must(t, err)
		all = append(all, record)
	}
	return all
}

func logged[T any](first uint64, records ...T) []clickhouse.Logged[T] {
	all := make([]clickhouse.Logged[T], len(records))
	for i, record := range records {
		all[i] = clickhouse.Logged[T]{Record: record, Offset: first + uint64(i)}
	}
	return all
}

func count(t testing.TB, db *clickhouse.DB, from string) uint64 {
	t.Helper()
	var n uint64
	must(t, db.QueryRow(t.Context(), "SELECT count() FROM "+from).Scan(&n))
	return n
}

// filled sets every field, so that a field without a column fails the round trip.
func filled[T any]() T {
	var record T
	fill(reflect.ValueOf(&record).Elem(), "")
	return record
}

func fill(v reflect.Value, name string) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(noon.Add(time.Duration(len(name)))))
		return
	case json.RawMessage:
		v.SetBytes([]byte(`{"` + name + `":[1,"é"]}`))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(name + ` it's \ ? $1`)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(len(name)))
	case reflect.Float64:
		v.SetFloat(1 / float64(len(name)))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Array:
		fill(v.Index(v.Len()-1), name)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(name), value)
	default:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name)
		}
	}
}

func TestRecordsComeBackWhole(t *testing.T) {
	db, ctx := clickhousetest.New(t), t.Context()
	events := []schemas.Event{filled[schemas.Event](), {V: 1, Session: "bare", Kind: "end", Time: noon, Received: noon}, filled[schemas.Event]()}
	events[2].ID, events[2].Attrs = "other", map[string]string{"k": "v"}
	must(t, db.InsertEvents(ctx, logged(1, events...)))
	if got := collect(t, db.Events(ctx, "ORDER BY log_offset")); !reflect.DeepEqual(got, events) {
		t.Errorf("events:\n got %+v\nwant %+v", got, events)
	}
	if got := collect(t, db.Events(ctx, "WHERE session = ?", events[0].Session)); len(got) != 2 {
		t.Errorf("a session with quotes in its name has %d events, want 2", len(got))
	}

	findings := []schemas.Finding{filled[schemas.Finding](), {V: 1, Session: "bare", Time: noon, Received: noon}}
	findings[0].Repeat = false
	must(t, db.InsertFindings(ctx, logged(1, findings...)))
	if got := collect(t, db.Alerts(ctx, "")); !reflect.DeepEqual(got, findings[0].Alerts) {
		t.Errorf("alerts:\n got %+v\nwant %+v", got, findings[0].Alerts)
	}
	findings[0].Alerts, findings[0].Targets = nil, nil
	if got := collect(t, db.Findings(ctx, "ORDER BY log_offset")); !reflect.DeepEqual(got, findings) {
		t.Errorf("findings:\n got %+v\nwant %+v", got, findings)
	}
	if n := count(t, db, "steps"); n != 1 {
		t.Errorf("%d steps, want 1", n)
	}
}

func TestViewsKeepTheFirstOfRepeats(t *testing.T) {
	db, ctx := clickhousetest.New(t), t.Context()
	store := func(offset uint64, agent string, received time.Time, repeat bool) {
		must(t, db.InsertEvents(ctx, logged(offset, schemas.Event{Session: "s", ID: "e", Agent: agent, Received: received})))
		must(t, db.InsertFindings(ctx, logged(offset, schemas.Finding{
			Session: "s", EventID: "e", Agent: agent, Received: received, Repeat: repeat,
			Alerts: []schemas.Alert{{Session: "s", ID: "a", Agent: agent}},
		})))
	}
	store(7, "replayed", noon, false)
	store(5, "first", noon, false)
	store(8, "replayed", noon, false)
	store(9, "resent next month", noon.AddDate(0, 1, 0), true)

	for _, state := range []string{"unmerged", "merged"} {
		for view, table := range map[string]string{"events": "event_log", "findings": "finding_log", "alerts": "alert_log"} {
			if all, first := count(t, db, view), count(t, db, view+" WHERE agent = 'first'"); all != 1 || first != 1 {
				t.Errorf("%s %s: %d rows, of which %d are the first", state, view, all, first)
			}
			if n := count(t, db, view+" WHERE agent != 'first' OR received > '2026-04-01'"); n != 0 {
				t.Errorf("%s %s: a filter uncovers %d repeats", state, view, n)
			}
			if n := count(t, db, view+" WHERE received > '2026-04-01'"); n != 0 {
				t.Errorf("%s %s: a time range uncovers %d repeats", state, view, n)
			}
			must(t, db.Exec(ctx, "OPTIMIZE TABLE "+table+" FINAL"))
		}
	}
}

func TestAnyClockCanBeStored(t *testing.T) {
	db := clickhousetest.New(t)
	var events []schemas.Event
	for _, year := range []int{1, 1969, 2263, 9999} {
		at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		events = append(events, schemas.Event{ID: at.String(), Time: at, Received: at})
	}
	must(t, db.InsertEvents(t.Context(), logged(0, events...)))
	var years []int
	for _, e := range collect(t, db.Events(t.Context(), "ORDER BY log_offset")) {
		years = append(years, e.Time.Year())
	}
	if want := []int{1970, 1970, 2262, 2262}; !reflect.DeepEqual(years, want) {
		t.Errorf("stored years %v, want %v", years, want)
	}
}
