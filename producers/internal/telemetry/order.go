package telemetry

import (
	"cmp"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// sorter holds records until those that should come before them have had time to arrive.
// Spans are exported when they end, so a parent, which may name the session, follows its children.
type sorter struct {
	held []*held
	size int
	// facts has each trace's session, the texts that went out, and the tools of released spans.
	facts recent[string]
	// calls has what went out of each call, and latest a session's last few of them.
	calls  recent[*reported]
	latest recent[[]*reported]
}

func (s *sorter) add(items []*held, now time.Time) {
	s.learnSessions(items)
	s.joinTraces(items)
	for _, h := range items {
		if h.event.Kind != "" {
			h.arrived, s.held, s.size = now, append(s.held, h), s.size+h.size()
		} else if h.server != "" {
			s.facts.set(h.key("server", h.event.Session, convert.ClaudeServer(h.server)), h.server)
		}
	}
}

// release returns, in order, what arrived by the deadline, and whatever began before that had ended in the same session.
// A partial call waits longer by lag, because spans and logs are exported on timers of their own.
func (s *sorter) release(deadline time.Time, lag time.Duration) []schemas.Event {
	until := map[string]time.Time{}
	for _, h := range s.held {
		if h.arrived.After(deadline) {
			break
		}
		if key := h.key(s.session(h)); !h.end.Before(until[key]) && (!h.partial || !h.arrived.Add(lag).After(deadline)) {
			until[key] = h.end
		}
	}
	if len(until) == 0 {
		return nil
	}
	var due []*held
	s.held = slices.DeleteFunc(s.held, func(h *held) bool {
		end, ok := until[h.key(s.session(h))]
		if ok = ok && !h.start.After(end); ok {
			h.event.Session, due, s.size = s.session(h), append(due, h), s.size-h.size()
		}
		return ok
	})
	slices.SortStableFunc(due, func(a, b *held) int {
		if a.start.IsZero() && b.start.IsZero() && a.signal == inHistory && b.signal == inHistory {
			return 0 // Without times, the order of messages is all there is.
		}
		return cmp.Or(a.start.Compare(b.start), rank(a.event.Kind)-rank(b.event.Kind), b.end.Compare(a.end), cmp.Compare(a.id, b.id))
	})

	var events []schemas.Event
	for _, h := range s.distinctCalls(s.distinctTexts(due)) {
		if h.server != "" {
			h.server = cmp.Or(s.facts.get(h.key("server", h.event.Session, h.server)), h.server)
		}
		events = append(events, h.events()...)
	}
	// Being stable, this puts a result before a call of the same instant, and after its own.
	slices.SortStableFunc(events, func(a, b schemas.Event) int { return a.Time.Compare(b.Time) })
	return events
}

func rank(kind schemas.Kind) int {
	return slices.Index([]schemas.Kind{schemas.KindPrompt, schemas.KindReply, schemas.KindCall}, kind)
}
