package bus

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// refusalLasts is how long a failed write counts when no other follows it. It outlasts a write that times out.
const refusalLasts = 2 * requestTimeout

// refusals holds the partitions whose last write failed.
type refusals struct {
	mu   sync.Mutex
	last map[laneKey]refusal
}

type refusal struct {
	err error
	at  time.Time
}

func (r *refusals) note(key laneKey, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		delete(r.last, key)
		return
	}
	if r.last == nil {
		r.last = map[laneKey]refusal{}
	}
	r.last[key] = refusal{fmt.Errorf("write to %s, partition %d: %w", key.log, key.partition, err), time.Now()}
}

// Refusal returns the latest failure of a Publish to a partition that has taken nothing since, if it is after a time and recent.
// A broker can refuse one partition, or large messages, and take the rest.
func (b *Bus) Refusal(after time.Time) (err error) {
	b.refusals.mu.Lock()
	defer b.refusals.mu.Unlock()
	for _, r := range b.refusals.last {
		if r.at.After(after) && time.Since(r.at) < refusalLasts {
			err, after = r.err, r.at
		}
	}
	return err
}

// checkJetStream spares a command the minute's wait on a NATS that takes connections and stores nothing.
func (b *Bus) checkJetStream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	if err := b.Ping(ctx); err != nil {
		return fmt.Errorf("JetStream does not answer, as when it is disabled, its disk is full or it has no quorum: %w", err)
	}
	return nil
}

// CheckTopic fails unless the broker answers for every partition of a topic.
func (b *Bus) CheckTopic(ctx context.Context, topic Topic) error {
	for p := range b.Partitions(topic) {
		if _, _, err := b.bounds(ctx, b.logOf(topic), p); err != nil {
			return fmt.Errorf("partition %d: %w", p, err)
		}
	}
	return nil
}

func reportLog() broker.Log {
	return broker.Log{Name: "health", Partitions: 1, MaxAge: 5 * time.Minute, Compact: true}
}

// Report leaves a process's word on its health, in place of its last. That shows too whether the broker takes writes.
func (b *Bus) Report(ctx context.Context, process string, report []byte) error {
	if err := b.ensure(ctx, reportLog()); err != nil {
		return err
	}
	_, err := b.append(ctx, reportLog(), 0, broker.Entry{Key: process, Value: report})
	return err
}

// Reports returns each process's last report, unless that is older by more than age than the newest of all.
// A caller that has just reported so needs no clock but the broker's.
func (b *Bus) Reports(ctx context.Context, age time.Duration) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	last, newest := map[string]Record{}, time.Time{}
	// A report that is replaced during a pass is gone, and its successor lies past the pass's end. The second pass has it.
	var err error
	for pass := 0; pass < 2 && err == nil; pass++ {
		err = b.replay(ctx, reportLog(), func(r Record) error {
			last[r.Key], newest = r, r.Time
			return nil
		})
	}
	reports := map[string][]byte{}
	for process, r := range last {
		if len(r.Value) > 0 && newest.Sub(r.Time) <= age {
			reports[process] = r.Value
		}
	}
	return reports, err
}
