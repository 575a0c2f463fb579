// Package sessiontest plays made-up sessions through the real redactor and engine, for tests.
package sessiontest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// Step is a prompt, or a call with its result.
type Step []schemas.Event

// Args are a call's arguments.
type Args map[string]any

// Prompt is the user speaking.
func Prompt(text string) Step { return Step{{Kind: schemas.KindPrompt, Text: text}} }

// Call is a call and its result.
func Call(tool string, args Args, result string) Step {
	return Step{{Kind: schemas.KindCall, Tool: tool, Args: encode(args)}, {Kind: schemas.KindResult, Tool: tool, Result: encode(result)}}
}

// Shell is a command without output. Nothing is run.
func Shell(command string) Step { return Call("bash", Args{"command": command}, "") }

// Read is a file being read.
func Read(path, text string) Step { return Call("read_file", Args{"path": path}, text) }

// Write is a file being written.
func Write(path, text string) Step {
	return Call("write_file", Args{"path": path, "content": text}, "ok")
}

func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Play returns the alerts of a session. The state is saved and restored after every event.
func Play(t testing.TB, config detectors.Config, steps ...Step) []schemas.Alert {
	t.Helper()
	engine, err := detectors.New(config)
	if err != nil {
		t.Fatal(err)
	}
	redactor, session := redact.New([]byte("test")), &detectors.Session{}
	var alerts []schemas.Alert
	for i, step := range steps {
		for _, event := range step {
			event.Session, event.ID = "s", strconv.Itoa(i)+string(event.Kind)
			if event.Tool != "" {
				event.CallID = strconv.Itoa(i)
			}
			redactor.Event(&event)
			alerts = append(alerts, engine.Observe(session, &event).Alerts...)
			saved, err := session.MarshalBinary()
			if err != nil {
				t.Fatal(err)
			}
			session = &detectors.Session{}
			if err := session.UnmarshalBinary(saved); err != nil {
				t.Fatal(err)
			}
		}
	}
	return alerts
}

// Summary lists the alerts of some rules as "severity rule@step", counting steps from 0.
// A rule that was folded into another's alert counts, with that alert's severity.
func Summary(alerts []schemas.Alert, rules []schemas.Rule) string {
	var parts []string
	for _, alert := range alerts {
		names := alert.Rules()
		if i := slices.IndexFunc(names, func(name string) bool {
			return slices.ContainsFunc(rules, func(rule schemas.Rule) bool { return rule.Name == name })
		}); i >= 0 {
			parts = append(parts, string(alert.Severity)+" "+names[i]+"@"+alert.CallID)
		}
	}
	return strings.Join(parts, ", ")
}
