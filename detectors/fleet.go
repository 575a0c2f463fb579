package detectors

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/detectors/internal/custom"
	"github.com/chainwatch/chainwatch/detectors/internal/fleet"
	"github.com/chainwatch/chainwatch/schemas"
)

// KindIndicator is the kind of the notice that brings an Indicator to a partition.
const KindIndicator schemas.Kind = "cw.indicator"

// KindHabits is the kind of the notice that brings one of an Outcome's Habits to a partition.
const KindHabits schemas.Kind = "cw.habits"

// The fleet detectors' types. Callers carry and store them, and need not look inside.
type (
	// Clues are what the fleet needs of one event: chiefly its Sightings.
	Clues = fleet.Clues
	// Sighting is one fact about the Subject that its Key names.
	Sighting = fleet.Sighting
	// Subject is what a tenant's fleet remembers of one destination, server, tool or host. The zero value knows nothing.
	Subject = fleet.State
	// Indicator is the destination or the text of an attack. It blocks once it is confirmed.
	Indicator = fleet.Indicator
	// Outcome holds the alerts, indicators and further sightings that follow from a sighting.
	Outcome = fleet.Outcome
)

// Tick tells a tenant's fleet the time, so that it notices silence.
func Tick(tenant string, now time.Time) Sighting { return fleet.Tick(tenant, now) }

// Verdict tells a tenant's fleet whether the incident of a group, or else of a session, was an attack.
func Verdict(tenant, group, session string, attack bool, at time.Time) Sighting {
	return fleet.Verdict(tenant, group, session, attack, at)
}

// Unsearched tells a tenant's fleet that the search of history for an indicator left something out, and why.
func Unsearched(indicator *Indicator, reason string, now time.Time) Sighting {
	return fleet.Unsearched(indicator, reason, now)
}

// ObserveInFleet is Observe, in the light of its partition's notices, for a session that is one of a fleet. It also applies
// the allow and deny lists and the partition's indicators. Their alerts have a group.
func (e *Engine) ObserveInFleet(partition, s *Session, event *schemas.Event) (schemas.Finding, Clues) {
	if e = e.under(partition); event.Kind == schemas.KindLate {
		return e.late(event), Clues{}
	}
	if partition != nil && e.fleet != nil && len(partition.state.Shared.Habits) > 0 {
		s.state.Shield.Consult(partition.state.Shared.Habits.Of)
		defer s.state.Shield.Consult(nil)
	}
	f, a := e.observe(partition, s, event)
	if a == nil || e.fleet == nil {
		return f, Clues{}
	}
	clues := e.fleet.Watch(&s.state.Fleet, a.Event, a.verdict, s.state.Shield.TakeEarly())
	clues.Ground(a.Event, f.Alerts, a.repeated)
	clues.Appeal(a.Event, s.state.Shield.TakeAppeal())
	alerts, withhold := clues.Denied, false
	if partition != nil {
		var known []schemas.Alert
		known, withhold = e.fleet.Recognize(partition.state.Shared.Indicators, &clues)
		alerts = append(alerts, known...)
	}
	// Known text is withheld on the word of its own warning, or of another rule's that made it needless.
	if alerts = e.tuneFleet(alerts); withhold && e.custom != nil {
		withhold = slices.ContainsFunc(slices.Concat(a.Alerts, alerts), custom.Loud)
	}
	noteDestinations(a.Event, alerts)
	f.Alerts = append(f.Alerts, alerts...)
	e.decide(s, a.Event, &f, nil, withhold)
	return f, clues
}

// late passes on an alert of the fleet stage. It comes through the events log to meet the rule file that is in force there.
func (e *Engine) late(event *schemas.Event) schemas.Finding {
	var alert schemas.Alert
	err := json.Unmarshal(event.Args, &alert)
	alert.Tenant, alert.Session = event.Tenant, event.Session
	f := schemas.LateFinding(alert)
	if f.Alerts = e.tuneFleet(f.Alerts); err != nil {
		f.Alerts = nil
	}
	return f
}

// tuneFleet applies the rule file to the fleet's alerts.
func (e *Engine) tuneFleet(alerts []schemas.Alert) (kept []schemas.Alert) {
	if e.custom == nil {
		return alerts
	}
	for _, alert := range alerts {
		was := alert.Severity
		if alert.Ruleset = e.ruleset; !e.tuneAlone(&alert) {
			continue
		}
		if alert.Severity != was {
			// The old id stands for the event, since one event may have several such alerts.
			alert.ID = schemas.AlertID(alert.Tenant, alert.Session, alert.Rule, alert.ID, alert.Severity)
		}
		kept = append(kept, alert)
	}
	return kept
}

// Correlate folds a sighting into its subject.
func (e *Engine) Correlate(subject *Subject, sighting *Sighting) Outcome {
	if e.fleet == nil {
		return Outcome{}
	}
	return e.fleet.Apply(subject, sighting)
}

// Recall weighs the alerts that an indicator raises in stored history. Too many show that its destination is popular.
func (e *Engine) Recall(indicator *Indicator, alerts []schemas.Alert, now time.Time) Outcome {
	if e.fleet == nil {
		return Outcome{}
	}
	return e.fleet.Recall(indicator, alerts, now)
}

// Fleet runs the fleet detectors in one goroutine, with no log between them. Its memory is bounded.
type Fleet struct {
	local  *fleet.Local
	engine *Engine
}

// NewFleet returns a fleet that has seen nothing.
func (e *Engine) NewFleet() Fleet { return Fleet{fleet.NewLocal(e.fleet), e} }

// Take returns the alerts that follow from an event's clues. They may be about any session of its tenant.
func (f Fleet) Take(clues *Clues) []schemas.Alert { return f.engine.tuneFleet(f.local.Take(clues)) }

// Excuse removes from an event's finding the Shield alert that the fleet's knowledge of the tool explains. Call it before Take.
func (f Fleet) Excuse(clues *Clues, finding *schemas.Finding) { f.local.Excuse(clues, finding) }

// End returns the alerts about hosts that fell silent before their tenant's last event.
func (f Fleet) End() []schemas.Alert { return f.engine.tuneFleet(f.local.End()) }
