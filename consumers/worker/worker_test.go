package worker_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a worker, and returns a way to publish messages and to get the next findings.
func start(t *testing.T, change func(*worker.Config)) (*bus.Bus, func(findings int, messages ...bus.Message) []schemas.Finding) {
	b, config := bustest.New(t), worker.DefaultConfig()
	config.Checkpoint = 20 * time.Millisecond
	change(&config)
	engine, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	var mu sync.Mutex
	var found []schemas.Finding
	must(t, b.Tail(t.Context(), bus.Findings, func(r bus.Record) {
		var f schemas.Finding
		if err := json.Unmarshal(r.Value, &f); err != nil || r.Key != bus.SessionKey(f.Tenant, f.Session) {
			t.Errorf("a finding under the key %q: %v", r.Key, err)
		}
		mu.Lock()
		defer mu.Unlock()
		found = append(found, f)
	}))
	bustest.Go(t, worker.Worker{
		Config: config, Bus: b, Engine: engine, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry(),
		RedactionKey: func(tenant string) []byte { return []byte(tenant) },
	}.Run)
	return b, func(n int, messages ...bus.Message) (next []schemas.Finding) {
		must(t, b.Publish(t.Context(), bus.Events, messages...))
		bustest.CatchUp(t, b, bus.Events, worker.Group)
		bustest.Eventually(t, "the findings", func() bool {
			mu.Lock()
			defer mu.Unlock()
			if len(found) < n {
				return false
			}
			next, found = found, nil
			return true
		})
		return next
	}
}

func message(e schemas.Event) bus.Message {
	return bus.Message{Key: bus.SessionKey(e.Tenant, e.Session), Value: e.AppendJSON(nil)}
}

// Every session leaves memory after each of its events, so all that the detectors remember goes through a checkpoint.
func TestRestoredSessionsGiveTheFindingsOfUnbrokenOnes(t *testing.T) {
	t.Parallel()
	_, exchange := start(t, func(c *worker.Config) { c.MaxStates = 1 })
	engine, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	var rounds [][]bus.Message
	want := map[string]string{}
	for _, script := range simulate.Scripts() {
		s, err := simulate.Run(script, 1)
		must(t, err)
		var state detectors.Session
		for i, e := range s.Events[:min(len(s.Events), 40)] {
			if e.Tenant, e.Session, e.Received = "t", script, e.Time; i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], message(e))
			e, err = bus.Record{Value: e.AppendJSON(nil)}.Event()
			must(t, err)
			finding, _ := json.Marshal(engine.Observe(&state, &e))
			want[script+e.ID] = string(finding)
		}
	}
	for _, round := range rounds {
		for _, f := range exchange(len(round), round...) {
			if got, _ := json.Marshal(f); string(got) != want[f.Session+f.EventID] {
				t.Fatalf("got\n%s\nwant\n%s", got, want[f.Session+f.EventID])
			}
		}
	}
}

func TestRepeatsAreKnownAfterTheEndAndOnlyInTheirTenant(t *testing.T) {
	t.Parallel()
	_, exchange := start(t, func(c *worker.Config) { c.MaxStates = 1 })
	call := schemas.Event{Tenant: "a", Session: "s", ID: "1", Kind: schemas.KindCall, Tool: "read"}
	exchange(2, message(call), message(schemas.Event{Tenant: "a", Session: "s", ID: "2", Kind: schemas.KindEnd}))
	if f := exchange(1, message(call))[0]; !f.Repeat {
		t.Errorf("not a repeat: %+v", f)
	}
	call.Tenant = "b"
	if f := exchange(1, message(call))[0]; f.Repeat || f.Step == nil {
		t.Errorf("another tenant's event was not judged: %+v", f)
	}
}

func TestBadRecordsBecomeRedactedDeadLetters(t *testing.T) {
	t.Parallel()
	b, exchange := start(t, func(*worker.Config) {})
	key, secret := bus.SessionKey("default", "s"), "ghp_"+strings.Repeat("a1B2c3", 6)
	elsewhere := "x"
	for b.Partition(bus.Events, elsewhere) == b.Partition(bus.Events, key) {
		elsewhere += "x"
	}
	bare := []byte(`{"session":"s","kind":"prompt","text":"hello"}`)
	f := exchange(1, bus.Message{Key: key, Value: []byte(`{"text":"` + secret + ` `)}, bus.Message{Key: elsewhere, Value: bare}, bus.Message{Key: key, Value: bare})[0]
	if f.EventID == "" || f.Tenant != "default" || time.Since(f.Received).Abs() > time.Hour || !f.Time.Equal(f.Received) {
		t.Errorf("the bare event was not filled in: %+v", f)
	}
	var letters []string
	must(t, b.DeadLetters(t.Context(), func(l bus.DeadLetter) error {
		letters = append(letters, fmt.Sprintf("%s %s", l.Reason, l.Value))
		return nil
	}))
	if all := fmt.Sprint(letters); len(letters) != 2 || strings.Contains(all, secret) || !strings.Contains(all, "REDACTED") || !strings.Contains(all, "not its session's") {
		t.Errorf("dead letters: %s", all)
	}
}

func TestDetectorsOffStillGivesAFindingForEachEvent(t *testing.T) {
	t.Parallel()
	_, exchange := start(t, func(c *worker.Config) { c.Detect = false })
	findings := exchange(2, message(schemas.Event{Tenant: "t", Session: "s", ID: "1", Kind: schemas.KindCall, Tool: "read"}),
		message(schemas.Event{Tenant: "t", Session: "s", ID: "2", Kind: schemas.KindEnd}))
	if findings[1].EventID != "2" || slices.ContainsFunc(findings, func(f schemas.Finding) bool { return f.Step != nil }) {
		t.Errorf("got %+v", findings)
	}
}
