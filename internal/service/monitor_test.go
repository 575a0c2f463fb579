package service_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/keyed"
	"github.com/chainwatch/chainwatch/internal/service"
)

// watcher is a process with a monitor on the group "test".
type watcher struct {
	*service.Monitor
	t       *testing.T
	bus     *bus.Bus
	metrics *prometheus.Registry
}

func watches() []service.Watch {
	return []service.Watch{{Group: bus.Group{Topic: bus.Events, Name: "test"}}}
}

func newWatcher(t *testing.T, config bus.Config, stallAfter time.Duration) *watcher {
	config.Partitions, config.StallAfter = 1, stallAfter
	config.Prefix += "one"
	w := &watcher{t: t, bus: bustest.Open(t, config), metrics: prometheus.NewRegistry()}
	w.Monitor = service.NewMonitor(w.bus, watches(), nil, zerolog.Nop(), w.metrics)
	return w
}

func (w *watcher) stalled() bool { return w.CheckPartitions(w.t.Context()) != nil }

func (w *watcher) gauge() float64 {
	families, _ := w.metrics.Gather()
	for _, family := range families {
		if family.GetName() == "chainwatch_bus_stalled_partitions" {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	return -1
}

func (w *watcher) publish(values ...string) {
	var messages []bus.Message
	for _, value := range values {
		messages = append(messages, bus.Message{Key: bus.SessionKey("acme", value), Value: []byte(value)})
	}
	if err := w.bus.Publish(w.t.Context(), bus.Events, messages...); err != nil {
		w.t.Fatal(err)
	}
}

func (w *watcher) work(apply func(string)) {
	stage := keyed.Stage[string, struct{}]{
		Name: "test", Input: bus.Events,
		Decode: func(r bus.Record) (string, string, error) { return r.Key, string(r.Value), nil },
		Apply:  func(_, _ *struct{}, value string, _ *keyed.Output) error { apply(value); return nil },
	}
	config := keyed.DefaultConfig()
	config.Checkpoint = 50 * time.Millisecond
	bustest.Go(w.t, func(ctx context.Context) error {
		return stage.Run(ctx, w.bus, config, zerolog.Nop(), prometheus.NewRegistry())
	})
}

// awaitStatus waits for the one stall that holds accepts, or with nil for none, and returns what status prints.
func (w *watcher) awaitStatus(holds func(service.Stall) bool) string {
	w.t.Helper()
	var s service.Status
	bustest.Eventually(w.t, "the status", func() bool {
		var err error
		s, err = service.ReadStatus(w.t.Context(), w.bus, watches(), func(context.Context) (*clickhouse.Activity, error) { return new(clickhouse.Activity), nil })
		time.Sleep(100 * time.Millisecond)
		return err == nil && (holds == nil && s.Well() || holds != nil && len(s.Stalls) == 1 && holds(s.Stalls[0]) && !s.Well())
	})
	var printed strings.Builder
	_ = s.Print(&printed)
	return printed.String()
}

func TestARecordThatHangsIsNamed(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		w, release := newWatcher(t, config, time.Second), make(chan struct{})
		bustest.Go(t, w.Run)
		const hostile = "hangs\x1b[2J\u202e"
		w.work(func(value string) {
			if value == hostile {
				select {
				case <-release:
				case <-t.Context().Done():
				}
			}
		})
		w.publish("before", hostile, "after")
		printed := w.awaitStatus(func(s service.Stall) bool {
			return s.InHand && s.Session == hostile && s.Tenant == "acme" && s.Owner != ""
		})
		if !strings.Contains(printed, "test on events, partition 0, since 2") || strings.ContainsAny(printed, "\x1b\u202e") || !w.stalled() {
			t.Errorf("ready: %v, and status prints:\n%s", !w.stalled(), printed)
		}
		during := w.gauge()
		close(release)
		w.awaitStatus(nil)
		if w.stalled() || during != 1 || w.gauge() != 0 {
			t.Errorf("still stalled: %v; the gauge was %v, and is %v", w.stalled(), during, w.gauge())
		}
	})
}

func TestABacklogWithNoOwnerIsStalled(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		w := newWatcher(t, config, time.Second)
		w.publish("waits")
		unowned := func(s service.Stall) bool { return s.Owner == "" && s.Session == "waits" }
		w.awaitStatus(unowned) // No process runs at all.
		bustest.Go(t, w.Run)
		bustest.Eventually(t, "readiness to fail", w.stalled)
		w.awaitStatus(unowned)
		newWatcher(t, config, time.Second).work(func(string) {})
		w.awaitStatus(nil)
	})
}

func TestAConsumerThatKeepsFailingIsStalled(t *testing.T) {
	t.Parallel()
	w := newWatcher(t, bustest.NATS(t), time.Second)
	bustest.Go(t, w.Run)
	bustest.Go(t, func(ctx context.Context) error {
		return w.bus.Consume(ctx, bus.Events, "test", func(ctx context.Context, claim *bus.Claim) error {
			return claim.Each(ctx, func([]bus.Record) error { return errors.New("the sink is away") })
		})
	})
	w.publish("a")
	w.awaitStatus(func(s service.Stall) bool { return s.Error == "the sink is away" })
}

func TestALongBatchThatMovesIsNotStalled(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	owner, other := newWatcher(t, config, 3*time.Second), newWatcher(t, config, 3*time.Second)
	bustest.Go(t, owner.Run)
	bustest.Go(t, other.Run)
	var done atomic.Int64
	owner.work(func(string) { time.Sleep(50 * time.Millisecond); done.Add(1) })
	bustest.Eventually(t, "the partition", func() bool { return len(owner.bus.Held()) == 1 })
	// One batch, and so no commit, for twice the limit.
	owner.publish(strings.Fields(strings.Repeat("slow ", 120))...)
	bustest.Eventually(t, "the batch", func() bool {
		if owner.stalled() || other.stalled() {
			t.Fatalf("stalled after %d records: for its owner %v", done.Load(), owner.stalled())
		}
		return done.Load() == 120
	})
}

func TestAGroupThatCannotBeSeenFailsReadinessAndHidesNoOther(t *testing.T) {
	t.Parallel()
	w := newWatcher(t, bustest.NATS(t), time.Second)
	unseen := service.Watch{Group: bus.Group{Topic: "not a stream's name", Name: "test"}}
	w.Monitor = service.NewMonitor(w.bus, append([]service.Watch{unseen}, watches()...), nil, zerolog.Nop(), prometheus.NewRegistry())
	bustest.Go(t, w.Run)
	bustest.Eventually(t, "readiness to fail", w.stalled)
	w.publish("waits")
	bustest.Eventually(t, "the other group's stall", func() bool { return strings.Contains(w.CheckPartitions(t.Context()).Error(), "test on events") })
}

func TestReadinessReturnsWithTheBroker(t *testing.T) {
	t.Parallel()
	proxy, config := bustest.NATSProxy(t, bustest.NATS(t))
	w := newWatcher(t, config, time.Second)
	bustest.Go(t, w.Run)
	proxy.Down()
	bustest.Eventually(t, "readiness to fail", w.stalled)
	proxy.Up()
	bustest.Eventually(t, "readiness", func() bool { return !w.stalled() })
}
