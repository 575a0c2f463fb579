package incident

import (
	"slices"

	"github.com/chainwatch/chainwatch/schemas"
)

// Session is what an agent did and what the detectors made of it.
type Session struct {
	Tenant string `json:"tenant"`
	ID     string `json:"session"`
	// Events are in the order in which they happened.
	Events []schemas.Event `json:"events"`
	// Steps has the latest step of each call.
	Steps  []schemas.Step  `json:"steps"`
	Alerts []schemas.Alert `json:"alerts"`
	// Omitted counts the events that were left out of a long session.
	Omitted int `json:"omitted,omitzero"`
	// Unjudged counts the events that the detectors have not seen: dead letters, and those that still wait for a worker.
	Unjudged int `json:"unjudged,omitzero"`
}

// Add appends an event with its finding. A repeated event is left out.
func (s *Session) Add(event *schemas.Event, finding *schemas.Finding) {
	if finding.Repeat {
		return
	}
	s.Tenant, s.ID = finding.Tenant, event.Session
	s.Events = append(s.Events, *event)
	s.Alerts = append(s.Alerts, finding.Alerts...)
	if finding.Step == nil {
		return
	}
	at, found := slices.BinarySearchFunc(s.Steps, finding.Step.Index, func(step schemas.Step, index int) int { return step.Index - index })
	if found {
		s.Steps[at] = *finding.Step
	} else {
		s.Steps = slices.Insert(s.Steps, at, *finding.Step)
	}
}
