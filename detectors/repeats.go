package detectors

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// eventsKept is how many of a session's latest event ids are known as repeats, at least.
	eventsKept = 1 << 14
	// reportsKept does the same for calls that two emitters report, which arrive close together.
	reportsKept = 256
	blocksKept  = 16
)

// ownID returns the id under which an event is judged. That is its own, unless it is in use for other content.
// Two emitters give one call the same id and word it differently, so between them only the kind and the call id must agree.
func (s *Session) ownID(e *schemas.Event) string {
	// The product's own records say what they are by their id, and an empty event has nothing to judge.
	if e.Kind.Reserved() || len(e.Tool)+len(e.Text)+len(e.Instructions)+len(e.Args)+len(e.Result)+len(e.Tools) == 0 {
		return e.ID
	}
	gist := xxh3.HashStringSeed(e.CallID, xxh3.HashString(string(e.Kind)))
	content := gist
	for _, text := range [...]string{e.Cwd, e.Server, e.Tool, e.Text, e.Instructions} {
		content = xxh3.HashStringSeed(text, content)
	}
	for _, raw := range [...][]byte{e.Args, e.Result, e.Tools} {
		content = xxh3.HashSeed(raw, content)
	}
	if e.CallID == "" && e.Tool != "" {
		gist = content
	}
	const kept = 2 * eventsKept // Each event has two entries.
	if s.state.Contents.Keep(xxh3.HashString(e.ID), gist, kept) &&
		s.state.Contents.Keep(xxh3.HashStringSeed(e.ID, xxh3.HashString(e.Source)), content, kept) {
		return e.ID
	}
	return fmt.Sprintf("%s~%016x", e.ID, content)
}

// block is a verdict that a resent event must get again.
type block struct {
	Event       uint64 `json:"event"`
	Report      uint64 `json:"report"`
	Reason      string `json:"reason"`
	Ask         string `json:"ask,omitzero"`
	Fingerprint string `json:"fingerprint,omitzero"`
}

// reportKey is the same for a call or a result, whichever emitter reports it.
func reportKey(e *schemas.Event) uint64 {
	return xxh3.HashStringSeed(e.CallID, xxh3.HashStringSeed(e.Tool, xxh3.HashString(string(e.Kind))))
}

// repeats reports whether the session has had this event, under its id or from another emitter, and its block if it got one.
func (s *Session) repeats(e *schemas.Event) (bool, block) {
	id, report := xxh3.HashString(e.ID), reportKey(e)
	repeat, reported := s.state.Events.Has(id), false
	s.state.Events.Add(id, eventsKept)
	if !repeat && e.CallID != "" && e.Source != "" {
		own := xxh3.HashStringSeed(e.Source, report)
		// A report without content does not stand in for one that has it.
		bare := len(e.Args)+len(e.Result) <= len("{}")
		reported = !s.state.Reports.Has(own) && (s.state.Reports.Has(report) || bare && s.state.Reports.Has(^report))
		s.state.Reports.Add(own, reportsKept)
		if bare {
			s.state.Reports.Add(^report, reportsKept)
		} else {
			s.state.Reports.Add(report, reportsKept)
		}
	}
	for _, b := range slices.Backward(s.state.Blocks) {
		if repeat && b.Event == id || reported && b.Report == report {
			return true, b
		}
	}
	return repeat || reported, block{}
}

func (s *Session) keepBlock(e *schemas.Event, f *schemas.Finding) {
	kept := slices.Delete(s.state.Blocks, 0, max(0, len(s.state.Blocks)+1-blocksKept))
	s.state.Blocks = append(kept, block{xxh3.HashString(e.ID), reportKey(e), f.Block, f.Ask, f.Fingerprint})
}
