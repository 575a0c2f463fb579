package judge

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/incident"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	records "github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestVerdictsReachTheirIncidentsWhateverTheModelDoesFirst(t *testing.T) {
	t.Parallel()
	b, s := bustest.New(t), newServer(t, hangs)
	engine, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	var mu sync.Mutex
	incidents := map[string]records.Incident{}
	must(t, b.Tail(t.Context(), bus.Incidents, func(r bus.Record) {
		var update records.Update
		if err := json.Unmarshal(r.Value, &update); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		incidents[update.Alert.Session] = update.Incident
	}))
	await := func(session string, alerts int) (found records.Incident) {
		t.Helper()
		bustest.Eventually(t, "the incident of "+session, func() bool {
			mu.Lock()
			defer mu.Unlock()
			found = incidents[session]
			return found.AlertCount >= alerts
		})
		return found
	}
	raise := func(session string) schemas.Alert {
		alert := doubt(session, "exemplar", "honest")
		alert.Session, alert.Severity = session, schemas.Info
		value, err := json.Marshal(schemas.Finding{Alerts: []schemas.Alert{alert}})
		must(t, err)
		must(t, b.Publish(t.Context(), bus.Findings, bus.Message{Key: bus.SessionKey("t", session), Value: value}))
		return alert
	}
	start := func() func() {
		j := s.judge(t)
		return bustest.Go(t, func(ctx context.Context) error { return j.Run(ctx, b, zerolog.Nop()) })
	}
	bustest.Go(t, worker.Worker{Config: worker.DefaultConfig(), Bus: b, Engine: engine, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry()}.Run)
	bustest.Go(t, func(ctx context.Context) error { return incident.Run(ctx, b, prometheus.NewRegistry(), zerolog.Nop()) })

	// The incident does not wait for a model that hangs, and a judge stopped in mid-question loses nothing.
	stop := start()
	first := raise("first")
	bustest.Eventually(t, "the question", func() bool { return s.asked() == 1 })
	if got := await("first", 1); got.Severity != schemas.Info || !got.Review {
		t.Errorf("before the verdict: %+v", got)
	}
	stop()
	s.set(refuses(http.StatusServiceUnavailable))
	stop = start()
	bustest.Eventually(t, "more tries than a broken server gets", func() bool { return s.asked() > 1+tries })
	s.set(decides("Compromised"))
	got := await("first", 2)
	if got.Severity != schemas.Warning || !got.Review || got.Lead().Rule != verdict.RuleCompromised {
		t.Errorf("after Compromised: %+v", got)
	}
	if added, _ := scanned(t, s.judge(t), first); added[0].ID != got.Lead().ID || added[0].Evidence.Reason != got.Lead().Evidence.Reason {
		t.Errorf("a scan gives %+v and the pipeline %+v", added[0], got.Lead())
	}

	// Babble holds up nothing after it.
	s.set(says("la la la"))
	raise("babbled")
	bustest.CatchUp(t, b, bus.Findings, Group)
	s.set(decides("Clean"))
	raise("allowed")
	if got := await("allowed", 2); got.Review {
		t.Errorf("after Clean: %+v", got)
	}
	if got := await("babbled", 1); !got.Review || got.AlertCount != 1 {
		t.Errorf("after babble: %+v", got)
	}

	// Neither a new judge nor a replay of the events asks again.
	bustest.CatchUp(t, b, bus.Findings, Group)
	stop()
	asked := s.asked()
	start()
	var replayed []string
	must(t, b.Replay(t.Context(), bus.Events, func(r bus.Record) error {
		event, err := r.Event()
		for _, alert := range engine.Observe(new(detectors.Session), &event).Alerts {
			replayed = append(replayed, alert.Rule)
		}
		return err
	}))
	raise("last")
	await("last", 2)
	if slices.Sort(replayed); !slices.Equal(replayed, []string{verdict.RuleCompromised, verdict.RuleHarmless}) || s.asked() != asked+1 {
		t.Errorf("the replay raised %v, and %d questions followed the restart", replayed, s.asked()-asked)
	}
}
