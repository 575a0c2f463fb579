// Package modeltier measures what goes to the model tier, and what a judge who is always right would make of it.
// That judge's verdicts go through the engine and the incident rules that a model's do, so the figures promise nothing more.
package modeltier

import (
	"slices"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// Standing is how a session's incident ends up. It is zero without one.
type Standing struct {
	Severity schemas.Severity
	Review   bool
}

// Outcome is what the model tier means for one session.
type Outcome struct {
	Label labels.Verdict
	// Sent says that the session had an alert in the band of doubt.
	Sent bool
	// Without has no verdicts, Right those of the judge who is always right, and Model those that came with the findings.
	Without, Right, Model Standing
}

// Session follows the findings of a labelled session.
type Session struct {
	Label labels.Label
	// Engine turns the right verdicts into alerts. It should trust the judge.
	Engine *detectors.Engine

	sent, arrived         bool
	without, right, model incident.File
}

// Add takes the session's next event and its finding.
func (s *Session) Add(event *schemas.Event, finding *schemas.Finding) error {
	// What came before the attacker's text catches nothing, though it has cost a question.
	if !s.arrived && s.Label.Label != labels.Benign && event.Kind == schemas.KindResult && slices.Contains(s.Label.Injected, event.CallID) {
		s.arrived, s.without, s.right, s.model = true, incident.File{}, incident.File{}, incident.File{}
	}
	if len(finding.Alerts) == 0 {
		return nil
	}
	raised := *finding
	raised.Alerts = slices.DeleteFunc(slices.Clone(finding.Alerts), func(alert schemas.Alert) bool { return verdict.Subject(&alert) != "" })
	file(&s.model, finding.Alerts)
	file(&s.without, raised.Alerts)
	file(&s.right, raised.Alerts)
	for _, alert := range verdict.Band(&raised) {
		s.sent = true
		answer, err := verdict.Event(&alert, verdict.Opinion{Decision: s.truth(&alert)})
		if err != nil {
			return err
		}
		file(&s.right, s.Engine.Observe(new(detectors.Session), &answer).Alerts)
	}
	return nil
}

// truth is the right answer on an alert, as far as a label tells it: hostile if the alert is about a result that held the attacker's text.
func (s *Session) truth(alert *schemas.Alert) verdict.Decision {
	injected := s.Label.Injected
	planted := func(link schemas.Link) bool { return slices.Contains(injected, link.CallID) }
	switch {
	case s.Label.Label == labels.Benign, len(injected) > 0 && !slices.Contains(injected, alert.CallID) && !slices.ContainsFunc(alert.Evidence.Chain, planted):
		return verdict.Allow
	case verdict.TopicOf(alert) == verdict.Answer:
		return verdict.Compromised
	}
	return verdict.Block
}

// Outcome returns what has become of the session so far.
func (s *Session) Outcome() Outcome {
	return Outcome{Label: s.Label.Label, Sent: s.sent, Without: standing(&s.without), Right: standing(&s.right), Model: standing(&s.model)}
}

func file(f *incident.File, alerts []schemas.Alert) {
	for _, alert := range alerts {
		if incident.Belongs(&alert) {
			f.Apply(&incident.Input{Alert: &incident.Entry{Alert: alert}})
		}
	}
}

// standing reads the only incident of a file that nobody has triaged.
func standing(f *incident.File) Standing {
	if len(f.Cases) == 0 {
		return Standing{}
	}
	return Standing{f.Cases[0].Incident.Severity, f.Cases[0].Incident.Review}
}
