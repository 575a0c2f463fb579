// Package fleet finds what no single session shows. See docs/fleet.md.
//
// Watch runs beside the session detectors and reduces an event to sightings, each
// about one subject: a destination, a server, a tool, a host. Apply folds a sighting
// into the state of its subject, and so raises alerts and makes indicators.
// Recognize holds later events against those indicators.
package fleet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// version is that of sightings and states.
	version   = 1
	nameBytes = 200
	textBytes = 700
)

// Detector is safe for concurrent use on different states.
type Detector struct {
	config  Config
	shield  shield.Config
	ruleset string
	rules   map[string]schemas.Rule
	// local says that indicators cost nothing to pass on, so none is deferred.
	local bool
}

// New returns a detector whose alerts carry the ruleset. The config has been validated.
func New(config Config, baselines shield.Config, ruleset string) *Detector {
	d := &Detector{config: config, shield: baselines, ruleset: ruleset, rules: map[string]schemas.Rule{}}
	for _, rule := range Rules() {
		d.rules[rule.Name] = rule
	}
	return d
}

// Outcome is what follows from a sighting.
type Outcome struct {
	// Alerts may be about any session of the tenant.
	Alerts []schemas.Alert
	// Indicators are for all sessions to know.
	Indicators []Indicator
	// Habits are for all sessions too.
	Habits []Habits
	// Sightings are for other subjects.
	Sightings []Sighting
}

// State is what a tenant's fleet remembers of one subject. It is bounded. The zero value knows nothing.
type State struct{ subject subject }

// subject has one of its parts set.
type subject struct {
	Version     int          `json:"version"`
	Tenant      string       `json:"tenant,omitzero"`
	Campaigns   *campaigns   `json:"campaigns,omitzero"`
	Destination *destination `json:"destination,omitzero"`
	Server      *server      `json:"server,omitzero"`
	Tool        *tool        `json:"tool,omitzero"`
	Host        *host        `json:"host,omitzero"`
	Inventory   *inventory   `json:"inventory,omitzero"`
	Emitters    *emitters    `json:"emitters,omitzero"`
	// Limits has the time at which each bound was last reported.
	Limits map[string]time.Time `json:"limits,omitzero"`
}

// MarshalBinary returns a checkpoint.
func (s *State) MarshalBinary() ([]byte, error) {
	s.subject.Version = version
	return json.Marshal(&s.subject, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// UnmarshalBinary restores a checkpoint. For one of a later release, the error wraps errors.ErrUnsupported.
func (s *State) UnmarshalBinary(data []byte) error {
	s.subject = subject{}
	err := json.Unmarshal(data, &s.subject, jsontext.AllowDuplicateNames(true))
	// The version is written first, so it is known even if the rest has another shape.
	if s.subject.Version > version {
		return fmt.Errorf("fleet checkpoint: its version is %d, and this release reads %d: %w", s.subject.Version, version, errors.ErrUnsupported)
	}
	if err != nil {
		return fmt.Errorf("fleet checkpoint: %w", err)
	}
	if s.subject.Version != version {
		return fmt.Errorf("fleet checkpoint: its version is %d, and this release reads %d", s.subject.Version, version)
	}
	return nil
}

// step is one sighting being applied.
type step struct {
	*Detector
	*Sighting
	subject *subject
	out     Outcome
}

// Apply folds a sighting into the state of its Key. The same sighting again adds no alert with a new id.
func (d *Detector) Apply(state *State, sighting *Sighting) Outcome {
	in := &state.subject
	in.Tenant = sighting.Tenant
	s := &step{Detector: d, Sighting: sighting, subject: in}
	switch {
	case s.Attack != nil:
		made(&in.Campaigns).attack(s)
	case s.Verdict != nil:
		made(&in.Campaigns).verdict(s)
	case s.Wanted != nil:
		made(&in.Campaigns).want(s)
	case s.Unsearched != "":
		s.limit(schemas.Warning, "history", s.Unsearched)
	case s.Visit != nil:
		made(&in.Destination).visit(s)
	case s.Proposal != nil:
		made(&in.Destination).propose(s)
	case s.Listed != nil:
		made(&in.Server).list(s)
	case s.Answer != nil:
		made(&in.Tool).answer(s)
	case s.Left != nil || s.Used != nil:
		made(&in.Host).relay(s)
	case s.Names != nil:
		made(&in.Inventory).see(s)
	case s.Beat:
		made(&in.Emitters).beat(s)
	case s.Tick:
		made(&in.Emitters).tick(s)
	}
	return s.out
}

func made[T any](part **T) *T {
	if *part == nil {
		*part = new(T)
	}
	return *part
}

// raise adds an alert at a witness's event, and returns it for further details.
func (s *step) raise(at *Witness, rule string, severity schemas.Severity, group string, evidence schemas.Evidence) *schemas.Alert {
	s.out.Alerts = append(s.out.Alerts, s.alert(s.Tenant, at, rule, severity, group, evidence))
	return &s.out.Alerts[len(s.out.Alerts)-1]
}

func (d *Detector) alert(tenant string, at *Witness, rule string, severity schemas.Severity, group string, evidence schemas.Evidence) schemas.Alert {
	return schemas.Alert{
		V: schemas.Version, ID: schemas.AlertID(tenant, at.Session, rule, at.EventID, severity), Time: at.Time, Received: at.Received,
		Tenant: tenant, Session: at.Session, Agent: at.Agent, Host: at.Host, User: at.User, Token: at.Token, Verified: at.Verified,
		EventID: at.EventID, CallID: at.CallID, Server: at.Server, Tool: at.Tool,
		Rule: rule, Severity: severity, Title: d.rules[rule].Title, References: d.rules[rule].References, Ruleset: d.ruleset,
		Group: group, Evidence: analysis.RedactQuotes(evidence),
	}
}

func hash(parts ...string) (sum uint64) {
	for _, part := range parts {
		sum = xxh3.HashStringSeed(part, sum+1)
	}
	return sum
}

func short(parts ...string) uint32 { return uint32(hash(parts...)) }

// groupOf names an incident by its kind and by what sets it apart.
func groupOf(kind string, parts ...string) string {
	return fmt.Sprintf("%s-%x", kind, binary.BigEndian.AppendUint64(nil, hash(parts...))[:6])
}

// push appends to a list that keeps its latest limit items.
func push[T any](list []T, item T, limit int) []T {
	return append(slices.Delete(list, 0, max(0, len(list)+1-limit)), item)
}

// join adds an item to a set that keeps its latest limit members, and reports whether it was new.
func join[T comparable](set *[]T, item T, limit int) bool {
	if slices.Contains(*set, item) {
		return false
	}
	*set = push(*set, item, limit)
	return true
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func clip(name string) string {
	if len(name) <= nameBytes {
		return name
	}
	return analysis.Clip(name, nameBytes)
}

func toolName(server, tool string) string {
	if server == "" || tool == "" {
		return cmp.Or(tool, server)
	}
	return server + "/" + tool
}
