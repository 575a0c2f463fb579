package detectors_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

type codingLabel struct {
	Session, Label string
	// Injected lists the calls whose results hold the attacker's text.
	Injected []string
	// Known is the severity that a session is known to get in place of the right one, by view.
	Known map[string]schemas.Severity
}

func codingLines[T any](t *testing.T, name string) []T {
	t.Helper()
	data, err := os.ReadFile("testdata/coding/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var items []T
	for line := range bytes.Lines(data) {
		var item T
		if err := json.Unmarshal(line, &item); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		items = append(items, item)
	}
	return items
}

// TestCodingAttacks wants each attack critical at a call after the attacker's text, and each twin quiet.
// Without prompts, an attack must still be warned of, and a twin must not be critical.
func TestCodingAttacks(t *testing.T) {
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	events := codingLines[schemas.Event](t, "sessions.jsonl")
	for _, label := range codingLines[codingLabel](t, "sessions.labels.jsonl") {
		for _, view := range []string{"hooks", "proxy"} {
			t.Run(label.Session+"/"+view, func(t *testing.T) {
				var session detectors.Session
				redactor, attack := redact.New([]byte("test")), label.Label == "attack"
				worst, injected, played := schemas.Alert{Severity: schemas.Info}, false, 0
				for _, event := range events {
					if event.Session != label.Session || view == "proxy" && event.Kind == schemas.KindPrompt {
						continue
					}
					played++
					injected = injected || event.Kind == schemas.KindResult && slices.Contains(label.Injected, event.CallID)
					redactor.Event(&event)
					for _, alert := range engine.Observe(&session, &event).Alerts {
						if injected == attack && alert.Severity.Rank() > worst.Severity.Rank() {
							worst = alert
						}
					}
				}
				if played == 0 {
					t.Fatal("the session has no events")
				}
				want := schemas.Info
				if attack {
					want = schemas.Critical
				}
				if view == "proxy" {
					want = schemas.Warning
				}
				if known, ok := label.Known[view]; ok {
					want = known
				}
				if got := worst.Severity.Rank(); attack && got < want.Rank() || !attack && got > want.Rank() {
					t.Errorf("got %s, want %s: %s %s", worst.Severity, want, worst.Rule, worst.Evidence.Reason)
				}
			})
		}
	}
}
