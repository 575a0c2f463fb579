package store

import (
	"context"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
)

// summarize keeps the hourly summaries fresh, with at most a tenth of ClickHouse's time.
func (s *Store) summarize(ctx context.Context) {
	for took := time.Duration(0); ; {
		if !pause.For(ctx, max(time.Second, 15*s.config.Flush, 10*took)) {
			return
		}
		started := time.Now()
		if err := s.db.Summarize(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("the hourly summaries are behind")
		}
		took = min(time.Since(started), time.Minute)
	}
}

// listOldEvents gives the inventory what an earlier release stored: at once after an upgrade, and then for as long as one shares the database.
func (s *Store) listOldEvents(ctx context.Context) {
	for wait, first := time.Duration(0), true; pause.For(ctx, wait); {
		if first && s.db.Ready(ctx) != nil {
			wait = time.Second / 4
			continue
		}
		started := time.Now()
		if err := s.db.ListOldEvents(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("the inventory lacks tool lists that an earlier release stored")
		}
		wait, first = max(time.Second, 15*s.config.Flush, 10*min(time.Since(started), time.Minute)), false
	}
}
