package telemetry

import (
	"cmp"
	"slices"
)

// thread ties a request to a model to the other requests of its conversation, which may each have a trace of their own.
// The journal stores it. Its digests take content only as outlines and lengths.
type thread struct {
	// Name is the same in each request from the first call on. It is empty if the model's ids are not unique.
	Name string `json:"name,omitempty"`
	// Opens says that the request holds no call yet.
	Opens bool `json:"opens,omitempty"`
	// Alone says that no other spans are expected in the trace.
	Alone bool `json:"alone,omitempty"`
	// Nested marks the input of an agent that something else in the trace started.
	Nested bool `json:"nested,omitempty"`
	// After sums up the caller and the request, and Before is the After of the request that it continues.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// CallBefore and CallAfter do the same by the latest call alone, for agents that drop their oldest messages.
	CallBefore string `json:"call_before,omitempty"`
	CallAfter  string `json:"call_after,omitempty"`
}

func (s *sorter) learnSessions(items []*held) {
	for _, h := range items {
		if h.event.Kind == "" && h.server == "" {
			s.facts.set(h.key("session", h.trace), h.event.Session)
		}
	}
}

// nameSessions gives the items the sessions of their traces, as far as those are known.
func (s *sorter) nameSessions(items []*held) {
	s.learnSessions(items)
	for _, h := range items {
		h.event.Session = cmp.Or(h.event.Session, s.facts.get(h.key("session", h.trace)))
	}
}

// session prefers a name that the sender gave, then the conversation that the trace is part of.
func (s *sorter) session(h *held) string {
	if named := cmp.Or(h.event.Session, s.facts.get(h.key("session", h.trace))); named != "" {
		return named
	}
	if joined := s.facts.get(h.key("joined", h.trace)); joined != "" {
		return cmp.Or(s.facts.get(h.key("session", joined)), joined)
	}
	return cmp.Or(h.trace, "unknown")
}

// joinTraces finds the conversation of each request that names no session.
func (s *sorter) joinTraces(items []*held) {
	items = slices.DeleteFunc(slices.Clone(items), func(h *held) bool { return h.event.Kind == "" || h.event.Session != "" || h.trace == "" })
	slices.SortStableFunc(items, func(a, b *held) int { return a.start.Compare(b.start) })
	done := map[string]bool{}
	for _, h := range items {
		// A request is known by its first item. That item's text tells apart what the digests cannot.
		request := h.key(h.trace, h.span)
		if done[request] {
			continue
		}
		done[request] = true
		key, t := h.key("joined", h.trace), h.thread
		joined := s.facts.get(key)
		if t == nil {
			s.facts.set(key, cmp.Or(joined, h.trace))
			continue
		}
		if joined == "" {
			joined = s.conversation(h)
		}
		s.facts.set(key, joined)
		if t.Name == "" {
			s.facts.set(h.key("after", t.After, h.event.Text), joined)
		} else if s.facts.set(h.key("thread", t.Name), joined); t.Opens {
			s.facts.set(h.key("opened", t.Name), "yes")
		}
		if t.CallAfter != "" {
			s.facts.set(h.key("after", t.CallAfter), joined)
		}
	}
}

// conversation returns the session of the first request in a trace.
func (s *sorter) conversation(h *held) string {
	t := h.thread
	// A cache gives a second run the first one's ids.
	again := t.Opens && s.facts.get(h.key("opened", t.Name)) != ""
	if known := s.facts.get(h.key("thread", t.Name)); known != "" && !again {
		return known
	}
	// Two conversations may begin alike. Only one of them continues a request, and the other starts a session with all its history.
	if before := s.facts.get(h.key("after", t.Before, h.event.Text)); before != "" {
		if next := h.key("next", t.Before, before); cmp.Or(s.facts.get(next), t.After) == t.After {
			s.facts.set(next, t.After)
			return before
		}
	}
	if before := s.facts.get(h.key("after", t.CallBefore)); before != "" && t.Name != "" {
		return before
	}
	if t.Alone && t.Name != "" && !again {
		return t.Name // It needs no memory, so it is the same after a restart.
	}
	return h.trace
}
