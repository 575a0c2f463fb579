package detectors

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
)

// checkpointVersion stays while fields are only added, so that releases can share a bus during an upgrade.
const checkpointVersion = 1

// Session is what the detectors remember of one session. It is bounded. The zero value is a new session.
type Session struct{ state state }

type state struct {
	Version int `json:"version"`

	Events   hashset.Set   `json:"events,omitzero"`
	Contents hashset.First `json:"contents,omitzero"`
	Reports  hashset.Set   `json:"reports,omitzero"`
	Warned   hashset.Set   `json:"warned,omitzero"`
	Blocks   []block       `json:"blocks,omitzero"`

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

// end lets go of the window and the baselines, since most sessions never go on. One that is
// resumed still knows its event ids, the user's requests, the directives and the tool definitions.
func (s *Session) end() {
	s.state.Steps = slices.DeleteFunc(s.state.Steps, func(step *analysis.Step) bool { return step.Final })
	s.state.Features, s.state.Shield = features.State{}, shield.State{}
	s.state.Fleet.Told = hashset.Set{}
}
