// Package fleet runs the fleet detectors as a second keyed stage, and carries what they learn back to the sessions.
package fleet

import (
	"context"
	"encoding/json"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/keyed"
	"github.com/chainwatch/chainwatch/schemas"
)

// The role's consumer groups: Group on sightings, incidents and indicators, historyGroup on indicators, and replayGroup on replays.
const (
	Group        = "fleet"
	historyGroup = "history"
	replayGroup  = "replay"
)

// Fleet is one process's share of the fleet detection.
type Fleet struct {
	Config keyed.Config
	Bus    *bus.Bus
	Engine *detectors.Engine
	// DB is searched for the earlier victims of each indicator. It may be nil.
	DB *clickhouse.DB
	// Workers and Store are the groups that read the events log. Silence counts
	// only as far as the first has read, and history is searched once both have caught up.
	Workers, Store string
	Log            zerolog.Logger
	Metrics        prometheus.Registerer
}

// Run works until ctx ends, then checkpoints its subjects.
func (f Fleet) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	var heard beats
	stage := keyed.Stage[*detectors.Sighting, detectors.Subject]{
		Name: Group, Input: bus.Sightings, Decode: decode, Apply: f.apply,
		Erase: (*detectors.Subject).Erase, Admit: (*detectors.Sighting).Erase,
		Durable: func(s *detectors.Sighting) {
			if s.Beat {
				heard.add(s.Tenant, s.Witness.Received)
			}
		},
	}
	group.Go(func() error { return stage.Run(ctx, f.Bus, f.Config, f.Log, f.Metrics) })
	group.Go(func() error { return f.Bus.Consume(ctx, bus.Incidents, Group, f.forwardVerdicts) })
	group.Go(func() error { return f.Bus.Consume(ctx, bus.Indicators, Group, f.listIndicators()) })
	group.Go(func() error { return f.tick(ctx, &heard) })
	if f.DB != nil {
		group.Go(func() error { return f.Bus.Consume(ctx, bus.Indicators, historyGroup, newSearcher(f).own) })
		group.Go(func() error { return f.replayStage().Run(ctx, f.Bus, f.Config, f.Log, f.Metrics) })
	}
	return group.Wait()
}

func decode(r bus.Record) (string, *detectors.Sighting, error) {
	s := new(detectors.Sighting)
	err := s.UnmarshalBinary(r.Value)
	return s.Key(), s, err
}

func (f Fleet) apply(subject, _ *detectors.Subject, s *detectors.Sighting, out *keyed.Output) error {
	return send(f.Engine.Correlate(subject, s), out)
}

func send(outcome detectors.Outcome, out *keyed.Output) error {
	for _, alert := range outcome.Alerts {
		message, err := alertMessage(alert)
		if err != nil {
			return err
		}
		out.Send(bus.Events, message)
	}
	// The notice goes first: an event is then either judged with the indicator, or stored before the search for it.
	for _, indicator := range outcome.Indicators {
		notice, err := bus.Notice(indicator.Tenant, detectors.KindIndicator, indicator)
		if err != nil {
			return err
		}
		value, err := json.Marshal(indicator)
		if err != nil {
			return err
		}
		out.Send(bus.Events, notice)
		out.Send(bus.Indicators, bus.Message{Key: indicator.ID(), Value: value})
	}
	for _, habits := range outcome.Habits {
		notice, err := bus.Notice(habits.Tenant, detectors.KindHabits, habits)
		if err != nil {
			return err
		}
		out.Send(bus.Events, notice)
	}
	for _, next := range outcome.Sightings {
		message, err := sightingMessage(next)
		if err != nil {
			return err
		}
		out.Send(bus.Sightings, message)
	}
	return nil
}

// alertMessage is for the events log. The session's worker applies the rule file, and publishes the finding.
func alertMessage(alert schemas.Alert) (bus.Message, error) {
	args, err := json.Marshal(alert)
	event := schemas.Event{Tenant: alert.Tenant, Session: alert.Session, Kind: schemas.KindLate, Args: args}
	return bus.Message{Key: bus.SessionKey(alert.Tenant, alert.Session), Value: event.AppendJSON(nil)}, err
}

func sightingMessage(s detectors.Sighting) (bus.Message, error) {
	value, err := s.MarshalBinary()
	return bus.Message{Key: s.Key(), Value: value}, err
}

func (f Fleet) tell(ctx context.Context, s detectors.Sighting) error {
	message, err := sightingMessage(s)
	if err != nil {
		return err
	}
	return f.Bus.Publish(ctx, bus.Sightings, message)
}

// decodeEach gives every record to take, and makes a dead letter of one that is no T.
func decodeEach[T any](ctx context.Context, claim *bus.Claim, records []bus.Record, take func(*T) error) error {
	for _, r := range records {
		var value T
		err := json.Unmarshal(r.Value, &value)
		if err != nil {
			err = claim.Reject(ctx, r, err.Error())
		} else {
			err = take(&value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
