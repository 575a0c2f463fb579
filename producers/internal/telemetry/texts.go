package telemetry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

// distinctTexts drops the prompts and replies that the session has had, and those that may not be the user's.
func (s *sorter) distinctTexts(due []*held) []*held {
	for _, h := range due {
		if h.event.Kind == schemas.KindPrompt && h.signal == inLog {
			s.facts.set(h.key("logs prompts", h.event.Session), "yes")
		}
	}
	taken := map[string]bool{}
	return slices.DeleteFunc(due, func(h *held) bool {
		if h.event.Kind == schemas.KindCall {
			s.facts.set(h.key("called", h.trace), "yes")
			return false
		}
		// Streams are joined with or without spaces.
		text := h.key(h.event.Session, string(h.event.Kind), strings.Join(strings.Fields(h.event.Text), ""))
		isNew := s.isNew(h, text) && !taken[text+h.name]
		taken[text+h.name] = true
		return !isNew
	})
}

// isNew notes a text under its key, and reports whether it is to go out.
func (s *sorter) isNew(h *held, key string) bool {
	const seen, awaitsLog = "seen", "its log event may follow"
	before := s.facts.get(key)
	if before == "" {
		s.facts.set(key, seen)
	}
	switch {
	case h.event.Kind != schemas.KindPrompt:
		return before == "" || !h.earlier
	case h.event.Origin == "agent" && h.thread != nil && h.thread.Before == "":
		// A later request with no turn of the model's is an errand, such as a summary of what the session has read.
		return before == "" && s.speaksForUser(h)
	case h.event.Origin != "":
		return before == ""
	case h.signal == inLog:
		s.facts.set(key, seen)
		return before != awaitsLog
	case !s.speaksForUser(h) || before != "" && h.earlier:
		return false
	}
	s.facts.set(key, awaitsLog)
	return true
}

// speaksForUser admits the prompts of a trace's first request. In later ones, role user may hold a tool's output or another agent's words.
// An agent that logs its prompts knows better still.
func (s *sorter) speaksForUser(h *held) bool {
	if h.thread != nil && h.thread.Nested && s.facts.get(h.key("called", h.trace)) != "" {
		return false
	}
	key, request := h.key("prompt", cmp.Or(h.trace, h.span, h.end.String())), "in "+h.span
	if s.facts.get(key) == "" {
		s.facts.set(key, request)
	}
	return s.facts.get(key) == request && s.facts.get(h.key("logs prompts", h.event.Session)) == ""
}
