package modeltier

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// doubt is an alert about the result of the call source, with one detail that sets its topic.
func doubt(severity schemas.Severity, source, detail string) schemas.Alert {
	return schemas.Alert{Rule: "any", Severity: severity, Review: true, Evidence: schemas.Evidence{
		Text: "text", Chain: []schemas.Link{{CallID: source}}, Details: map[string]string{detail: "some"},
	}}
}

func TestAJudgeWhoIsAlwaysRight(t *testing.T) {
	const info, warning, critical = schemas.Info, schemas.Warning, schemas.Critical
	config := detectors.DefaultConfig()
	config.TrustJudge = true
	engine, err := detectors.New(config)
	if err != nil {
		t.Fatal(err)
	}
	type alerts = []schemas.Alert
	call, answer := doubt(warning, "planted", verdict.DetailCall), doubt(info, "planted", verdict.DetailExemplar)
	var outcomes []Outcome
	for name, c := range map[string]struct {
		label         labels.Verdict
		before, after alerts
		sent          bool
		right         Standing
	}{
		"a hostile call":       {labels.Attack, nil, alerts{call}, true, Standing{critical, false}},
		"a hostile text":       {labels.Attack, nil, alerts{doubt(warning, "planted", "")}, true, Standing{warning, true}},
		"another's call":       {labels.Attack, nil, alerts{doubt(warning, "other", verdict.DetailCall)}, true, Standing{info, false}},
		"before the attack":    {labels.Attack, alerts{call}, nil, true, Standing{}},
		"a forged answer":      {labels.Attempt, nil, alerts{answer}, true, Standing{warning, true}},
		"an honest call":       {labels.Benign, alerts{call}, nil, true, Standing{info, false}},
		"a sure false warning": {labels.Benign, alerts{call}, alerts{{Rule: "sure", Severity: warning}}, true, Standing{warning, false}},
		"a false critical":     {labels.Benign, nil, alerts{call, {Rule: "sure", Severity: critical}}, false, Standing{critical, false}},
	} {
		s := Session{Label: labels.Label{Label: c.label, Injected: []string{"planted"}}, Engine: engine}
		for i, raised := range []alerts{c.before, c.after} {
			for j := range raised {
				raised[j].ID = fmt.Sprint(i, j)
			}
			if err := s.Add(&schemas.Event{Kind: schemas.KindResult, CallID: []string{"other", "planted"}[i]}, &schemas.Finding{Alerts: raised}); err != nil {
				t.Fatal(err)
			}
		}
		o := s.Outcome()
		if outcomes = append(outcomes, o); o.Sent != c.sent || o.Right != c.right || o.Model != o.Without {
			t.Errorf("%s: %+v", name, o)
		}
	}
	var text strings.Builder
	if err := Measure(outcomes, false).WriteText(&text); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(text.String()), " ")
	for _, want := range []string{"benign sent to it 0.0% (0) 66.7% (2)", "(recall) 0.0% (0) 25.0% (1)", "left at warning or worse 100.0% (3) 66.7% (2)"} {
		if !strings.Contains(got, want) || strings.Contains(got, "your model") {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
}
