// Package holds says which alerts are held, by the suppressions on the bus. The sorter asks before
// it files an alert, and a worker before it tells the fleet of an attack.
package holds

import (
	"context"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// Table is safe for concurrent use.
type Table struct {
	rows *bus.Table

	mu     sync.Mutex
	parsed incident.Suppressions
	// stale is closed when parsed no longer matches the rows.
	stale <-chan struct{}
	// synced is when the latest Sync that succeeded began.
	synced time.Time
}

// Open follows the suppressions until the bus closes.
func Open(ctx context.Context, b *bus.Bus) (*Table, error) {
	rows, err := b.Table(ctx, incident.SuppressionTable)
	return &Table{rows: rows}, err
}

// AsOf returns at least the suppressions that any process had confirmed by a moment, which is read from
// this process's clock. Callers that ask about the same moment share one request to the broker.
func (t *Table) AsOf(ctx context.Context, moment time.Time) (incident.Suppressions, error) {
	t.mu.Lock()
	synced := t.synced
	t.mu.Unlock()
	if !synced.After(moment) {
		synced = time.Now()
		if err := t.rows.Sync(ctx); err != nil {
			return nil, err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if synced.After(t.synced) {
		t.synced = synced
	}
	if changed := t.rows.Changed(); changed != t.stale {
		t.stale, t.parsed = changed, incident.ParseSuppressions(t.rows.All())
	}
	return t.parsed, nil
}
