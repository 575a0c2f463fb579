package incident

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func finding(alerts ...schemas.Alert) bus.Message {
	for i := range alerts {
		alerts[i].ID, alerts[i].Tenant, alerts[i].Session = alerts[i].Rule, "acme", "s"
	}
	value, _ := json.Marshal(schemas.Finding{Alerts: alerts})
	return bus.Message{Key: bus.SessionKey("acme", "s"), Value: value}
}

func TestEachAlertChangesItsIncidentOnce(t *testing.T) {
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b, changes := bustest.Open(t, config), make(chan string, 100)
		err := b.Tail(t.Context(), bus.Incidents, func(r bus.Record) {
			var u incident.Update
			_ = json.Unmarshal(r.Value, &u)
			changes <- fmt.Sprint(u.Alert.Rule, " ", u.Incident.Severity, " ", u.Incident.AlertCount)
		})
		if err != nil {
			t.Fatal(err)
		}
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() {
			if err := Run(t.Context(), b, prometheus.NewRegistry(), zerolog.Nop()); err != nil {
				t.Error(err)
			}
		})
		both := finding(schemas.Alert{Rule: "mild", Severity: schemas.Warning}, schemas.Alert{Rule: "grave", Severity: schemas.Critical})
		err = b.Publish(t.Context(), bus.Findings, both, both, bus.Message{Key: both.Key, Value: []byte(`{"alerts":`)},
			finding(schemas.Alert{Rule: "context", Severity: schemas.Info}, schemas.Alert{Rule: "trial", Severity: schemas.Critical, Shadow: true}),
			finding(schemas.Alert{Rule: "unsure", Severity: schemas.Info, Review: true}))
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"grave critical 1", "mild critical 2", "unsure critical 3"} {
			select {
			case got := <-changes:
				if got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			case <-time.After(2 * time.Minute):
				t.Fatalf("%q did not come", want)
			}
		}
	})
}

func TestAFloodOfAlertsCostsInProportionAndEndsWhole(t *testing.T) {
	const alerts = 2000
	b := bustest.New(t)
	var sent, counted atomic.Int64
	err := b.Tail(t.Context(), bus.Incidents, func(r bus.Record) {
		var u incident.Update
		_ = json.Unmarshal(r.Value, &u)
		sent.Add(int64(len(r.Value)))
		counted.Store(int64(u.Incident.AlertCount))
	})
	if err != nil {
		t.Fatal(err)
	}
	var findings []bus.Message
	for i := range alerts {
		alert := schemas.Alert{ID: fmt.Sprint(i), Rule: "campaign", Severity: schemas.Critical, Tenant: "acme", Session: fmt.Sprint(i), Group: "g"}
		if i < 10 {
			alert.Agent = strings.Repeat("a", 200<<10)
		}
		value, _ := json.Marshal(schemas.Finding{Alerts: []schemas.Alert{alert}})
		findings = append(findings, bus.Message{Key: "one partition", Value: value})
	}
	if err := b.Publish(t.Context(), bus.Findings, findings...); err != nil {
		t.Fatal(err)
	}
	bustest.Go(t, func(ctx context.Context) error { return Run(ctx, b, prometheus.NewRegistry(), zerolog.Nop()) })
	bustest.Eventually(t, "the whole incident", func() bool { return counted.Load() == alerts })
	if each := sent.Load() / alerts; each > 2000 {
		t.Errorf("%d bytes of updates for each alert", each)
	}
}
