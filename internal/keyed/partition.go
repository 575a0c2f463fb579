package keyed

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
)

const (
	// turn is how long a busy partition works before the others get the processor.
	turn = time.Millisecond
	// maxHold is how long output may wait for the rest of its batch.
	maxHold = 10 * time.Millisecond
	// Unhurried output goes out at each multiple of releaseEvery, or once there is maxHeld of it.
	// All partitions keep the same beat, so that the bus can merge their writes.
	releaseEvery = 250 * time.Millisecond
	maxHeld      = 1024
)

// partition is the loop that owns one partition.
type partition[In, S any] struct {
	*runner[In, S]
	claim *bus.Claim
	store *bus.States

	shared  *entry[S]
	entries map[string]*entry[S]
	// recent lists the entries, the last used first.
	recent list.List
	// stateBytes and journalBytes are sums over the entries.
	stateBytes, journalBytes int64
	dirty                    []*entry[S]

	// out and applied wait for the next flush.
	out     Output
	applied []In
	// held is the unhurried output, which waits for releaseDue.
	held       []bus.Message
	releaseDue <-chan time.Time
	// offset is that of the last record taken, and committed that of the last checkpoint.
	offset, committed int64
	saving            *checkpoint[S]
	sharedSaved       time.Time
	watch             crashWatch
	// reported makes one report of any number of unreadable states.
	reported sync.Once
}

// item is a decoded record.
type item[In any] struct {
	bus.Record
	key string
	in  In
	err error
}

func (r *runner[In, S]) own(life, ctx context.Context, claim *bus.Claim) (err error) {
	p := &partition[In, S]{runner: r, claim: claim, entries: map[string]*entry[S]{}, offset: -1, committed: -1}
	if p.store, err = claim.States(ctx, r.config.Expiry); err != nil {
		return err
	}
	if p.shared, err = p.load(ctx, Shared); err != nil {
		return err
	}
	if err := p.watch.open(ctx, p.store, r.id); err != nil {
		return err
	}
	r.metrics.partitions.Set(float64(r.owned.Add(1)))
	defer func() {
		_ = p.awaitSave()
		r.metrics.partitions.Set(float64(r.owned.Add(-1)))
		r.metrics.states.Sub(float64(len(p.entries)))
		r.metrics.stateBytes.Sub(float64(p.stateBytes))
	}()
	if err = p.loop(ctx); p.watch.mine {
		go r.reportSurvival(life, p.survivorKey(), p.watch.streak)
	}
	return err
}

func (p *partition[In, S]) loop(ctx context.Context) (err error) {
	// Partitions checkpoint at different moments, so that they do not all compete with detection at once.
	timer := time.NewTimer(p.config.Checkpoint * time.Duration(p.claim.Partition+1) / time.Duration(p.bus.Partitions(p.Input)))
	defer timer.Stop()
	// A partition's share of the memory shrinks when the process gains others, also while it is idle.
	shares := time.NewTicker(time.Second)
	defer shares.Stop()
	for err == nil {
		select {
		case records, ok := <-p.claim.Records:
			if !ok {
				return p.checkpointNow(ctx)
			}
			if err = p.takeWatched(ctx, records); err == nil {
				err = p.trim(ctx)
			}
		case <-timer.C:
			timer.Reset(p.config.Checkpoint)
			p.evict()
			err = p.beginCheckpoint(ctx)
		case <-shares.C:
			err = p.trim(ctx)
		case <-p.releaseDue:
			err = p.release(ctx)
		case result := <-p.saving.results():
			err = p.continueCheckpoint(ctx, result)
		}
	}
	return err
}

// take applies a batch, and returns once its output is durable.
func (p *partition[In, S]) take(ctx context.Context, records []bus.Record) error {
	for p.Erase != nil {
		at := slices.IndexFunc(records, bus.Record.IsErasure)
		if at < 0 {
			break
		}
		if err := p.applyAll(ctx, records[:at]); err != nil {
			return err
		}
		if err := p.erase(ctx, records[at]); err != nil {
			return err
		}
		records = records[at+1:]
	}
	return p.applyAll(ctx, records)
}

func (p *partition[In, S]) applyAll(ctx context.Context, records []bus.Record) error {
	items := make([]item[In], len(records))
	for i, r := range records {
		p.claim.Hold(&records[i])
		items[i] = p.decode(r)
	}
	p.claim.Hold(nil)
	if err := p.fetch(ctx, items); err != nil {
		return err
	}
	yielded := time.Now()
	flushed := yielded
	for i, it := range items {
		p.claim.Hold(&records[i])
		if err := p.apply(ctx, it); err != nil {
			return err
		}
		p.claim.Hold(nil)
		if time.Since(yielded) < turn {
			continue
		}
		if time.Since(flushed) > maxHold {
			if err := p.flush(ctx); err != nil {
				return err
			}
			flushed = time.Now()
		}
		runtime.Gosched()
		yielded = time.Now()
	}
	return p.flush(ctx)
}

func (p *partition[In, S]) decode(r bus.Record) item[In] {
	it := item[In]{Record: r}
	it.err = p.guard(func() (err error) {
		it.key, it.in, err = p.Decode(r)
		if err == nil && p.Erase != nil {
			if erased := p.erasures.Set(); len(erased) > 0 && !p.Admit(it.in, erased) {
				return ErrSkip
			}
		}
		return err
	})
	return it
}

func (p *partition[In, S]) apply(ctx context.Context, it item[In]) error {
	p.offset = it.Offset
	if errors.Is(it.err, ErrSkip) {
		return nil
	}
	if it.err != nil {
		return p.reject(ctx, it.Record, unreadable, it.err)
	}
	e := p.entry(it.key)
	if it.Offset <= e.offset {
		return nil // The state was saved after the last commit, and so was this record's output.
	}
	mark := len(p.out.sent)
	err := p.guard(func() error { return p.Apply(e.state, p.shared.state, it.in, &p.out) })
	for _, s := range p.out.sent[mark:] {
		if len(s.message.Key)+len(s.message.Value) > bus.MaxMessageBytes {
			err = bus.ErrTooLarge
		}
	}
	if err != nil {
		p.out.sent = p.out.sent[:mark]
		if err := p.undo(ctx, e); err != nil {
			return err
		}
		return p.setAside(ctx, it.Record, failed, err)
	}
	p.touch(e, it.Record)
	if it.Offset < p.claim.Sent {
		p.out.sent = p.out.sent[:mark]
		return nil
	}
	p.applied = append(p.applied, it.in)
	p.metrics.records.Inc()
	p.metrics.bytes.Add(float64(len(it.Value)))
	return nil
}

// guard turns a panic in the stage's code into an error.
func (p *partition[In, S]) guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			p.log.Error().Str("stack", string(debug.Stack())).Msg("recovered from a panic")
		}
	}()
	return f()
}

// setAside rejects a record and checkpoints past it, so that no replay meets it again.
func (p *partition[In, S]) setAside(ctx context.Context, r bus.Record, cause string, reason error) error {
	p.offset = r.Offset
	if err := p.flush(ctx); err != nil {
		return err
	}
	if err := p.reject(ctx, r, cause, reason); err != nil {
		return err
	}
	return p.checkpointNow(ctx)
}

func (p *partition[In, S]) reject(ctx context.Context, r bus.Record, cause string, reason error) error {
	text := []byte(reason.Error())
	if p.Redact != nil {
		r.Value, text = p.Redact(r.Key, r.Value), p.Redact(r.Key, text)
	}
	if err := p.claim.Reject(ctx, r, fmt.Sprintf("%s: %.1000s", cause, text)); err != nil {
		return err
	}
	p.metrics.deadLetters.WithLabelValues(cause).Inc()
	return nil
}

// flush makes the output durable, but for the unhurried.
func (p *partition[In, S]) flush(ctx context.Context) error {
	for rest := p.out.sent; len(rest) > 0; {
		topic, others := rest[0].topic, rest[:0]
		messages := make([]bus.Message, 0, len(rest))
		for _, s := range rest {
			if s.topic != topic {
				others = append(others, s)
			} else if s.wanted == nil || s.wanted(ctx) {
				messages = append(messages, s.message)
			}
		}
		if rest = others; topic == p.Unhurried {
			p.hold(messages)
		} else if err := p.bus.Publish(ctx, topic, messages...); err != nil {
			return err
		}
	}
	if p.Durable != nil {
		for _, in := range p.applied {
			p.Durable(in)
		}
	}
	if p.out.sent, p.applied = nil, nil; len(p.held) >= maxHeld {
		return p.release(ctx)
	}
	return nil
}

func (p *partition[In, S]) hold(messages []bus.Message) {
	if p.held = append(p.held, messages...); p.releaseDue == nil {
		p.releaseDue = time.After(time.Until(time.Now().Truncate(releaseEvery).Add(releaseEvery)))
	}
}

// release makes the unhurried output durable.
func (p *partition[In, S]) release(ctx context.Context) error {
	held := p.held
	if p.held, p.releaseDue = nil, nil; len(held) == 0 {
		return nil
	}
	return p.bus.Publish(ctx, p.Unhurried, held...)
}
