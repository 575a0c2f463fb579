package custom

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// RuleFailed is raised when an expression cannot be evaluated, so that padding an event past the cost limit is not silent.
const RuleFailed = "rule-failed"

const evidenceBytes = 300

// Rules describes the built-in rule that watches the user's.
func Rules() []schemas.Rule {
	return []schemas.Rule{{
		Name: RuleFailed, Severity: schemas.Warning, Title: "One of your rules could not be evaluated",
		Description: "An expression in the rule file met a value of the wrong type, or passed the cost limit. " +
			"A rule then does not fire, and an unless does not hold. Each rule is reported once a session.",
	}}
}

// State is what a session remembers for the user's rules.
type State struct {
	// Digest is that of the file that the state was last used with.
	Digest uint64             `json:"digest,omitzero"`
	Tracks map[string][]track `json:"tracks,omitzero"`
	// Failed names the rules whose failure has been reported.
	Failed []string `json:"failed,omitzero"`
}

// Observe tunes the alerts that the detectors raised, and returns those of the user's rules. window holds the latest calls.
func (s *Set) Observe(state *State, a *analysis.Event, window []*analysis.Step) []schemas.Alert {
	if state.Digest != s.Digest {
		state.Digest, state.Failed = s.Digest, nil
		maps.DeleteFunc(state.Tracks, func(key string, _ []track) bool {
			return !slices.ContainsFunc(s.Rules, func(r *Rule) bool { return r.key == key && !r.Off })
		})
	}
	o := &observation{state: state, in: newInput(a, window)}
	s.tuneAll(o)
	for _, r := range s.Rules {
		if r.Off {
			continue
		}
		if err := o.apply(r); err != nil {
			o.fail(r.Name, r.Severity, r.Shadow, err)
		}
	}
	if alert := o.failure; alert != nil && s.tune(o, alert) {
		o.raised = append(o.raised, *alert)
	}
	return o.raised
}

// TuneAlone tunes an alert that comes without its event, and reports whether it still fires.
// An unless sees only what the alert says, and does not hold if it fails.
func (s *Set) TuneAlone(alert *schemas.Alert, sources analysis.Sources) bool {
	event := &schemas.Event{
		Tenant: alert.Tenant, Session: alert.Session, Time: alert.Time,
		Agent: alert.Agent, Host: alert.Host, User: alert.User, Server: alert.Server, Tool: alert.Tool,
	}
	return s.tune(&observation{state: &State{}, in: newInput(&analysis.Event{Event: event, Sources: sources}, nil)}, alert)
}

// observation is the work on one event.
type observation struct {
	state  *State
	in     *input
	raised []schemas.Alert
	// failure is the first only, since an event has one alert of a rule and severity.
	failure *schemas.Alert
}

func (o *observation) fail(rule string, severity schemas.Severity, shadow bool, cause error) {
	if o.failure != nil || slices.Contains(o.state.Failed, rule) {
		return
	}
	if o.state.Failed = append(o.state.Failed, rule); severity == schemas.Critical {
		severity = schemas.Warning
	}
	o.failure = &schemas.Alert{Rule: RuleFailed, Severity: severity, Shadow: shadow, Evidence: schemas.Evidence{
		Reason: fmt.Sprintf("The rule %s could not be evaluated: %s.", rule, analysis.Clip(cause.Error(), evidenceBytes)),
		Value:  rule, ValueKind: "rule",
	}}
}

// Loud reports whether an alert would be delivered.
func Loud(alert schemas.Alert) bool { return !alert.Shadow && alert.Severity != schemas.Info }

func (s *Set) tuneAll(o *observation) {
	a := o.in.Event
	if len(s.Tunings) == 0 || len(a.Alerts) == 0 {
		return
	}
	var kept []schemas.Alert
	muted := false
	for _, before := range a.Alerts {
		alert := before
		fires := s.tune(o, &alert)
		if muted = muted || Loud(before) && (!fires || !Loud(alert)); fires {
			kept = append(kept, alert)
		}
	}
	// Content is not withheld on the word of rules that have all been silenced.
	a.Alerts, a.Withhold = kept, a.Withhold && (!muted || slices.ContainsFunc(kept, Loud))
}

// tune changes an alert as the file says, and reports whether it still fires.
func (s *Set) tune(o *observation, alert *schemas.Alert) bool {
	t := s.Tuning(alert.Rule)
	if t == nil || t.Off {
		return t == nil
	}
	if t.Unless != nil {
		o.in.alert = alert
		excused, err := t.Unless.holds(o.in)
		if err != nil {
			o.fail(t.Rule, schemas.Info, false, err)
		}
		if excused {
			return false
		}
	}
	// Where a rule raises both, its info alerts are context for the others, and stay so.
	if t.Severity != "" && (alert.Severity != schemas.Info || t.context) {
		alert.Severity = t.Severity
	}
	alert.Review = alert.Review && t.Severity != schemas.Info && !t.Shadow
	alert.Shadow = alert.Shadow || t.Shadow
	return true
}

func (o *observation) apply(r *Rule) (err error) {
	var matched [maxSteps]bool
	for i, step := range r.Steps {
		if slices.Contains(step.On, string(o.in.Kind)) {
			if matched[i], err = step.When.holds(o.in); err != nil {
				return err
			}
		}
	}
	if matched == [maxSteps]bool{} {
		return nil
	}
	now := mark{At: o.in.Time.UnixMilli(), Link: o.link()}
	if !r.stateful() {
		return o.raise(r, []mark{now}, "")
	}
	group, err := r.By.text(o.in)
	if err != nil || r.By != nil && group == "" {
		return err
	}
	if r.Distinct != nil {
		value, err := r.Distinct.text(o.in)
		if err != nil || value == "" {
			return err
		}
		now.Value = xxh3.HashString(value)
	}
	if o.state.Tracks == nil {
		o.state.Tracks = map[string][]track{}
	}
	var complete []mark
	o.state.Tracks[r.key] = follow(o.state.Tracks[r.key], xxh3.HashString(group), func(t *track) {
		if r.Count > 1 {
			complete = t.count(r, now)
		} else {
			complete = t.advance(r, matched[:], now)
		}
	})
	if complete == nil {
		return nil
	}
	return o.raise(r, complete, group)
}

func (o *observation) link() *schemas.Link {
	const nameBytes = 200
	a := o.in.Event
	link := schemas.Link{Server: analysis.Clip(a.Server, nameBytes), Summary: analysis.Clip(a.Body, nameBytes)}
	if a.Call != nil {
		link = a.Call.Link("")
	}
	link.Role, link.EventID = schemas.RoleStep, analysis.Clip(a.ID, nameBytes)
	return &link
}

// raise fires the rule even if its value cannot be worked out.
func (o *observation) raise(r *Rule, marks []mark, group string) error {
	value, err := r.Value.text(o.in)
	evidence := schemas.Evidence{
		Reason: cmp.Or(r.Description, "The rule "+r.Name+" matched."),
		Value:  analysis.Clip(cmp.Or(value, group), evidenceBytes), Text: analysis.Clip(o.in.Body, evidenceBytes),
	}
	for _, m := range marks {
		if m.Link != nil {
			evidence.Chain = append(evidence.Chain, *m.Link)
		}
	}
	if evidence.Chain[len(evidence.Chain)-1].Role = schemas.RoleSink; len(r.Steps) > 1 {
		evidence.Chain[0].Role = schemas.RoleSource
	}
	if r.Count > 1 {
		evidence.Details = map[string]string{"count": strconv.Itoa(len(marks))}
	}
	o.raised = append(o.raised, schemas.Alert{Rule: r.Name, Severity: r.Severity, Shadow: r.Shadow, Evidence: evidence})
	return err
}
