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
