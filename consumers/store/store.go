// Package store copies events, findings and control data from the bus into ClickHouse.
// An offset is committed only after its records are written, and writing one twice is harmless.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/schemas"
)

// Group is the store's consumer group, on events, findings and incidents.
const Group = "store"

// errSkip marks a record that has no place in ClickHouse.
var errSkip = errors.New("not to be stored")

// Config is the section `store`.
type Config struct {
	// Flush is the longest that a record waits for others to share its insert.
	Flush time.Duration `yaml:"flush"`
	// BatchBytes is the amount of JSON that is written without waiting any longer.
	BatchBytes int `yaml:"batch_bytes"`
}

// DefaultConfig writes about once a second, as ClickHouse likes it.
func DefaultConfig() Config { return Config{Flush: time.Second, BatchBytes: 16 << 20} }

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	switch {
	case c.Flush < time.Millisecond || c.Flush > time.Minute:
		return errors.New("flush must be from 1ms to 1m")
	case c.BatchBytes < 1 || c.BatchBytes > 1<<30:
		return errors.New("batch_bytes must be from 1 to 1073741824")
	}
	return nil
}

// Store is one process's share of the copying.
type Store struct {
	config  Config
	bus     *bus.Bus
	db      *clickhouse.DB
	log     zerolog.Logger
	metrics metrics
	tables  map[string]Table
	// erasures is set by Run.
	erasures *bus.Erasures
}

// New returns a store that has not started.
func New(config Config, b *bus.Bus, db *clickhouse.DB, log zerolog.Logger, registry prometheus.Registerer) *Store {
	return &Store{config, b, db, log.With().Str("role", "store").Logger(), newMetrics(registry), map[string]Table{}, nil}
}

// Run copies until ctx ends, then writes what it holds. It outlasts any failure of ClickHouse.
func (s *Store) Run(ctx context.Context) error {
	var open bool
	if s.erasures, open = s.bus.AwaitErasures(ctx); !open {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return newCopier(s, bus.Events, decodeEvent, unerased(s, admitEvent, s.db.InsertEvents)).run(ctx)
	})
	group.Go(func() error {
		return newCopier(s, bus.Findings, decodeFinding, unerased(s, admitFinding, s.db.InsertFindings)).run(ctx)
	})
	group.Go(func() error {
		return newCopier(s, bus.Incidents, decodeUpdate, unerased(s, (*incident.Update).Erase, s.db.InsertUpdates)).run(ctx)
	})
	group.Go(func() error { return s.copyAudit(ctx) })
	group.Go(func() error {
		s.summarize(ctx)
		return nil
	})
	group.Go(func() error {
		s.backfill(ctx)
		return nil
	})
	for name, table := range s.tables {
		group.Go(func() error {
			s.mirror(ctx, name, table)
			return nil
		})
	}
	return group.Wait()
}

func decodeEvent(r bus.Record) (e schemas.Event, received time.Time, err error) {
	if e, err = r.Event(); err == nil && e.Kind.Reserved() {
		err = errSkip
	}
	return e, e.Received, err
}

func decodeFinding(r bus.Record) (f schemas.Finding, received time.Time, err error) {
	err = json.Unmarshal(r.Value, &f)
	return f, f.Received, err
}

func decodeUpdate(r bus.Record) (u incident.Update, received time.Time, err error) {
	err = json.Unmarshal(r.Value, &u)
	return u, u.At, err
}

// retry calls try until it succeeds, and reports false if ctx ended first.
func (s *Store) retry(ctx context.Context, what string, try func(context.Context) error) bool {
	for wait, failed := 100*time.Millisecond, false; ; wait, failed = min(2*wait, 5*time.Second), true {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Minute)
		err := try(attempt)
		cancel()
		switch {
		case err == nil && failed:
			s.log.Info().Str("records", what).Msg("ClickHouse takes writes again")
			return true
		case err == nil || ctx.Err() != nil:
			return err == nil
		}
		s.metrics.failures.Inc()
		s.log.Warn().Err(err).Str("records", what).Msg("cannot write to ClickHouse; the bus keeps the records")
		if !pause.For(ctx, wait) {
			return false
		}
	}
}
