package fleet

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/keyed"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// replays carries the stored events that a search found, keyed by search. Being a keyed stage, their reader has the workers' crash watch.
	replays = bus.Topic("replays-single")
	// kindReplayed ends a search.
	kindReplayed schemas.Kind = "cw.replayed"
	// maxSessionAlerts bounds the alerts of each severity that one search raises in a session.
	maxSessionAlerts = 8
)

// replay is the state of one search. It judges sessions as a worker would have, had it
// known the indicators then. An alert that a worker did raise has the same id.
type replay struct {
	Indicators []detectors.Indicator `json:"indicators,omitzero"`
	Partition  savedSession          `json:"partition"`
	// Session is the state of the one named Current, and Raised counts its alerts.
	Current string                   `json:"current,omitzero"`
	Session savedSession             `json:"session"`
	Raised  map[schemas.Severity]int `json:"raised,omitzero"`
	// Alerts wait for the end, since too many of them show that a destination is popular.
	Alerts []schemas.Alert `json:"alerts,omitzero"`
}

// savedSession lets a session's checkpoint stand in other JSON.
type savedSession struct{ detectors.Session }

func (s *savedSession) MarshalJSON() ([]byte, error)    { return s.MarshalBinary() }
func (s *savedSession) UnmarshalJSON(data []byte) error { return s.UnmarshalBinary(data) }

func (f Fleet) replayStage() keyed.Stage[*schemas.Event, replay] {
	return keyed.Stage[*schemas.Event, replay]{
		Name: replayGroup, Input: replays, Apply: f.replay, Erase: (*replay).erase, Admit: admitReplayed,
		Decode: func(r bus.Record) (string, *schemas.Event, error) {
			if r.Key == keyed.Shared {
				return "", nil, errors.New("the record names no search")
			}
			event := new(schemas.Event)
			return r.Key, event, event.UnmarshalJSON(r.Value)
		},
	}
}

func (f Fleet) replay(r, _ *replay, event *schemas.Event, out *keyed.Output) error {
	switch {
	case event.Kind == detectors.KindIndicator:
		var indicator detectors.Indicator
		if err := json.Unmarshal(event.Args, &indicator); err != nil {
			return err
		}
		r.Indicators = append(r.Indicators, indicator)
		return f.Engine.Notice(&r.Partition.Session, event)
	case event.Kind == kindReplayed:
		for _, indicator := range r.Indicators {
			alerts := slices.DeleteFunc(slices.Clone(r.Alerts), func(a schemas.Alert) bool { return !indicator.Raised(&a) })
			if err := send(f.Engine.Recall(&indicator, alerts, event.Received), out); err != nil {
				return err
			}
		}
		*r = replay{}
	case len(r.Indicators) > 0: // There are none for a dead letter that is sent again after its search.
		r.observe(f.Engine, event)
	}
	return nil
}

func (r *replay) observe(engine *detectors.Engine, event *schemas.Event) {
	if event.Session != r.Current {
		r.Current, r.Session, r.Raised = event.Session, savedSession{}, map[schemas.Severity]int{}
	}
	finding, _ := engine.ObserveInFleet(&r.Partition.Session, &r.Session.Session, event)
	for _, alert := range finding.Alerts {
		if r.Raised[alert.Severity] < maxSessionAlerts && slices.ContainsFunc(r.Indicators, func(i detectors.Indicator) bool { return i.Raised(&alert) }) {
			r.Raised[alert.Severity]++
			r.Alerts = append(r.Alerts, alert)
		}
	}
}
