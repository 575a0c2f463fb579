package incident

import (
	"encoding/json"
	"fmt"
	"sync"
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
