package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	// patience is how long a request waits for the broker before its entry is queued.
	patience  = 2 * time.Second
	maxQueued = 10_000
	// Anyone can cause a refusal, so after a burst only one in each refusalEvery gets an entry.
	refusalBurst = 30
	refusalEvery = 10 * time.Second
	countEvery   = time.Minute
)

// ErrFull refuses a read that could not be recorded.
var ErrFull = errors.New("the broker is away and the audit log's queue is full, so nothing more can be read until it is back")

// Log records what must go on while the broker is away: reading and signing in. It is safe for concurrent use.
type Log struct {
	bus *bus.Bus
	log zerolog.Logger

	refusals *rate.Limiter
	skipped  atomic.Int64

	mu    sync.Mutex
	queue []Entry
}

// NewLog returns a log whose Run the caller must start.
func NewLog(b *bus.Bus, log zerolog.Logger) *Log {
	return &Log{bus: b, log: log, refusals: rate.NewLimiter(rate.Every(refusalEvery), refusalBurst)}
}

// Note writes an entry, or queues it for Run. A queued entry also goes to the process's own log, which outlives a crash.
func (l *Log) Note(ctx context.Context, entry Entry) error {
	if len(l.queued()) == 0 {
		soon, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		if Write(soon, l.bus, entry) == nil {
			return nil
		}
	}
	l.mu.Lock()
	full := len(l.queue) >= maxQueued
	if !full {
		l.queue = append(l.queue, entry)
	}
	l.mu.Unlock()
	if full {
		return ErrFull
	}
	l.log.Error().Any("audit", entry).Msg("the broker does not take this audit entry; it waits in memory")
	return nil
}

// NoteRefusal is Note for a refused sign-in. Those past the bound are only counted.
func (l *Log) NoteRefusal(ctx context.Context, entry Entry) {
	if !l.refusals.Allow() || l.Note(ctx, entry) != nil {
		l.skipped.Add(1)
	}
}

func (l *Log) queued() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.queue)
}

// Run writes the queue and the count of refusals, until ctx ends and once more then.
func (l *Log) Run(ctx context.Context) error {
	for counted, more := time.Now(), true; more; {
		more = pause.For(ctx, time.Second)
		if !more || time.Since(counted) >= countEvery {
			counted = time.Now()
			l.countRefusals(ctx)
		}
		l.flush(ctx)
	}
	if left := len(l.queued()); left > 0 {
		l.log.Error().Int("entries", left).Msg("stopping with audit entries that the broker never took; they are in this log only")
	}
	return nil
}

func (l *Log) countRefusals(ctx context.Context) {
	n := l.skipped.Swap(0)
	if n > 0 && l.Note(ctx, By(auth.Token{}, auth.AnyTenant, "signin.refuse", "", fmt.Sprintf("%d more were refused, too many to list", n))) != nil {
		l.skipped.Add(n)
	}
}

func (l *Log) flush(ctx context.Context) {
	for batch := range slices.Chunk(l.queued(), 500) {
		soon, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*patience)
		err := Write(soon, l.bus, batch...)
		cancel()
		if err != nil {
			return
		}
		l.mu.Lock()
		l.queue = l.queue[len(batch):]
		l.mu.Unlock()
	}
}
