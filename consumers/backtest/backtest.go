// Package backtest replays stored sessions through an engine, and compares its alerts with those that were stored.
package backtest

import (
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
)

// Backtest is one replay. It changes nothing.
type Backtest struct {
	DB     *clickhouse.DB
	Engine *detectors.Engine
	// Since chooses the sessions that have an event received after it. Each is replayed whole.
	Since time.Time
	// Tenant and Session, if set, narrow the choice.
	Tenant, Session string
	// Each, if set, is given every change, in the order of tenants and sessions.
	Each func(Change) error
}

// Run holds one batch of sessions a core in memory, and reads their events a few MiB at a time.
func (b Backtest) Run(ctx context.Context) (*Report, error) {
	ctx = clickhouse.ReadOnly(ctx)
	report := newReport(b.Engine.Ruleset())
	batches, err := b.batches(ctx, report)
	if err != nil {
		return nil, err
	}
	for wave := range slices.Chunk(batches, min(runtime.GOMAXPROCS(0), 8)) {
		group, ctx := errgroup.WithContext(ctx)
		replayed := make([][]*session, len(wave))
		for i, batch := range wave {
			group.Go(func() (err error) {
				replayed[i], err = b.replay(ctx, batch)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for _, s := range slices.Concat(replayed...) {
			for _, change := range report.add(s) {
				if b.Each == nil {
					break
				}
				if err := b.Each(change); err != nil {
					return nil, err
				}
			}
		}
	}
	return report, nil
}
