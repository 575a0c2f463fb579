package notifier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// startSlack lets a new route hear of what happened while it started, and allows for clocks that differ.
const startSlack = time.Minute

var errStopped = errors.New("stopped")

// courier serves one route.
type courier struct {
	config  Config
	sink    *sink
	started time.Time
	log     zerolog.Logger
	// erasures is set by Run.
	erasures *bus.Erasures

	sent, digested, dropped, failed prometheus.Counter
}

// round is one spell of serving a route.
type round struct {
	*courier
	outbox
	states *bus.States
	state  *bus.State
	// progress holds Sent as its offset. It is saved after each message, for which the outbox is too large.
	progress *bus.State
	stop     <-chan struct{}
	// erasuresChanged is closed when the outbox may hold something erased.
	erasuresChanged <-chan struct{}
}

func (c *courier) own(ctx context.Context, stop <-chan struct{}, claim *bus.Claim) error {
	r := &round{courier: c, stop: stop}
	err := r.load(ctx, claim)
	if err == nil {
		err = r.erase(ctx)
	}
	// The outbox knows its own place, so a commit only tells others how far the route is.
	var commitDue <-chan time.Time
	for err == nil {
		if err = r.flush(ctx); err != nil {
			break
		}
		select {
		case <-r.erasuresChanged:
			err = r.erase(ctx)
		case <-r.due():
			err = r.take(ctx, nil)
		case records, open := <-claim.Records:
			if !open {
				return nil
			}
			if err = r.take(ctx, records); err == nil && commitDue == nil {
				commitDue = time.After(time.Second / 2)
			}
		case <-commitDue:
			commitDue, err = nil, claim.Commit(ctx, r.Offset)
		}
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

func (r *round) load(ctx context.Context, claim *bus.Claim) (err error) {
	if r.states, err = claim.States(ctx, 0); err != nil {
		return err
	}
	if r.progress, err = r.states.Load(ctx, "progress"); err != nil && !errors.Is(err, bus.ErrCorrupt) {
		return err
	}
	if r.state, err = r.states.Load(ctx, "outbox"); errors.Is(err, bus.ErrCorrupt) {
		r.log.Error().Msg("the route's saved state is damaged; messages that waited for a digest are lost")
	} else if err != nil {
		return err
	}
	if r.state.Value == nil {
		r.outbox = outbox{V: incident.Version, Offset: -1, Sent: max(0, r.progress.Offset)}
		// A route with a commit has lost its state, and owes all that follows the commit, however old.
		if !claim.Resumed {
			r.Since = r.started.Add(-startSlack)
		}
		return r.save(ctx)
	}
	if err := json.Unmarshal(r.state.Value, &r.outbox); err != nil || r.V != incident.Version {
		return fmt.Errorf("the route's state is not in format %d: upgrade chainwatch", incident.Version)
	}
	if sent := r.progress.Offset - r.Sent; sent > 0 {
		r.Queue, r.Sent = r.Queue[min(sent, int64(len(r.Queue))):], r.progress.Offset
	}
	return nil
}

func (r *round) save(ctx context.Context) (err error) {
	// The outbox also changes between records, so its place is a count of saves.
	r.state.Offset++
	if r.state.Value, err = json.Marshal(r.outbox); err != nil {
		return err
	}
	return r.states.Save(ctx, r.state)
}

// take puts the messages that are due, and those that the records cause, into the saved outbox.
func (r *round) take(ctx context.Context, records []bus.Record) error {
	now := time.Now()
	r.closeWindows(&r.config, now)
	changed := len(r.Queue) > 0
	for _, record := range records {
		if record.Offset <= r.Offset {
			continue
		}
		r.Offset = record.Offset
		var update incident.Update
		if err := json.Unmarshal(record.Value, &update); err != nil {
			r.log.Error().Err(err).Int64("offset", record.Offset).Msg("a change of an incident cannot be read")
			continue
		}
		if update.V > incident.Version {
			return fmt.Errorf("a change of an incident is in format %d: upgrade chainwatch", update.V)
		}
		m := messageFor(r.sink.route, &update, r.config.ConsoleURL)
		if m == nil || update.At.Before(r.Since) || m.Type == triaged && !r.sink.triage || !r.isNew(m) {
			continue
		}
		m.erase(r.erasures.Set())
		changed = true
		if r.sink.digests && m.Type != triaged && r.hold(m, &r.config, now) {
			r.digested.Inc()
		} else {
			r.Queue = append(r.Queue, m)
		}
	}
	if !changed {
		return nil
	}
	return r.save(ctx)
}

// flush sends the queue in order. A crash repeats at most one message to a sink
// that people read, and a second's worth to the others.
func (r *round) flush(ctx context.Context) error {
	for saved := time.Now(); len(r.Queue) > 0; {
		if err := r.deliver(ctx, r.Queue[0]); err != nil {
			return err
		}
		if r.Queue, r.Sent = r.Queue[1:], r.Sent+1; r.sink.digests || len(r.Queue) == 0 || time.Since(saved) > time.Second {
			r.progress.Offset, r.progress.Value = r.Sent, []byte("sent")
			if err := r.states.Save(ctx, r.progress); err != nil {
				return err
			}
			saved = time.Now()
		}
	}
	return nil
}

// deliver tries until the sink has taken the message or refused it for good.
func (r *round) deliver(ctx context.Context, m *message) error {
	for backoff := r.config.MinBackoff; ; backoff = min(2*backoff, r.config.MaxBackoff) {
		err := r.sink.send(ctx, m)
		if err == nil {
			r.sent.Inc()
			return nil
		}
		wait := backoff/2 + rand.N(backoff/2+1)
		if refused, ok := errors.AsType[*refusal](err); ok {
			if refused.final() {
				r.dropped.Inc()
				r.log.Error().Err(err).Str("key", m.Key).Msg("the sink refused a message for good")
				return nil
			}
			wait = max(wait, refused.retryAfter)
		}
		r.failed.Inc()
		r.log.Warn().Err(err).Str("key", m.Key).Stringer("retry_in", wait.Round(time.Millisecond)).Msg("a message was not delivered")
		select {
		case <-time.After(wait):
		case <-r.erasuresChanged:
			if err := r.erase(ctx); err != nil {
				return err
			}
		case <-r.stop:
			return errStopped
		case <-ctx.Done():
			return errStopped
		}
	}
}
