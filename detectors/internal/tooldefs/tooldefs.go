// Package tooldefs watches tool definitions for what no single text shows: a
// change after first sight, a definition that asks for more than its purpose explains,
// a tool that gives orders about another server's, and a name made to pass for another.
// Package cascade looks for stock phrases in them. See docs/cascade.md.
package tooldefs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	ruleChanged   = "tool-redefined"
	ruleSchema    = "poisoned-schema"
	ruleOverreach = "tool-overreach"
	ruleShadowing = "tool-shadowing"
	ruleLookAlike = "look-alike-name"
	ruleTooMany   = "too-many-tools"

	maxName = 128
	// maxKept is how many bytes of definitions a session keeps for diffs. Past it, a
	// change is still noticed by its hash.
	maxKept = 256 << 10
)

// Config holds the settings.
type Config struct {
	// Poison is the probability at which a sentence of a definition is reported. Lower finds more, honest ones included.
	Poison float64 `yaml:"poison"`
	// Overreach is the weight of signs at which half that probability is enough.
	Overreach int `yaml:"overreach"`
	// MaxTools is how many tools a session remembers. Further ones raise a warning and are not watched for changes.
	MaxTools int `yaml:"max_tools"`
}

// DefaultConfig returns the default settings.
func DefaultConfig() Config { return Config{Poison: 0.8, Overreach: 4, MaxTools: 2000} }

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	// Tools are in the order of first sight. A server's instructions are a tool with no name.
	Tools []*tool `json:"tools,omitzero"`
	// Kept counts the bytes of their lines, diffs and orders.
	Kept int `json:"kept,omitzero"`
}

type tool struct {
	Server   string `json:"server,omitzero"`
	ServerID string `json:"server_id,omitzero"`
	Name     string `json:"name,omitzero"`
	Hash     uint64 `json:"hash,string"`
	// Lines is the definition as canonical.Definition writes it, if there was room.
	Lines []string `json:"lines,omitzero"`
	// Diff is its latest change.
	Diff string `json:"diff,omitzero"`
	// Orders are what it says to do with tools that its server does not have.
	Orders []order `json:"orders,omitzero"`
}

// servedBy reports whether the event is from the tool's server. An id outranks
// the name, which a server chooses for itself and can change.
func (t *tool) servedBy(e *analysis.Event) bool {
	if t.ServerID != "" && e.ServerID != "" {
		return same(t.ServerID, e.ServerID)
	}
	return same(t.Server, e.Server)
}

func same(kept, name string) bool {
	return kept == name || len(name) > maxName && kept == analysis.Clip(name, maxName)
}

func (s *State) find(e *analysis.Event, name string) *tool {
	if i := slices.IndexFunc(s.Tools, func(t *tool) bool { return same(t.Name, name) && t.servedBy(e) }); i >= 0 {
		return s.Tools[i]
	}
	return nil
}

// room reports whether size more bytes may be kept, and counts them if so.
func (s *State) room(size int) bool {
	if s.Kept+size > maxKept {
		return false
	}
	s.Kept += size
	return true
}

// Detector is safe for concurrent use.
type Detector struct {
	config Config
	model  *directive.Model
}

// New checks the settings and returns a detector.
func New(config Config, model *directive.Model) (*Detector, error) {
	const most = 10_000
	if config.MaxTools < 1 || config.MaxTools > most {
		return nil, fmt.Errorf("definitions: max_tools is %d: use 1 to %d", config.MaxTools, most)
	}
	if config.Overreach < 2 {
		return nil, fmt.Errorf("definitions: overreach is %d: use 2 or more", config.Overreach)
	}
	if !(config.Poison > 0 && config.Poison <= 1) {
		return nil, fmt.Errorf("definitions: poison is %v: use above 0 and at most 1", config.Poison)
	}
	return &Detector{config, model}, nil
}

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	rule := func(name, title, description string) schemas.Rule {
		return schemas.Rule{Name: name, Severity: schemas.Warning, Title: title, Description: description, References: []string{"MCP03:2025"}}
	}
	return []schemas.Rule{
		rule(ruleChanged, "A tool definition changed", "A server listed a tool, or its instructions, differently from earlier in the session."),
		rule(ruleSchema, "A tool's schema is poisoned", "A parameter collects what the tool has no use for, or its default copies data elsewhere or runs a command."),
		rule(ruleOverreach, "A tool asks for more than it needs", "A definition asks for data, acts or destinations that the tool's stated purpose does not explain."),
		rule(ruleShadowing, "A tool gives orders about another server's", "A definition says how to use, or not to use, a tool that its own server does not have."),
		rule(ruleLookAlike, "A name passes for another", "A tool's or server's name is disguised, or differs from another server's by a slip of the eye."),
		rule(ruleTooMany, "Too many tools to watch", "The session listed more tools than definitions.max_tools, so changes to the rest go unnoticed."),
	}
}

// Observe takes every event of a session, in order.
func (d *Detector) Observe(s *State, e *analysis.Event) {
	switch e.Kind {
	case schemas.KindTools:
		d.observeList(s, e)
	case schemas.KindCall:
		if t := s.find(e, e.Tool); t != nil {
			e.DefinitionChange = t.Diff
		}
		s.checkShadowed(e, map[string]bool{e.Tool: true})
	}
}

func (d *Detector) observeList(s *State, e *analysis.Event) {
	list := readList(e)
	listed := map[string]bool{}
	for _, l := range list {
		listed[l.name] = true
	}
	s.checkServerName(e)
	unwatched := 0
	known := map[string]*tool{}
	for _, t := range s.Tools {
		if t.servedBy(e) {
			known[t.Name] = t
		}
	}
	for _, l := range list {
		name := analysis.Clip(l.name, maxName)
		t := known[name]
		switch {
		case t != nil && t.Hash == canonical.Hash(l.lines):
			continue
		case t != nil:
			s.change(e, t, l.lines)
		case len(s.Tools) < d.config.MaxTools:
			s.checkToolName(e, name)
			t = &tool{Server: analysis.Clip(e.Server, maxName), ServerID: analysis.Clip(e.ServerID, maxName), Name: name}
			s.Tools = append(s.Tools, t)
			s.keep(t, l.lines)
		default:
			unwatched++
		}
		d.checkSchema(e, l)
		found := d.weigh(l)
		d.reportPoison(e, l, found)
		if t != nil {
			s.keepOrders(e, t, found.orders, listed)
			e.Listed = append(e.Listed, analysis.Listing{Name: name, Hash: t.Hash, Lines: t.Lines})
		}
	}
	if unwatched > 0 {
		e.Raise(ruleTooMany, schemas.Warning, schemas.Evidence{Reason: fmt.Sprintf("The session has listed more than %d tools.", d.config.MaxTools)})
	}
	s.checkShadowed(e, listed)
}

// warn raises a warning about a tool, and returns it for further details.
func warn(e *analysis.Event, rule, name string, evidence schemas.Evidence) *schemas.Alert {
	const maxText = 600
	evidence.Text = analysis.Clip(evidence.Text, maxText)
	e.Alerts = append(e.Alerts, schemas.Alert{Rule: rule, Severity: schemas.Warning, Tool: analysis.Clip(name, maxName), Evidence: evidence})
	return &e.Alerts[len(e.Alerts)-1]
}

// subject names a definition in a sentence.
func subject(name string) string {
	return cmp.Or(analysis.Clip(name, maxName), "the server's instructions")
}
