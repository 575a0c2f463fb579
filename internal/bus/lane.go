package bus

import (
	"context"
	"slices"
	"sync"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// lane has one append to a partition in flight, and merges those that wait
// behind it. A thousand emitters with an event each then cost the broker a few
// requests, and a lone one waits for nobody.
type lane struct {
	mu      sync.Mutex
	waiting []*run
	busy    bool
}

type laneKey struct {
	log       string
	partition int
}

// run is as much of one Publish as fits in an append.
type run struct {
	entries []broker.Entry
	size    int
	done    chan error
}

func (b *Bus) appendRun(ctx context.Context, log broker.Log, partition int, r *run) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	known, _ := b.lanes.LoadOrStore(laneKey{log.Name, partition}, new(lane))
	l := known.(*lane)
	l.mu.Lock()
	if l.waiting = append(l.waiting, r); !l.busy {
		l.busy = true
		go b.drive(l, log, partition)
	}
	l.mu.Unlock()
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting = slices.DeleteFunc(l.waiting, func(other *run) bool { return other == r })
		return ctx.Err()
	}
}

func (b *Bus) drive(l *lane, log broker.Log, partition int) {
	for {
		runs, entries := l.next()
		if len(runs) == 0 {
			return
		}
		_, err := b.append(b.life, log, partition, entries...)
		b.refusals.note(laneKey{log.Name, partition}, err)
		if err != nil {
			// Those behind would each wait out a time-out of their own, one after another.
			l.mu.Lock()
			runs, l.waiting = append(runs, l.waiting...), nil
			l.mu.Unlock()
		}
		for _, r := range runs {
			r.done <- err
		}
	}
}

// next takes the runs for one append. With none left, the lane is free.
func (l *lane) next() (runs []*run, entries []broker.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := 0
	for _, r := range l.waiting {
		if size += r.size; size > broker.MaxBytes || len(entries)+len(r.entries) > broker.MaxEntries {
			break
		}
		runs, entries = append(runs, r), append(entries, r.entries...)
	}
	l.waiting, l.busy = slices.Delete(l.waiting, 0, len(runs)), len(runs) > 0
	return runs, entries
}
