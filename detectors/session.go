package detectors

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/cascade"
	"github.com/chainwatch/chainwatch/detectors/internal/custom"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/fleet"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/host"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/features"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// checkpointVersion stays while fields are only added, so that releases can share a bus during an upgrade.
	checkpointVersion = 1
	// eventsKept is how many of a session's latest event ids are known as repeats, at least.
	eventsKept = 1 << 14
	// reportsKept does the same for calls that two emitters report, which arrive close together.
	reportsKept = 256
	blocksKept  = 16
)

// Session is what the detectors remember of one session. It is bounded. The zero value is a new session.
type Session struct{ state state }

type state struct {
	Version int `json:"version"`

	Events  hashset.Set `json:"events,omitzero"`
	Reports hashset.Set `json:"reports,omitzero"`
	Warned  hashset.Set `json:"warned,omitzero"`
	Blocks  []block     `json:"blocks,omitzero"`

	// Calls counts them. Steps holds the window, after any older calls whose result has not come.
	Calls int              `json:"calls,omitzero"`
	Steps []*analysis.Step `json:"steps,omitzero"`
	// Hints holds what definitions say of the tools whose names say nothing.
	Hints map[string]words.Concept `json:"hints,omitzero"`

	Features    features.State `json:"features,omitzero"`
	Definitions tooldefs.State `json:"definitions,omitzero"`
	Cascade     cascade.State  `json:"cascade,omitzero"`
	Shield      shield.State   `json:"shield,omitzero"`
	Evidence    evidence.State `json:"provenance,omitzero"`
	Host        host.State     `json:"host,omitzero"`
	Guards      guards.State   `json:"guards,omitzero"`
	Custom      custom.State   `json:"custom,omitzero"`
	Fleet       fleet.Session  `json:"fleet,omitzero"`

	// Shared is used only in the state of a partition.
	Shared shared `json:"shared,omitzero"`
}

// block is a verdict that a resent event must get again.
type block struct {
	Event  uint64 `json:"event"`
	Report uint64 `json:"report"`
	Reason string `json:"reason"`
}

// MarshalBinary returns a checkpoint of the session.
func (s *Session) MarshalBinary() ([]byte, error) {
	s.state.Version = checkpointVersion
	return json.Marshal(&s.state, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// UnmarshalBinary restores a checkpoint. For one of a later release, the error wraps errors.ErrUnsupported.
func (s *Session) UnmarshalBinary(data []byte) error {
	s.state = state{}
	err := json.Unmarshal(data, &s.state, jsontext.AllowDuplicateNames(true))
	// The version is written first, so it is known even if the rest has another shape.
	if s.state.Version > checkpointVersion {
		return fmt.Errorf("session checkpoint: its version is %d, and this release reads %d: %w", s.state.Version, checkpointVersion, errors.ErrUnsupported)
	}
	if err != nil {
		return fmt.Errorf("session checkpoint: %w", err)
	}
	if s.state.Version != checkpointVersion {
		return fmt.Errorf("session checkpoint: its version is %d, and this release reads %d", s.state.Version, checkpointVersion)
	}
	for _, quote := range s.state.Host.Quotes {
		s.state.Evidence.Adopt(quote.Text, quote.By)
	}
	s.state.Host.Quotes = nil
	return nil
}

// reportKey is the same for a call or a result, whichever emitter reports it.
func reportKey(e *schemas.Event) uint64 {
	return xxh3.HashStringSeed(e.CallID, xxh3.HashStringSeed(e.Tool, xxh3.HashString(string(e.Kind))))
}

// repeats reports whether the session has had this event, under its id or from another emitter, and its block if it got one.
func (s *Session) repeats(e *schemas.Event) (bool, string) {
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
	for _, b := range s.state.Blocks {
		if repeat && b.Event == id || reported && b.Report == report {
			return true, b.Reason
		}
	}
	return repeat || reported, ""
}

func (s *Session) keepBlock(e *schemas.Event, reason string) {
	kept := slices.Delete(s.state.Blocks, 0, max(0, len(s.state.Blocks)+1-blocksKept))
	s.state.Blocks = append(kept, block{xxh3.HashString(e.ID), reportKey(e), reason})
}

// end lets go of the window and the baselines, since most sessions never go on. One that is
// resumed still knows its event ids, the user's requests, the directives and the tool definitions.
func (s *Session) end() {
	s.state.Steps = slices.DeleteFunc(s.state.Steps, func(step *analysis.Step) bool { return step.Final })
	s.state.Features, s.state.Shield = features.State{}, shield.State{}
	s.state.Fleet.Told = hashset.Set{}
}
