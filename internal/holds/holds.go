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
	bus *bus.Bus

	mu   sync.Mutex
	rows *bus.Table
	// synced is when the latest sync that succeeded began.
	synced time.Time
	parsed incident.Suppressions
	// stale is closed when parsed no longer matches the rows.
	stale <-chan struct{}
}

// New returns a table that opens at its first use, and then follows the suppressions until the bus closes.
func New(b *bus.Bus) *Table { return &Table{bus: b} }

// AsOf returns at least the suppressions that any process had confirmed by a moment, which is read from
// this process's clock. Callers that ask about the same moment share one request to the broker.
func (t *Table) AsOf(ctx context.Context, moment time.Time) (incident.Suppressions, error) {
	t.mu.Lock()
	rows, current := t.rows, t.synced.After(moment)
	t.mu.Unlock()
	if current {
		return t.Known(), nil
	}
	var err error
	began := time.Now()
	if rows == nil {
		rows, err = t.bus.Table(ctx, incident.SuppressionTable)
	} else {
		err = rows.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	if t.rows = rows; began.After(t.synced) {
		t.synced = began
	}
	t.mu.Unlock()
	return t.Known(), nil
}

// Known returns the suppressions that have arrived so far, without asking the broker.
func (t *Table) Known() incident.Suppressions {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		return nil
	}
	if changed := t.rows.Changed(); changed != t.stale {
		t.stale, t.parsed = changed, incident.ParseSuppressions(t.rows.All())
	}
	return t.parsed
}
