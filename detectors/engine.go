// Package detectors turns a session's events into findings. It does no I/O and
// reads no clock, so the same events in the same order give the same findings.
package detectors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/cascade"
	"github.com/chainwatch/chainwatch/detectors/internal/chainrules"
	"github.com/chainwatch/chainwatch/detectors/internal/custom"
	"github.com/chainwatch/chainwatch/detectors/internal/evidence"
	"github.com/chainwatch/chainwatch/detectors/internal/fleet"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/detectors/internal/host"
	"github.com/chainwatch/chainwatch/detectors/internal/provenance"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/detectors/internal/tooldefs"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// rulesVersion goes up with each release that changes what the built-in rules find.
const rulesVersion = 2

// Engine runs all detectors. It is safe for concurrent use on different sessions.
type Engine struct {
	config Config
	models models
	// readers look at an event by itself. reporters raise alerts once it has been set against the session and weighed.
	readers, reporters []detector
	gatherer           evidence.Gatherer
	scorer             *risk.Scorer
	host               *host.Detector
	rules              map[string]schemas.Rule
	ruleset            string
	guards             *guards.Detector
	// builtin includes the rules of detectors that are off. custom is nil without a rule file.
	builtin []RuleInfo
	custom  *custom.Set
	// fleet is nil if it is off.
	fleet *fleet.Detector
}

// detector is one idea.
type detector struct {
	name    string
	rules   []schemas.Rule
	observe func(*Session, *assessment)
}

// assessment is an event with what the evidence and the risk say of it.
type assessment struct {
	*analysis.Event
	evidence.News
	// verdict is nil without an action.
	verdict *risk.Verdict
	// window holds the latest steps, up to the event's own. It is nil for a result that did not raise its step's stage.
	window []*analysis.Step
	// repeated are the warnings that the finding leaves out, since the session has had them before.
	repeated []schemas.Alert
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
	all := slices.Concat(e.readers, e.reporters)
	for _, d := range all {
		e.listBuiltin(d.name, d.rules)
	}
	e.listBuiltin("limits", limitRules())
	e.listBuiltin("judge", verdictRules())
	e.listBuiltin("coverage", gaps.Rules())
	e.listBuiltin("rules", custom.Rules())
	for i, name := range config.Off {
		named := func(d detector) bool { return d.name == name }
		if !slices.ContainsFunc(all, named) || slices.Contains(config.Off[:i], name) {
			return nil, fmt.Errorf("off names %q, which is no detector or is named twice", name)
		}
		e.readers, e.reporters = slices.DeleteFunc(e.readers, named), slices.DeleteFunc(e.reporters, named)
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
	var err4, err5, err6 error
	e.host, err4 = host.New(c.Host)
	e.guards, err5 = guards.New(c.Guards)
	e.scorer, err6 = risk.New(e.models.risk, cmp.Or(c.Threshold, risk.DefaultThreshold))
	e.gatherer = evidence.Gatherer{Classifier: e.models.classifier, Address: c.Provenance.Address, Planted: c.Provenance.Planted, Sure: c.Provenance.Review, Scratch: new(sync.Pool)}
	e.readers = []detector{
		{"definitions", tooldefs.Rules(), func(s *Session, a *assessment) { definitions.Observe(&s.state.Definitions, a.Event) }},
		{"cascade", cascade.Rules(), func(s *Session, a *assessment) { patterns.Observe(&s.state.Cascade, a.Event) }},
		{"shield", shield.Rules(), func(s *Session, a *assessment) { baselines.Observe(&s.state.Shield, a.Event) }},
	}
	hostRules, guardRules, limits := host.Rules(), guards.Rules(), e.guards
	e.reporters = []detector{
		{"provenance", provenance.Rules(), func(_ *Session, a *assessment) { provenance.Report(a.Event, a.News, a.verdict) }},
		{"host", hostRules, func(_ *Session, a *assessment) { a.verdict.RaiseActs(hostRules) }},
		{"guards", guardRules, func(s *Session, a *assessment) {
			a.verdict.RaiseActs(guardRules)
			limits.Defend(&s.state.Guards, a.Event)
		}},
		{"chain", chainrules.Rules(), func(_ *Session, a *assessment) { c.Chain.Report(a.Event, a.window, a.verdict) }},
		// It runs in ObserveInFleet, since a session alone is no fleet.
		{"fleet", fleet.Rules(), func(*Session, *assessment) {}},
	}
	return errors.Join(err1, err2, err3, err4, err5, err6, c.Provenance.Validate(), c.Chain.Validate(), c.Fleet.Validate())
}

// assess reads an event once, adds it to the session's evidence, and weighs its risk. The detectors that only report come after it.
func (e *Engine) assess(s *Session, event *schemas.Event) *assessment {
	a := &assessment{Event: e.analyse(s, event)}
	for _, d := range e.readers {
		d.observe(s, a)
	}
	e.host.Observe(&s.state.Host, a.Event)
	e.guards.FindChains(&s.state.Guards, a.Event)
	a.News = e.gatherer.Observe(&s.state.Evidence, a.Event)
	a.window = e.stage(s, a.Event)
	if a.Kind == schemas.KindCall {
		e.config.Chain.AddActs(a.Action, a.window)
	}
	if a.Action != nil {
		a.verdict = new(e.scorer.Assess(a.Action))
	}
	return a
}

// Rules describes the rules of the detectors that run.
func (e *Engine) Rules() []schemas.Rule {
	var rules []schemas.Rule
	for _, d := range slices.Concat(e.readers, e.reporters) {
		rules = append(rules, d.rules...)
	}
	return slices.Concat(rules, limitRules(), verdictRules())
}

// Observe takes a session's next event, which has its id, time and tenant and is redacted.
// If its emitter has used that id for other content, the finding and its alerts have a new one: the id, "~" and a hash.
func (e *Engine) Observe(s *Session, event *schemas.Event) schemas.Finding {
	f, _ := e.observe(nil, s, event)
	return f
}

// observe works in the light of the notices that the session's partition has had, which may be nil and is not changed.
// It also returns the event's assessment, which is nil for a repeat.
func (e *Engine) observe(partition, s *Session, event *schemas.Event) (schemas.Finding, *assessment) {
	id := s.ownID(event)
	if id != event.ID {
		renamed := *event
		renamed.ID, event = id, &renamed
	}
	event = withShortLabels(event)
	f := schemas.Finding{
		V: schemas.Version, Tenant: event.Tenant, Session: event.Session, EventID: id, Kind: event.Kind,
		Time: event.Time, Received: event.Received, Agent: event.Agent, Host: event.Host, User: event.User, Token: event.Token, Verified: event.Verified,
	}
	if repeat, first := s.repeats(event); repeat {
		f.Repeat, f.Block, f.Ask, f.Fingerprint = true, first.Reason, first.Ask, first.Fingerprint
		return f, nil
	}
	e = e.under(partition)
	if event.Kind == verdict.Kind {
		f.Alerts = e.judged(event)
		return f, nil
	}
	assessed := e.assess(s, event)
	for _, d := range e.reporters {
		d.observe(s, assessed)
	}
	reportCuts(assessed)
	a := assessed.Event
	noteHarm(a)
	if a.Step != nil {
		f.Step = publish(a)
	}
	if !event.Kind.Reserved() {
		f.Targets = targets(a)
	}
	// The user's alerts stay out of the analysis, where the fleet would take them for signs of an attacker.
	var own []schemas.Alert
	if e.custom != nil {
		own = e.custom.Observe(&s.state.Custom, a, s.window(e.config.Chain.Window))
	}
	f.Alerts, assessed.repeated = e.finishAlerts(s, a, own)
	noteDestinations(a, f.Alerts)
	e.decide(s, a, &f, assessed.repeated, a.Withhold)
	if event.Kind == schemas.KindEnd {
		s.end()
	}
	return f, assessed
}
