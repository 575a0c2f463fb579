package store

import (
	"context"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

type inserter[T any] = func(context.Context, []clickhouse.Logged[T]) error

// unerased keeps what is erased from an insert. Each attempt first brings the list up to date, so a record
// that gets past it was on the log before the erasure, which waits for its commit and then deletes it.
func unerased[T any](s *Store, admit func(*T, erasure.Set) bool, insert inserter[T]) inserter[T] {
	return func(ctx context.Context, rows []clickhouse.Logged[T]) error {
		if len(rows) == 0 {
			return nil
		}
		if err := s.erasures.Sync(ctx); err != nil {
			return err
		}
		erased := s.erasures.Set()
		if len(erased) == 0 {
			return insert(ctx, rows)
		}
		kept := make([]clickhouse.Logged[T], 0, len(rows))
		for _, row := range rows {
			if kept = append(kept, row); !admit(&kept[len(kept)-1].Record, erased) {
				kept = kept[:len(kept)-1]
			}
		}
		return insert(ctx, kept)
	}
}

func admitEvent(e *schemas.Event, erased erasure.Set) bool { return !erased.Event(e) }

func admitFinding(f *schemas.Finding, erased erasure.Set) bool {
	f.Alerts = erased.Alerts(f.Alerts)
	return !erased[f.Tenant].Covers(f.Session, f.User, f.Time, f.Received)
}
