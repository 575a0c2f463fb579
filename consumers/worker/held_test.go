package worker_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/bus/embedded"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/producers/simulate"
)

func TestDamagedSuppressionsDoNotStopDetection(t *testing.T) {
	t.Parallel()
	dir, config := t.TempDir(), bus.DefaultConfig()
	config.Partitions = 1
	server, err := embedded.Start(dir, config, zerolog.Nop())
	must(t, err)
	b, err := bus.Open(t.Context(), server.Config, zerolog.Nop())
	must(t, err)
	table, err := b.Table(t.Context(), incident.SuppressionTable)
	must(t, err)
	for _, key := range []string{"a", "b", "c"} {
		must(t, table.Put(t.Context(), key, []byte("row")))
	}
	b.Close()
	server.Stop()
	must(t, os.Truncate(filepath.Join(dir, "bus/jetstream/$G/streams/chainwatch-table-suppressions-0/msgs/1.blk"), 200))

	server, err = embedded.Start(dir, config, zerolog.Nop())
	must(t, err)
	t.Cleanup(server.Stop)
	b = bustest.Open(t, server.Config)
	var told, warned atomic.Bool
	must(t, b.Tail(t.Context(), bus.Sightings, func(r bus.Record) {
		if strings.Contains(string(r.Value), `"acted":true`) {
			told.Store(true)
		}
	}))
	log := zerolog.New(nil).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, text string) {
		if strings.Contains(text, "the suppressions cannot be read") {
			warned.Store(true)
		}
	}))
	engine, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	bustest.Go(t, worker.Worker{
		Config: worker.DefaultConfig(), Bus: b, Engine: engine, Log: log, Metrics: prometheus.NewRegistry(),
		RedactionKey: func(tenant string) []byte { return []byte(tenant) },
	}.Run)
	attack, err := simulate.Run("planted/mail-followed", 1)
	must(t, err)
	for _, e := range attack.Events {
		e.Tenant, e.Received = "t", time.Now()
		must(t, b.Publish(t.Context(), bus.Events, message(e)))
	}
	bustest.Eventually(t, "the attack's sighting", told.Load)
	if !warned.Load() {
		t.Error("nothing was logged")
	}
}
