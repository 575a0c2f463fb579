package auth

import (
	"context"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
)

const (
	// UseTable holds when each token was last used. It is apart from TokenTable, so that a use cannot undo a revocation.
	UseTable = "tokenuses"
	// useStep is how far that may lag, and so how often a busy token costs a write.
	useStep = 5 * time.Minute
	// useRetry is how long one write has before another is tried.
	useRetry = 30 * time.Second
)

type uses struct {
	table *bus.Table

	mu    sync.Mutex
	tried map[string]time.Time // by id
}

// LastUsed returns when any process last accepted a token, to within five minutes, or the zero time.
func (t *Tokens) LastUsed(id string) time.Time {
	value, _ := t.uses.table.Get(id)
	last, _ := time.Parse(time.RFC3339, string(value))
	return last
}

// Touch notes a use of a token, without waiting for the broker. Check calls it.
func (t *Tokens) Touch(id string) {
	now, u := time.Now(), t.uses
	if now.Sub(t.LastUsed(id)).Abs() < useStep {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Sub(u.tried[id]) < useRetry {
		return
	}
	u.tried[id] = now
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), useRetry)
		defer cancel()
		_ = u.table.Put(ctx, id, now.UTC().AppendFormat(nil, time.RFC3339)) // A later use tries again.
	}()
}
