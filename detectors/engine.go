// Package detectors turns a session's events into findings. It does no I/O and
// reads no clock, so the same events in the same order give the same findings.
package detectors

import (
	"errors"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/cascade"
	"github.com/chainwatch/chainwatch/detectors/internal/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/host"
	"github.com/chainwatch/chainwatch/detectors/internal/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
	"github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"
)

// Engine runs all detectors. It is safe for concurrent use on different sessions.
type Engine struct {
	config      Config
	cascade     *cascade.Detector
	definitions *tooldefs.Detector
	shield      *shield.Detector
	host        *host.Detector
	guards      *guards.Detector
}

// New checks the settings and builds an engine.
func New(config Config) (*Engine, error) {
	e := &Engine{config: config}
	var errs [6]error
	if config.Profile != "default" && config.Profile != "strict" {
		errs[5] = fmt.Errorf("profile is %q: use default or strict", config.Profile)
	}
	e.cascade, errs[0] = cascade.New(config.Cascade)
	e.definitions, errs[1] = tooldefs.New(config.Definitions)
	e.shield, errs[2] = shield.New(config.Shield)
	e.host, errs[3] = host.New(config.Host)
	e.guards, errs[4] = guards.New(config.Guards)
	return e, errors.Join(errs[:]...)
}

// Rules describes the built-in rules.
func (e *Engine) Rules() []schemas.Rule {
	return slices.Concat(cascade.Rules(), tooldefs.Rules(), shield.Rules(), host.Rules(), guards.Rules())
}

// Session is what the detectors remember of one session. The zero value is a new session.
type Session struct{ state }

type state struct {
	Seen        hashset.Set
	Calls       []*analysis.Call
	Count       int
	Fields      map[string][]analysis.Field
	Cascade     cascade.State
	Definitions tooldefs.State
	Shield      shield.State
	Host        host.State
	Guards      guards.State
}

// MarshalBinary returns a checkpoint of the session.
func (s *Session) MarshalBinary() ([]byte, error) { return json.Marshal(&s.state) }

// UnmarshalBinary restores a checkpoint.
func (s *Session) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, &s.state) }

// Story returns the most likely stage of each of a session's steps, given all of them.
func (e *Engine) Story(steps []schemas.Step) []schemas.Stage {
	stages := make([]schemas.Stage, len(steps))
	for i, step := range steps {
		stages[i] = step.Stage
	}
	return stages
}

type noSources struct{}

func (noSources) Goal() string                { return "" }
func (noSources) Mentions(...string) bool     { return false }
func (noSources) Trace(string) analysis.Trace { return analysis.Trace{} }

// Observe takes a session's next event, which has its id, time and tenant and is redacted.
func (e *Engine) Observe(s *Session, event *schemas.Event) schemas.Finding {
	f := schemas.Finding{
		V: schemas.Version, Tenant: event.Tenant, Session: event.Session, EventID: event.ID, Kind: event.Kind,
		Time: event.Time, Received: event.Received, Agent: event.Agent, Host: event.Host, User: event.User,
	}
	if f.Repeat = s.Seen.Has(xxh3.HashString(event.ID)); f.Repeat {
		return f
	}
	s.Seen.Add(xxh3.HashString(event.ID), 1<<14)
	a := &analysis.Event{Event: event, Sources: noSources{}, Strict: e.config.Profile == "strict", Content: event.Text}
	switch event.Kind {
	case schemas.KindCall:
		s.Count++
		a.Call = &analysis.Call{Index: s.Count, ID: event.CallID, EventID: event.ID, Server: event.Server, Tool: event.Tool}
		s.Calls = append(s.Calls[max(0, len(s.Calls)-9):], a.Call)
		a.Fields, a.Content = analysis.Flatten(string(event.Args)), string(event.Args)
		a.Named = effect.Named(event.Tool, 0)
		if a.Command = a.Named.Command(a.Fields); a.Command != "" {
			script := shell.Parse(a.Command)
			a.Script = &script
		}
		a.Call.Effect = a.Named.Of(a.Fields, a.Script)
		if s.Fields == nil {
			s.Fields = map[string][]analysis.Field{}
		}
		s.Fields[event.CallID] = a.Fields
	case schemas.KindResult:
		a.Call = &analysis.Call{ID: event.CallID, Server: event.Server, Tool: event.Tool}
		if i := slices.IndexFunc(s.Calls, func(c *analysis.Call) bool { return c.ID == event.CallID }); i >= 0 {
			a.Call = s.Calls[i]
		}
		a.Content, a.Fields = analysis.Content(event.Result), s.Fields[event.CallID]
		delete(s.Fields, event.CallID)
	case schemas.KindTools:
		a.Definitions = analysis.Definitions(event.Tools)
	}
	a.Body, a.Recent = analysis.Body(a.Content), s.Calls
	a.Normal, a.Tricks = decode.Inspect(a.Body)
	a.Hidden = decode.Hidden(a.Normal)
	e.definitions.Observe(&s.Definitions, a)
	e.cascade.Observe(&s.Cascade, a)
	e.shield.Observe(&s.Shield, a)
	e.host.Observe(&s.Host, a)
	e.guards.Observe(&s.Guards, a)
	if c := a.Call; c != nil {
		f.Step = &schemas.Step{Index: c.Index, CallID: c.ID, Server: c.Server, Tool: c.Tool, Category: c.Category, Stage: 1, Final: event.Kind == schemas.KindResult}
	}
	for _, alert := range a.Alerts {
		alert.V, alert.Time, alert.Received, alert.Tenant, alert.Session = f.V, f.Time, f.Received, f.Tenant, f.Session
		alert.EventID, alert.CallID, alert.Server, alert.Tool = f.EventID, event.CallID, event.Server, event.Tool
		alert.ID = schemas.AlertID(f.Tenant, f.Session, alert.Rule, f.EventID, alert.Severity)
		f.Alerts = append(f.Alerts, alert)
	}
	return f
}
