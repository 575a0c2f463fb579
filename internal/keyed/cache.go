package keyed

import (
	"container/list"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus"
)

// maxJournalBytes bounds, for a process, the records that wait for a checkpoint.
const maxJournalBytes = 128 << 20

// statePrefix keeps the keys of a stage apart from crashKey.
const statePrefix = "state/"

// entry is a state in memory.
type entry[S any] struct {
	state *S
	// offset is that of the last record applied to state.
	offset int64
	// journal holds the records applied since the last save, to rebuild state after a panic.
	journal []bus.Record
	// unsaved counts the checkpoints that have yet to save this entry, the next included.
	unsaved int
	// listed says that the entry is in the dirty list.
	listed bool

	key    string
	stored *bus.State
	size   int64
	used   time.Time
	place  *list.Element
}

func marshal(state any) ([]byte, error) {
	if m, ok := state.(encoding.BinaryMarshaler); ok {
		return m.MarshalBinary()
	}
	return json.Marshal(state)
}

func unmarshal(data []byte, state any) error {
	if u, ok := state.(encoding.BinaryUnmarshaler); ok {
		return u.UnmarshalBinary(data)
	}
	return json.Unmarshal(data, state)
}

// load reads a state from the bus. A damaged one begins again, or its partition would stop for good.
// One of a newer release does stop the partition, since an upgrade can go on from it.
func (p *partition[In, S]) load(ctx context.Context, key string) (*entry[S], error) {
	stored, err := p.store.Load(ctx, statePrefix+key)
	if err != nil && !errors.Is(err, bus.ErrCorrupt) {
		return nil, err
	}
	e := &entry[S]{state: new(S), offset: stored.Offset, key: key, stored: stored, size: int64(len(stored.Value)), used: time.Now()}
	if len(stored.Value) > 0 {
		err = p.guard(func() error { return unmarshal(stored.Value, e.state) })
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("%w: %.200q: %w", bus.ErrNewer, key, err)
		}
		p.metrics.restored.Inc()
	}
	if stored.Value = nil; err != nil {
		p.restart(e, err)
		p.reported.Do(func() {
			// The log and the metric remain if this fails.
			_ = p.bus.ReportDamage(ctx, bus.Damage{
				What:   fmt.Sprintf("A saved state of %s in partition %d was unreadable", p.Name, p.claim.Partition),
				Repair: "It begins again", Lost: "what it remembered", Remedy: "The log names each such state",
			})
		})
	}
	return e, nil
}

func (p *partition[In, S]) restart(e *entry[S], cause error) {
	e.state = new(S)
	p.metrics.reset.Inc()
	p.log.Error().Err(cause).Str("key", e.key).Msg("a state is unusable, and begins again")
}

// fetch brings all the states that a batch needs into memory, several at a time.
func (p *partition[In, S]) fetch(ctx context.Context, items []item[In]) error {
	loaded := map[string]**entry[S]{}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(16)
	for _, it := range items {
		if it.err == nil && p.entry(it.key) == nil && loaded[it.key] == nil {
			e := new(*entry[S])
			loaded[it.key] = e
			all.Go(func() (err error) {
				*e, err = p.load(ctx, it.key)
				return err
			})
		}
	}
	if err := all.Wait(); err != nil {
		return err
	}
	for key, e := range loaded {
		p.entries[key], (*e).place = *e, p.recent.PushFront(*e)
		p.grow((*e).size)
	}
	p.metrics.states.Add(float64(len(loaded)))
	return nil
}

func (p *partition[In, S]) entry(key string) *entry[S] {
	if key == Shared {
		return p.shared
	}
	return p.entries[key]
}

func (p *partition[In, S]) grow(bytes int64) {
	p.stateBytes += bytes
	p.metrics.stateBytes.Add(float64(bytes))
}

// weight is about what a record in a journal keeps in memory.
func weight(r bus.Record) int64 { return int64(len(r.Key) + len(r.Value) + 64) }

// touch notes that a record changed an entry.
func (p *partition[In, S]) touch(e *entry[S], r bus.Record) {
	e.offset, e.journal = r.Offset, append(e.journal, r)
	p.journalBytes += weight(r)
	if e == p.shared {
		return
	}
	e.used = time.Now()
	p.recent.MoveToFront(e.place)
	if !e.listed {
		e.listed, p.dirty = true, append(p.dirty, e)
		e.unsaved++
	}
}

// undo rebuilds a state that a failed Apply may have left half changed.
func (p *partition[In, S]) undo(ctx context.Context, e *entry[S]) error {
	if e == p.shared && p.saving != nil {
		// The checkpoint under way holds the shared state that the journal starts from.
		if err := p.flush(ctx); err != nil {
			return err
		}
		if err := p.finishCheckpoint(ctx); err != nil {
			return err
		}
	}
	if err := p.awaitSave(); err != nil {
		return err
	}
	saved, err := p.load(ctx, e.key)
	if err != nil {
		return err
	}
	e.state = saved.state
	for _, r := range e.journal {
		if r.Offset <= saved.offset {
			continue
		}
		it := p.decode(r)
		if errors.Is(it.err, ErrSkip) {
			continue // It has been erased since.
		}
		if err := p.guard(func() error { return p.Apply(e.state, p.shared.state, it.in, new(Output)) }); err != nil {
			p.restart(e, err)
		}
	}
	e.offset = max(e.offset, saved.offset)
	return nil
}

// full reports whether the partition is past its share of the process's memory.
func (p *partition[In, S]) full() bool {
	owned := p.owned.Load()
	return int64(len(p.entries))*owned > int64(p.config.MaxStates) || p.stateBytes*owned > p.config.MaxStateBytes
}

// evict drops saved states that are idle, or the least used while there are too many.
func (p *partition[In, S]) evict() {
	for last := p.recent.Back(); last != nil; last = p.recent.Back() {
		e := last.Value.(*entry[S])
		if e.unsaved > 0 || !p.full() && time.Since(e.used) < p.config.Idle {
			return
		}
		p.drop(e)
	}
}

func (p *partition[In, S]) drop(e *entry[S]) {
	p.recent.Remove(e.place)
	delete(p.entries, e.key)
	p.grow(-e.size)
	p.metrics.states.Dec()
	p.metrics.evicted.Inc()
}

// trim holds the memory bounds between batches. It stops the loop for a checkpoint only when it must.
func (p *partition[In, S]) trim(ctx context.Context) error {
	p.evict()
	switch journals := p.journalBytes * p.owned.Load(); {
	case p.full() || journals > maxJournalBytes:
		if err := p.checkpointNow(ctx); err != nil {
			return err
		}
		p.evict()
	case journals > maxJournalBytes/2:
		return p.beginCheckpoint(ctx)
	}
	return nil
}
