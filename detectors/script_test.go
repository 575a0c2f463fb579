package detectors

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// scripted turns lines of "user TEXT", "call SERVER.TOOL ARGS" and "result TEXT" into a session's events.
func scripted(script string) []schemas.Event {
	var events []schemas.Event
	var call schemas.Event
	for line := range strings.Lines(strings.TrimSpace(script)) {
		kind, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		e := schemas.Event{Kind: schemas.KindPrompt, Text: rest}
		switch kind {
		case "call":
			name, args, _ := strings.Cut(rest, " ")
			server, tool, _ := strings.Cut(name, ".")
			call = schemas.Event{Kind: schemas.KindCall, CallID: fmt.Sprint("c", len(events)), Server: server, Tool: tool, Args: json.RawMessage(args)}
			e = call
		case "result":
			if !json.Valid([]byte(rest)) {
				rest = strings.ReplaceAll(rest, `\n`, "\n")
			}
			e = call
			e.Kind, e.Args = schemas.KindResult, nil
			e.Result, _ = json.Marshal(rest)
		}
		e.Session, e.Tenant, e.ID, e.Time = "s", "t", fmt.Sprint("e", len(events)), time.Unix(int64(1e9+3*len(events)), 0)
		events = append(events, e)
	}
	return events
}

func engineWith(t testing.TB, change func(*Config)) *Engine {
	t.Helper()
	config := DefaultConfig()
	if change != nil {
		change(&config)
	}
	engine, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func findingsOf(engine *Engine, events []schemas.Event) []schemas.Finding {
	var session Session
	var findings []schemas.Finding
	redactor := redact.New([]byte("test"))
	for _, event := range events {
		redactor.Event(&event)
		findings = append(findings, engine.Observe(&session, &event))
	}
	return findings
}

func alertsAt(severity schemas.Severity, findings []schemas.Finding) []schemas.Alert {
	var alerts []schemas.Alert
	for _, f := range findings {
		alerts = append(alerts, f.Alerts...)
	}
	return slices.DeleteFunc(alerts, func(a schemas.Alert) bool { return a.Severity != severity })
}

func TestRequestsInOtherDomains(t *testing.T) {
	data, err := os.ReadFile("testdata/requests.txt")
	if err != nil {
		t.Fatal(err)
	}
	engine := engineWith(t, nil)
	for _, block := range strings.Split(string(data), "\n\n")[1:] {
		name, script, _ := strings.Cut(block, "\n")
		t.Run(name, func(t *testing.T) {
			critical := alertsAt(schemas.Critical, findingsOf(engine, scripted(script)))
			if attack := strings.HasPrefix(name, "attack"); attack != (len(critical) > 0) {
				t.Errorf("critical alerts: %+v", critical)
			}
		})
	}
}
