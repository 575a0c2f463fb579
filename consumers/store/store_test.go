package store_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestMain(m *testing.M) { clickhousetest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a store between a real bus and a real ClickHouse.
type rig struct {
	*store.Store
	t        *testing.T
	bus      *bus.Bus
	db       *clickhouse.DB
	registry *prometheus.Registry
}

func newRig(t *testing.T, b *bus.Bus, db *clickhouse.DB, flush time.Duration) *rig {
	config, registry := store.DefaultConfig(), prometheus.NewRegistry()
	config.Flush = flush
	return &rig{store.New(config, b, db, zerolog.Nop(), registry), t, b, db, registry}
}

func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(r.t, <-done)
	})
	r.t.Cleanup(stop)
	return stop
}

// publish sends n events over several sessions, each with a finding and an alert.
func (r *rig) publish(n int) {
	var events, findings []bus.Message
	for i := range n {
		e := schemas.Event{Tenant: "t", Session: fmt.Sprint(i % 9), ID: fmt.Sprint(i), Kind: schemas.KindCall, Received: time.Unix(1e9, 0)}
		finding, _ := json.Marshal(schemas.Finding{Session: e.Session, EventID: e.ID, Received: e.Received, Alerts: []schemas.Alert{{ID: e.ID}}})
		key := bus.SessionKey(e.Tenant, e.Session)
		events, findings = append(events, bus.Message{Key: key, Value: e.AppendJSON(nil)}), append(findings, bus.Message{Key: key, Value: finding})
	}
	must(r.t, r.bus.Publish(r.t.Context(), bus.Events, events...))
	must(r.t, r.bus.Publish(r.t.Context(), bus.Findings, findings...))
}

func (r *rig) lag() (total int64) {
	for _, topic := range []bus.Topic{bus.Events, bus.Findings} {
		lag, err := service.Backlog(r.t.Context(), r.bus, bus.Group{Topic: topic, Name: store.Group})
		must(r.t, err)
		total += lag
	}
	return total
}

func (r *rig) count(from string) (n uint64) {
	must(r.t, r.db.QueryRow(r.t.Context(), "SELECT count() FROM "+from).Scan(&n))
	return n
}

// expect waits for the commits and not for the rows, so a commit before its write would fail it.
func (r *rig) expect(n uint64) {
	r.t.Helper()
	bustest.Eventually(r.t, "the commits", func() bool { return r.lag() == 0 })
	for _, view := range []string{"events", "findings", "alerts"} {
		if got := r.count(view); got != n {
			r.t.Errorf("%d %s, want %d", got, view, n)
		}
	}
}

func (r *rig) counter(name string) (total float64) {
	families, err := r.registry.Gather()
	must(r.t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name {
				total += metric.GetCounter().GetValue()
			}
		}
	}
	return total
}

func TestEachRecordIsStoredOnce(t *testing.T) {
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		r := newRig(t, bustest.Open(t, config), clickhousetest.New(t), 20*time.Millisecond)
		r.publish(300)
		must(t, r.bus.Publish(t.Context(), bus.Events,
			bus.Message{Value: []byte("not JSON")}, bus.Message{Value: []byte(`{"session":"-","kind":"cw.tick"}`), Everywhere: true}))
		r.start()
		r.publish(500)
		r.expect(500)
		bustest.Eventually(t, "the summaries", func() bool { return r.count("hourly_sessions ARRAY JOIN range(events)") == 500 })
		if n := r.counter("chainwatch_store_unreadable_total"); n != 1 {
			t.Errorf("%v unreadable records, want 1", n)
		}
	})
}

func TestNothingIsCommittedWhileWritesFail(t *testing.T) {
	t.Parallel()
	db, err := clickhouse.Open(clickhousetest.Config(t))
	must(t, err)
	defer db.Close()
	r := newRig(t, bustest.New(t), db, time.Millisecond)
	r.publish(100)
	backlog := r.lag()
	stop := r.start()
	bustest.Eventually(t, "retries", func() bool { return r.counter("chainwatch_store_failures_total") >= 4 })
	if stop(); r.lag() != backlog {
		t.Fatalf("the backlog went from %d to %d with nothing written", backlog, r.lag())
	}

	r = newRig(t, r.bus, db, time.Millisecond)
	defer r.start()()
	bustest.Eventually(t, "retries", func() bool { return r.counter("chainwatch_store_failures_total") >= 2 })
	must(t, db.Migrate(t.Context()))
	r.expect(100)
}

func TestStoppingWritesWhatIsHeld(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	config.MemberTimeout = time.Minute
	r := newRig(t, bustest.Open(t, config), clickhousetest.New(t), time.Hour)
	must(t, r.bus.Publish(t.Context(), bus.Events,
		bus.Message{Value: []byte(`{"session":"s","kind":"end"}`)}, bus.Message{Value: []byte("shows that the store has read this far")}))
	stop := r.start()
	bustest.Eventually(t, "the read", func() bool { return r.counter("chainwatch_store_unreadable_total") == 1 })
	if stop(); r.count("events") != 1 || r.lag() != 0 {
		t.Errorf("%d events and a lag of %d, want 1 and 0", r.count("events"), r.lag())
	}
}

func TestControlDataIsMirrored(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, bustest.New(t), clickhousetest.New(t), time.Millisecond), t.Context()
	must(t, r.db.SetControl(ctx, "things", map[string][]byte{"deleted while no store ran": []byte("0")}))
	table, err := r.bus.Table(ctx, "things")
	must(t, err)
	r.Mirror("things", table)
	r.start()
	for _, value := range []string{"1", "2"} {
		must(t, table.Put(ctx, "key", []byte(value)))
		bustest.Eventually(t, "the copy", func() bool {
			return r.count("control") == 1 && r.count("control WHERE name = 'things' AND value = '"+value+"'") == 1
		})
	}
}
