package store

import (
	"context"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
)

// Table is control data that changes, as a bus.Table is. Its values are JSON.
type Table interface {
	All() map[string][]byte
	Changed() <-chan struct{}
}

// Mirror has Run keep a copy of the table in the view `control`, under a name. Call it before Run.
func (s *Store) Mirror(name string, table Table) { s.tables[name] = table }

func (s *Store) mirror(ctx context.Context, name string, table Table) {
	for {
		changed := table.Changed()
		if !s.retry(ctx, name, func(ctx context.Context) error { return s.db.SetControl(ctx, name, table.All()) }) {
			return
		}
		select {
		case <-changed:
		case <-time.After(time.Minute): // Another store may have written an older copy last.
		case <-ctx.Done():
			return
		}
		// A burst of changes becomes one insert.
		if !pause.For(ctx, s.config.Flush) {
			return
		}
	}
}
