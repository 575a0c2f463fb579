// Package incident turns alerts into incidents, in two steps that meet on the bus.
//
// The sorter reads findings, marks the alerts that a suppression holds, and keys
// them by session or fleet group. The keeper applies those and people's triage
// in log order, and publishes each change. Neither needs ClickHouse.
package incident

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/holds"
)

// The consumer groups of the two steps, on the topics of findings and of cases.
const (
	SorterGroup = "sorter"
	KeeperGroup = "keeper"
)

// Run works until ctx ends. Any number of processes may run it.
func Run(ctx context.Context, b *bus.Bus, metrics prometheus.Registerer, log zerolog.Logger) error {
	table := holds.New(b)
	if _, err := table.AsOf(ctx, time.Now()); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return b.Consume(ctx, bus.Findings, SorterGroup, (&sorter{bus: b, holds: table, log: log}).own)
	})
	group.Go(func() error { return keeper().Run(ctx, b, keeperConfig(), log, metrics) })
	return group.Wait()
}
