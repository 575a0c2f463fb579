package collector

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/schemas"
)

// verdicts matches findings to the requests that wait for them.
type verdicts struct {
	mu sync.Mutex
	// sessions holds the open questions by session key, so that most findings need no parsing.
	sessions map[string]map[*waiter]map[string][]*question
}

// waiter is one request's questions, in the order of its events.
type waiter struct {
	all       *verdicts
	questions []*question
}

type question struct {
	key, session, eventID, callID string
	finding                       *schemas.Finding
	// answered is closed once the finding is there.
	answered chan struct{}
}

func newVerdicts() *verdicts {
	return &verdicts{sessions: map[string]map[*waiter]map[string][]*question{}}
}

func (v *verdicts) newWaiter() *waiter { return &waiter{all: v} }

func (v *verdicts) take(r bus.Record) {
	v.mu.Lock()
	wanted := v.sessions[r.Key] != nil
	v.mu.Unlock()
	var finding schemas.Finding
	if !wanted || json.Unmarshal(r.Value, &finding) != nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, byEvent := range v.sessions[r.Key] {
		// Events that share an id may differ, and each gets a finding in its turn.
		if open := byEvent[finding.EventID]; len(open) > 0 {
			q := open[0]
			q.finding = &finding
			close(q.answered)
			byEvent[finding.EventID] = open[1:]
		}
	}
}

// expect must come before the event is published, or its finding could pass unseen.
func (w *waiter) expect(key string, e *schemas.Event) {
	q := &question{key: key, session: e.Session, eventID: e.ID, callID: e.CallID, answered: make(chan struct{})}
	w.questions = append(w.questions, q)
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	if w.all.sessions[key] == nil {
		w.all.sessions[key] = map[*waiter]map[string][]*question{}
	}
	waiters := w.all.sessions[key]
	if waiters[w] == nil {
		waiters[w] = map[string][]*question{}
	}
	waiters[w][e.ID] = append(waiters[w][e.ID], q)
}

// wait returns the questions that were answered within the limit.
func (w *waiter) wait(ctx context.Context, limit time.Duration) (answered []*question) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, q := range w.questions {
		select {
		case <-q.answered:
		case <-ctx.Done():
		}
	}
	for _, q := range w.questions {
		select {
		case <-q.answered:
			answered = append(answered, q)
		default:
		}
	}
	return answered
}

func (w *waiter) leave() {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	for _, q := range w.questions {
		if delete(w.all.sessions[q.key], w); len(w.all.sessions[q.key]) == 0 {
			delete(w.all.sessions, q.key)
		}
	}
}
