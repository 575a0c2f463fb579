// Package worker runs the detectors on the events log and publishes a finding for each event.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/holds"
	"github.com/chainwatch/chainwatch/internal/keyed"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// Group is the workers' consumer group on the events log.
const Group = "workers"

// Config is the worker section of the config file.
type Config struct {
	// Detect is false only to measure the pipeline without its detectors. Nothing alerts then.
	Detect       bool `yaml:"detect"`
	keyed.Config `yaml:",inline"`
}

// DefaultConfig suits a worker with 2 GB.
func DefaultConfig() Config { return Config{Detect: true, Config: keyed.DefaultConfig()} }

// Worker is one process's share of the detection.
type Worker struct {
	Config Config
	Bus    *bus.Bus
	Engine *detectors.Engine
	// RedactionKey returns a tenant's key, for dead letters.
	RedactionKey func(tenant string) []byte
	Log          zerolog.Logger
	Metrics      prometheus.Registerer
}

// job is an event on its way through the stage.
type job struct {
	event   schemas.Event
	offset  int64
	finding schemas.Finding
	// notice marks a record for the whole partition, which has no finding.
	notice bool
	// erased marks an event that is not judged, since an erasure covers it.
	erased bool
}

// Run works until ctx ends, then checkpoints its sessions.
func (w Worker) Run(ctx context.Context) error {
	if !w.Config.Detect {
		w.Log.Warn().Msg("worker.detect is false: events are stored, and no attack will be seen")
	}
	held := &heldFilter{table: holds.New(w.Bus), log: w.Log}
	apply := func(session, partition *detectors.Session, j *job, out *keyed.Output) error {
		return w.apply(session, partition, j, out, held)
	}
	stage := keyed.Stage[*job, detectors.Session]{
		Name: Group, Input: bus.Events, Unhurried: bus.Sightings,
		Decode: w.decode, Apply: apply, Durable: w.counter(), Redact: w.redact,
		Erase: (*detectors.Session).Erase, EraseOnlyShared: true, Admit: admit,
	}
	return stage.Run(ctx, w.Bus, w.Config.Config, w.Log, w.Metrics)
}

func (w Worker) decode(r bus.Record) (string, *job, error) {
	event, err := r.Event()
	if err != nil {
		return "", nil, err
	}
	if r.IsNotice() && event.Kind.Reserved() {
		return keyed.Shared, &job{event: event, notice: true}, nil
	}
	key := bus.SessionKey(event.Tenant, event.Session)
	if w.Bus.Partition(bus.Events, key) != r.Partition {
		// Taking it here would split the session's memory between two owners.
		return "", nil, errors.New("the event was published to a partition that is not its session's")
	}
	return key, &job{event: event, offset: r.Offset}, nil
}

func (w Worker) apply(session, partition *detectors.Session, j *job, out *keyed.Output, held *heldFilter) error {
	e := &j.event
	if j.notice {
		return w.Engine.Notice(partition, e)
	}
	if e.Kind == erasure.Kind {
		*session = detectors.Session{}
		return nil
	}
	var clues detectors.Clues
	if j.erased {
		// An emitter may be waiting for its verdict.
		j.finding = schemas.Finding{V: schemas.Version, Tenant: e.Tenant, Session: e.Session, EventID: e.ID, Kind: e.Kind, Repeat: true}
	} else if w.Config.Detect {
		j.finding, clues = w.Engine.ObserveInFleet(partition, session, e)
	} else {
		j.finding = schemas.Finding{
			V: schemas.Version, Tenant: e.Tenant, Session: e.Session, EventID: e.ID, Kind: e.Kind,
			Time: e.Time, Received: e.Received, Agent: e.Agent, Host: e.Host, User: e.User, Token: e.Token, Verified: e.Verified,
			Targets: &schemas.Targets{}, // Without any, the store would parse the event in the worker's place.
		}
	}
	key := bus.SessionKey(e.Tenant, e.Session)
	value, err := json.Marshal(&j.finding)
	out.Send(bus.Findings, bus.Message{Key: key, Value: value})
	if err == nil && !e.Kind.Reserved() && j.finding.EventID != e.ID {
		err = sendRenamed(key, *j, out)
	}
	for i := 0; i < len(clues.Sightings) && err == nil; i++ {
		sighting := &clues.Sightings[i]
		value, err = sighting.MarshalBinary()
		out.SendIf(bus.Sightings, bus.Message{Key: sighting.Key(), Value: value}, held.unlessHeld(sighting.Grounds))
	}
	return err
}

func admit(j *job, erased erasure.Set) bool {
	detectors.EraseNotice(&j.event, erased)
	j.erased = erased.Event(&j.event)
	return true
}

// sendRenamed is for an event whose id was in use, and which was judged under a new one. The store keeps
// one event for each id, so it gets a copy. An enforcing emitter waits for a verdict on the id that it sent.
func sendRenamed(key string, j job, out *keyed.Output) error {
	e, f := j.event, j.finding
	if e.ID, f.EventID = f.EventID, e.ID; !f.Repeat {
		bus.Backdate(&e, j.offset)
		out.Send(bus.Events, bus.Message{Key: key, Value: e.AppendJSON(nil)})
	}
	f.Repeat, f.Step, f.Alerts = true, nil, nil
	value, err := json.Marshal(&f)
	out.Send(bus.Findings, bus.Message{Key: key, Value: value})
	return err
}

func (w Worker) redact(key string, text []byte) []byte {
	tenant, _, found := strings.Cut(key, "\x00")
	if !found {
		tenant = schemas.DefaultTenant
	}
	return []byte(redact.New(w.RedactionKey(tenant)).Text("", string(text)))
}

// counter returns what keeps the metrics of each event whose finding is durable.
func (w Worker) counter() func(*job) {
	with := promauto.With(w.Metrics)
	latency := with.NewHistogram(prometheus.HistogramOpts{
		Name: "chainwatch_worker_latency_seconds", Help: "Time from an event's acceptance to its durable finding.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30, 300},
	})
	repeats := with.NewCounter(prometheus.CounterOpts{
		Name: "chainwatch_worker_repeats_total", Help: "Events dropped because their session had seen their id.",
	})
	erased := with.NewCounter(prometheus.CounterOpts{
		Name: "chainwatch_worker_erased_total", Help: "Events dropped because their time is before an erasure of their session or person.",
	})
	alerts := with.NewCounterVec(prometheus.CounterOpts{
		Name: "chainwatch_worker_alerts_total", Help: "Alerts raised.",
	}, []string{"severity"})
	for _, severity := range []schemas.Severity{schemas.Info, schemas.Warning, schemas.Critical} {
		alerts.WithLabelValues(string(severity))
	}
	return func(j *job) {
		if j.notice || j.event.Kind == erasure.Kind {
			return
		}
		if j.erased {
			erased.Inc()
			return
		}
		latency.Observe(max(0, time.Since(j.event.Received).Seconds()))
		if j.finding.Repeat {
			repeats.Inc()
		}
		for _, alert := range j.finding.Alerts {
			alerts.WithLabelValues(string(alert.Severity)).Inc()
		}
	}
}
