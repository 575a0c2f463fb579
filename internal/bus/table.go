package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// Table is a small key-value table for control data. Every process that opens it
// holds a live copy, so reads cost nothing and outlast a broker failure.
// The last write to a key wins. Callers must not change the values they get.
type Table struct {
	bus *Bus
	log broker.Log

	mu      sync.RWMutex
	rows    map[string][]byte
	next    int64
	changed chan struct{}
}

// Table opens a table, named in lower-case letters, and returns once the copy is
// current. ctx bounds only the opening: the copy is kept until the bus closes.
func (b *Bus) Table(ctx context.Context, name string) (*Table, error) {
	log := tableLog(name)
	if err := b.ensure(ctx, log); err != nil {
		return nil, err
	}
	first, end, err := b.bounds(ctx, log, 0)
	if err != nil {
		return nil, err
	}
	known, open := b.tables.LoadOrStore(name, &Table{bus: b, log: log, rows: map[string][]byte{}, next: first, changed: make(chan struct{})})
	t := known.(*Table)
	if !open {
		b.background(b.life, func(ctx context.Context) { b.follow(ctx, log, 0, first, t.apply, nil) })
	}
	soon, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if t.reach(soon, end) != nil && t.lostEnd(ctx, end) {
		return nil, fmt.Errorf("the table %[1]s is damaged: the broker has lost its last rows. Restore the stream %[2]s-%[3]s-0 (on Kafka, the topic %[2]s.%[3]s) "+
			"from a backup, or delete it and make its rows again", name, b.config.Prefix, log.Name)
	}
	return t, t.reach(ctx, end)
}

func tableLog(name string) broker.Log {
	return broker.Log{Name: "table-" + name, Partitions: 1, Compact: true}
}

// lostEnd reports whether the last entry is gone, though none has taken its place.
func (t *Table) lostEnd(ctx context.Context, end int64) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := t.bus.broker.Get(ctx, t.log, 0, end-1); !errors.Is(err, broker.ErrMissing) {
		return false
	}
	_, now, err := t.bus.bounds(ctx, t.log, 0)
	return err == nil && now == end
}

func (t *Table) apply(records []Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range records {
		if t.next = r.Offset + 1; len(r.Value) == 0 {
			delete(t.rows, r.Key)
		} else {
			t.rows[r.Key] = r.Value
		}
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// reach waits until the copy holds everything before an offset.
func (t *Table) reach(ctx context.Context, end int64) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		t.mu.RLock()
		next, changed := t.next, t.changed
		t.mu.RUnlock()
		if next >= end {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("read %s: %w", t.log.Name, ctx.Err())
		}
	}
}

// Sync returns once the copy holds every write that was acknowledged before the call.
func (t *Table) Sync(ctx context.Context) error {
	_, end, err := t.bus.bounds(ctx, t.log, 0)
	if err != nil {
		return err
	}
	return t.reach(ctx, end)
}

// Get returns a key's value.
func (t *Table) Get(key string) ([]byte, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	value, ok := t.rows[key]
	return value, ok
}

// All returns a snapshot.
func (t *Table) All() map[string][]byte {
	rows, _ := t.Snapshot()
	return rows
}

// Snapshot returns the rows, and the offset before which they hold every write.
func (t *Table) Snapshot() (rows map[string][]byte, next int64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.rows), t.next
}

// Changed returns a channel that the next change closes. Take it before reading.
func (t *Table) Changed() <-chan struct{} {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.changed
}

// Put returns once the value is durable and in this copy. An empty value deletes.
func (t *Table) Put(ctx context.Context, key string, value []byte) error {
	if key == "" || len(key)+len(value) > broker.MaxBytes {
		return errors.New("a table's row needs a key, and must be under 900 KiB")
	}
	offset, err := t.bus.append(ctx, t.log, 0, broker.Entry{Key: key, Value: value})
	if err != nil {
		return fmt.Errorf("write to %s: %w", t.log.Name, err)
	}
	return t.reach(ctx, offset+1)
}

// Delete removes a key.
func (t *Table) Delete(ctx context.Context, key string) error { return t.Put(ctx, key, nil) }
