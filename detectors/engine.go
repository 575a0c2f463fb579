// Package detectors turns a session's events into findings. It does no I/O and
// reads no clock, so the same events in the same order give the same findings.
package detectors

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/cascade"
	"github.com/chainwatch/chainwatch/detectors/internal/chainrules"
	"github.com/chainwatch/chainwatch/detectors/internal/custom"
	"github.com/chainwatch/chainwatch/detectors/internal/fleet"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/detectors/internal/host"
	"github.com/chainwatch/chainwatch/detectors/internal/provenance"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// rulesVersion goes up with each release that changes what the built-in rules find.
const rulesVersion = 1

// Engine runs all detectors. It is safe for concurrent use on different sessions.
type Engine struct {
	config    Config
	models    models
	detectors []detector
	rules     map[string]schemas.Rule
	ruleset   string
	guards    *guards.Detector
	// builtin includes the rules of detectors that are off. custom is nil without a rule file.
	builtin []RuleInfo
	custom  *custom.Set
	// fleet is nil if it is off.
	fleet *fleet.Detector
}

// detector is one idea. Each sees every event, with what those before it reported.
type detector struct {
	name    string
	rules   []schemas.Rule
	observe func(*Session, *analysis.Event)
}

// New checks the settings and builds an engine.
func New(config Config) (*Engine, error) {
	models, err := loadModels(config.ModelFiles)
	if err != nil {
		return nil, fmt.Errorf("models in %s: %w", config.Models, err)
	}
	return build(config, models)
}

func build(config Config, models models) (*Engine, error) {
	e := &Engine{config: config, models: models, rules: map[string]schemas.Rule{}}
	if err := errors.Join(config.check(), e.addDetectors()); err != nil {
		return nil, err
	}
	for _, d := range e.detectors {
		e.listBuiltin(d.name, d.rules)
	}
	e.listBuiltin("judge", verdictRules())
	e.listBuiltin("rules", custom.Rules())
	for _, name := range config.Off {
		i := slices.IndexFunc(e.detectors, func(d detector) bool { return d.name == name })
		if i < 0 {
			return nil, fmt.Errorf("off names %q, which is no detector or is named twice", name)
		}
		e.detectors = slices.Delete(e.detectors, i, i+1)
	}
	config.Models = ""
	settings, err := json.Marshal(config, json.Deterministic(true), durationsAsNumbers())
	e.ruleset = fmt.Sprintf("%d-%s-%08x", rulesVersion, config.Profile, uint32(xxh3.HashSeed(settings, models.digest)))
	if !slices.Contains(config.Off, "fleet") {
		e.fleet = fleet.New(config.Fleet, config.Shield, e.ruleset)
	}
	return e, err
}

func (e *Engine) addDetectors() error {
	c := e.config
	definitions, err1 := tooldefs.New(c.Definitions, e.models.classifier)
	patterns, err2 := cascade.New(c.Cascade)
	baselines, err3 := shield.New(c.Shield)
	origins, err4 := provenance.New(c.Provenance, e.models.classifier)
	machine, err5 := host.New(c.Host)
	limits, err6 := guards.New(c.Guards)
	e.guards = limits
	e.detectors = []detector{
		{"definitions", tooldefs.Rules(), func(s *Session, a *analysis.Event) { definitions.Observe(&s.state.Definitions, a) }},
		{"cascade", cascade.Rules(), func(s *Session, a *analysis.Event) { patterns.Observe(&s.state.Cascade, a) }},
		{"shield", shield.Rules(), func(s *Session, a *analysis.Event) { baselines.Observe(&s.state.Shield, a) }},
		{"provenance", provenance.Rules(), func(s *Session, a *analysis.Event) { origins.Observe(&s.state.Provenance, a) }},
		{"host", host.Rules(), func(s *Session, a *analysis.Event) { machine.Observe(&s.state.Host, a) }},
		{"guards", guards.Rules(), func(s *Session, a *analysis.Event) { limits.Observe(&s.state.Guards, a) }},
		{"chain", chainrules.Rules(), e.observeChain},
		// It runs in ObserveInFleet, since a session alone is no fleet.
		{"fleet", fleet.Rules(), func(*Session, *analysis.Event) {}},
	}
	return errors.Join(err1, err2, err3, err4, err5, err6, c.Chain.Validate(), c.Fleet.Validate())
}

// Rules describes the rules of the detectors that run.
func (e *Engine) Rules() []schemas.Rule {
	var rules []schemas.Rule
	for _, d := range e.detectors {
		rules = append(rules, d.rules...)
	}
	return append(rules, verdictRules()...)
}

// Observe takes a session's next event, which has its id, time and tenant and is redacted.
func (e *Engine) Observe(s *Session, event *schemas.Event) schemas.Finding {
	f, _ := e.observe(nil, s, event)
	return f
}

// observe works in the light of the notices that the session's partition has had, which may be nil and is not changed.
// It also returns the event's analysis, which is nil for a repeat.
func (e *Engine) observe(partition, s *Session, event *schemas.Event) (schemas.Finding, *analysis.Event) {
	f := schemas.Finding{
		V: schemas.Version, Tenant: event.Tenant, Session: event.Session, EventID: event.ID, Kind: event.Kind,
		Time: event.Time, Received: event.Received, Agent: event.Agent, Host: event.Host, User: event.User,
	}
	if f.Repeat, f.Block = s.repeats(event); f.Repeat {
		return f, nil
	}
	e = e.under(partition)
	if event.Kind == verdict.Kind {
		f.Alerts = e.judged(event)
		return f, nil
	}
	a := e.analyse(s, event)
	for _, d := range e.detectors {
		d.observe(s, a)
	}
	if a.Step != nil {
		f.Step = publish(a)
	}
	// The user's alerts stay out of the analysis, where the fleet would take them for signs of an attacker.
	var own []schemas.Alert
	if e.custom != nil {
		own = e.custom.Observe(&s.state.Custom, a, s.window(e.config.Chain.Window))
	}
	f.Alerts = e.finishAlerts(s, a, own)
	if f.Block = e.block(f.Alerts, a.Withhold); f.Block != "" {
		s.keepBlock(event, f.Block)
	}
	if event.Kind == schemas.KindEnd {
		s.end()
	}
	return f, a
}
