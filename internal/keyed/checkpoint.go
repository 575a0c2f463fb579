package keyed

import (
	"context"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
)

// saveSlice is how many states are encoded before the loop looks for records again.
const saveSlice = 16

// checkpoint saves the states that had changed at an offset, and then commits it.
//
// It goes on beside detection: the loop encodes a few states, and a goroutine
// saves them. A state may so be saved as of a later offset, which is harmless.
// The shared state may not, since other keys' records read it on a replay. It is
// encoded at the start, and saved once all that read its older versions is.
type checkpoint[S any] struct {
	offset  int64
	started time.Time
	shared  *bus.State
	// waiting are still to be encoded, and inFlight are being saved.
	waiting, inFlight []*entry[S]
	committing        bool
	result            chan error
}

// results is nil, and so never ready, while no checkpoint is under way.
func (c *checkpoint[S]) results() <-chan error {
	if c == nil {
		return nil
	}
	return c.result
}

// beginCheckpoint, like all that encodes states, needs the output so far to be durable.
func (p *partition[In, S]) beginCheckpoint(ctx context.Context) error {
	// The shared state is saved now and then even if unchanged, or it would expire.
	refresh := p.shared.offset >= 0 && time.Since(p.sharedSaved) > p.config.Expiry/4
	if p.saving != nil || p.offset == p.committed && !refresh {
		return nil
	}
	if err := p.release(ctx); err != nil {
		return err
	}
	c := &checkpoint[S]{offset: p.offset, started: time.Now(), waiting: p.dirty, result: make(chan error, 1)}
	for _, e := range p.dirty {
		e.listed = false
	}
	if refresh || len(p.shared.journal) > 0 {
		c.shared, p.sharedSaved = p.encode(p.shared), c.started
	}
	p.saving, p.dirty = c, nil
	p.saveNext(ctx)
	return nil
}

func (p *partition[In, S]) saveNext(ctx context.Context) {
	c := p.saving
	n := min(len(c.waiting), saveSlice)
	c.inFlight, c.waiting, c.committing = c.waiting[:n], c.waiting[n:], n == 0
	var states []*bus.State
	for _, e := range c.inFlight {
		if len(e.journal) > 0 {
			states = append(states, p.encode(e))
		}
	}
	if c.committing && c.shared != nil {
		states = append(states, c.shared)
	}
	go func() {
		err := p.store.Save(ctx, states...)
		if err == nil && c.committing && c.offset >= 0 {
			err = p.claim.Commit(ctx, c.offset)
		}
		c.result <- err
	}()
}

func (p *partition[In, S]) encode(e *entry[S]) *bus.State {
	e.stored.Offset = e.offset
	err := p.guard(func() (err error) {
		e.stored.Value, err = marshal(e.state)
		return err
	})
	if err != nil {
		e.stored.Value = nil
		p.restart(e, err)
	}
	for _, r := range e.journal {
		p.journalBytes -= weight(r)
	}
	size := int64(len(e.stored.Value))
	if e != p.shared {
		p.grow(size - e.size)
	}
	e.journal, e.size = nil, size
	p.metrics.stateSize.Observe(float64(size))
	return e.stored
}

// continueCheckpoint takes the result of the save in flight, and starts the next.
func (p *partition[In, S]) continueCheckpoint(ctx context.Context, result error) error {
	c := p.saving
	if result == nil && !c.committing {
		result = p.release(ctx)
	}
	if result != nil {
		p.saving = nil
		return result
	}
	for _, e := range c.inFlight {
		e.unsaved--
	}
	if !c.committing {
		p.saveNext(ctx)
		return nil
	}
	p.saving, p.committed = nil, c.offset
	p.metrics.checkpoint.Observe(time.Since(c.started).Seconds())
	if c.offset < 0 {
		return nil
	}
	return p.watch.passed(ctx, c.offset)
}

// awaitSave waits for the save in flight, and leaves its result for the loop.
func (p *partition[In, S]) awaitSave() error {
	if p.saving == nil {
		return nil
	}
	err := <-p.saving.result
	p.saving.result <- err
	return err
}

func (p *partition[In, S]) finishCheckpoint(ctx context.Context) error {
	for p.saving != nil {
		if err := p.continueCheckpoint(ctx, <-p.saving.result); err != nil {
			return err
		}
	}
	return nil
}

// checkpointNow returns once everything taken so far is committed.
func (p *partition[In, S]) checkpointNow(ctx context.Context) error {
	if err := p.finishCheckpoint(ctx); err != nil {
		return err
	}
	if err := p.beginCheckpoint(ctx); err != nil {
		return err
	}
	return p.finishCheckpoint(ctx)
}
