package incident

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/chainwatch/chainwatch/schemas"
)

func alert(id, session, rule string, severity schemas.Severity, value string) *Input {
	return &Input{Alert: &Entry{Alert: schemas.Alert{
		ID: id, Tenant: "t", Session: session, Rule: rule, Severity: severity, Title: "Title of " + rule, Agent: "coder",
		Time: time.Unix(1e9, 0).UTC(), References: []string{"ref-" + rule}, Evidence: schemas.Evidence{Reason: "Reason of " + rule, Value: value},
	}}}
}

func decision(on Incident, state State) *Input {
	return &Input{Incident: &on, Triage: &Triage{ID: on.ID + string(state), Incident: on.ID, State: state, By: "ann"}}
}

func TestGravestAlertLeads(t *testing.T) {
	var file File
	first := file.Apply(alert("1", "s", "text", schemas.Warning, "")).Incident
	file.Apply(decision(first, Acknowledged))
	file.Apply(alert("2", "s", "R3", schemas.Critical, "x"))
	got := file.Apply(alert("3", "s", "text", schemas.Warning, "")).Incident
	if got.ID != first.ID || got.Severity != schemas.Critical || got.AlertCount != 3 || len(got.References) != 2 ||
		got.Summary != "Reason of R3. The agent is coder." {
		t.Errorf("got %+v", got)
	}
	if got.State != Open {
		t.Errorf("an acknowledged incident that got worse is %s", got.State)
	}
}

func TestARouteHearsOfAFoldedWarning(t *testing.T) {
	input := alert("1", "s", "R3", schemas.Critical, "x")
	input.Alert.Evidence.Details = map[string]string{"also": "R2, R4"}
	rules := new(File).Apply(input).Incident.Rules
	if got := Highest(rules, []string{"R4"}); got != schemas.Warning {
		t.Errorf("a route for R4 sees %q in %v", got, rules)
	}
}

func TestVerdictSticksOnlyForMoreOfTheSame(t *testing.T) {
	var file File
	first := file.Apply(alert("1", "s", "R3", schemas.Critical, "a.example")).Incident
	id := file.Apply(decision(first, FalsePositive)).Incident.ID
	if same := file.Apply(alert("2", "s", "R3", schemas.Critical, "a.example")).Incident; same.ID != id || same.State != FalsePositive {
		t.Errorf("the same again gave %s, %s", same.ID, same.State)
	}
	if other := file.Apply(alert("3", "s", "R3", schemas.Critical, "b.example")).Incident; other.ID == id || other.State != Open {
		t.Errorf("another value gave %s, %s", other.ID, other.State)
	}
}

func TestGroupListsItsVictims(t *testing.T) {
	var file File
	for i := range maxSessions + 5 {
		input := alert(fmt.Sprint(i), fmt.Sprint("s", i), "campaign", schemas.Critical, "x")
		input.Alert.Group = "g"
		input.Alert.Evidence.Chain = []schemas.Link{{Session: "first"}}
		file.Apply(input)
	}
	got := file.Apply(&Input{Flush: file.Cases[0].Incident.ID}).Incident
	if len(file.Cases) != 1 || got.SessionCount != maxSessions+6 || len(got.Sessions) != maxSessions || len(got.Alerts) != maxAlerts {
		t.Errorf("%d incidents, %d sessions of which %d listed, %d alerts", len(file.Cases), got.SessionCount, len(got.Sessions), len(got.Alerts))
	}
}

func TestAFloodOfAlertsIsSentInBriefUnlessItWorsens(t *testing.T) {
	var file File
	add := func(i int, severity schemas.Severity) *Update {
		input := alert(fmt.Sprint(i), fmt.Sprint("s", i), "campaign", severity, "x")
		input.Alert.Group = "g"
		return file.Apply(input)
	}
	var whole, flushes int
	for i := range 1000 {
		if update := add(i, schemas.Warning); !update.Brief() {
			whole++
		} else if file.NeedsFlush(update) {
			flushes++
		}
	}
	if whole != briefFrom || flushes != 1 {
		t.Errorf("%d whole updates, and %d requests for one", whole, flushes)
	}
	flush := &Input{Flush: file.Cases[0].Incident.ID}
	if update := file.Apply(flush); update.Incident.AlertCount != 1000 || update.Alert != nil || file.Apply(flush) != nil {
		t.Errorf("the flush gave %+v, or gave it twice", update)
	}
	if !file.NeedsFlush(add(1000, schemas.Warning)) {
		t.Error("the next brief update asks for no whole one")
	}
	if update := add(1001, schemas.Critical); update.Brief() || update.Before["campaign"] != schemas.Warning {
		t.Errorf("the first critical gave %+v", update)
	}
}

func TestHeldAlertRaisesNothing(t *testing.T) {
	var file File
	held := alert("1", "s", "R3", schemas.Critical, "x")
	held.Alert.Held = &Hold{Reason: "known"}
	if got := file.Apply(held).Incident; got.State != Suppressed || got.HeldCount != 1 || len(got.Rules) != 0 {
		t.Errorf("got %+v", got)
	}
	if got := file.Apply(alert("2", "s", "text", schemas.Warning, "")).Incident; got.State != Open || got.Severity != schemas.Warning {
		t.Errorf("after an alert that was not held: %s, %s", got.State, got.Severity)
	}
}

func TestTriageOutlivesTheFile(t *testing.T) {
	var file, fresh File
	first := file.Apply(alert("1", "s", "R3", schemas.Critical, "x")).Incident
	fresh.Apply(decision(first, FalsePositive))
	if got := fresh.Apply(alert("2", "s", "R3", schemas.Critical, "x")).Incident; got.ID != first.ID || got.State != FalsePositive || got.Revision != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestRepeatsAndRestoresChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var plain, shaken File
		var inputs []*Input
		for i := range rapid.IntRange(1, 30).Draw(t, "count") {
			input := alert(fmt.Sprint(i), "s", rapid.SampledFrom([]string{"a", "b"}).Draw(t, "rule"),
				rapid.SampledFrom([]schemas.Severity{schemas.Warning, schemas.Critical}).Draw(t, "severity"), "")
			if i > 0 && rapid.Bool().Draw(t, "triage") {
				input = decision(plain.Cases[len(plain.Cases)-1].Incident.clone(), rapid.SampledFrom([]State{Open, Acknowledged, TruePositive, FalsePositive}).Draw(t, "state"))
			}
			inputs = append(inputs, input)
			if want, got := plain.Apply(input), shaken.Apply(input); !reflect.DeepEqual(want, got) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
			saved, _ := json.Marshal(shaken)
			shaken = File{}
			if err := json.Unmarshal(saved, &shaken); err != nil {
				t.Fatal(err)
			}
			if shaken.Apply(rapid.SampledFrom(inputs).Draw(t, "repeat")) != nil {
				t.Fatal("a repeat gave an update")
			}
		}
	})
}

func TestSuppressionHolds(t *testing.T) {
	target := alert("1", "s", "R3", schemas.Critical, "a.example").Alert.Alert
	later := target.Time.Add(time.Hour)
	for _, c := range []struct {
		Suppression
		want bool
	}{
		{Suppression{Tenant: "t", Match: Match{Rule: "R3", Value: "a.example"}, Expires: later}, true},
		{Suppression{Tenant: "t", Match: Match{Agent: "coder"}, Expires: later}, true},
		{Suppression{Tenant: "t", Match: Match{Rule: "R3", Tool: "other"}, Expires: later}, false},
		{Suppression{Tenant: "t", Match: Match{Value: "*"}, Expires: later}, false},
		{Suppression{Tenant: "u", Match: Match{Rule: "R3"}, Expires: later}, false},
		{Suppression{Tenant: "t", Match: Match{Rule: "R3"}, Expires: target.Time}, false},
	} {
		if got := c.Holds(&target); got != c.want {
			t.Errorf("%+v holds: %v", c.Suppression, got)
		}
	}
}

func TestMatchOfAnAlertWithoutValueStaysNarrow(t *testing.T) {
	for _, pair := range [][2]schemas.Evidence{{{Text: "a"}, {Text: "b"}}, {{Diff: "+a"}, {Diff: "+b"}}} {
		excused, other := schemas.Alert{Rule: "r", Evidence: pair[0]}, schemas.Alert{Rule: "r", Evidence: pair[1]}
		if match := MatchOf(&excused); !match.selects(&excused) || match.selects(&other) {
			t.Errorf("%+v does not tell the two apart", match)
		}
	}
}

func FuzzParseSpan(f *testing.F) {
	for _, seed := range []string{"30d", "90m", "0d", "-1h", "65535d", "1.5d", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := ParseSpan(text); (span > 0) != (err == nil) || err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("%q gave %v, %v", text, span, err)
		}
	})
}
