package incident_test

import (
	"testing"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

func doubted(id string, severity schemas.Severity) *incident.Input {
	return &incident.Input{Alert: &incident.Entry{Alert: schemas.Alert{ID: id, Session: "s", Rule: "planted-request", Severity: severity, Review: true}}}
}

func judged(id, rule string, severity schemas.Severity) *incident.Input {
	input := doubted("on-"+id, severity)
	input.Alert.Rule, input.Alert.Review = rule, rule != verdict.RuleHarmless
	input.Alert.Evidence.Details = map[string]string{verdict.DetailAlert: id}
	return input
}

func TestAModelClearsOnlyWhatWasInDoubt(t *testing.T) {
	const info, warning = schemas.Info, schemas.Warning
	allow := func(id string) *incident.Input { return judged(id, verdict.RuleHarmless, info) }
	trusted := func(id string) *incident.Input {
		input := allow(id)
		input.Alert.Evidence.Details[verdict.DetailTrusted] = "true"
		return input
	}
	sure := doubted("sure", warning)
	sure.Alert.Review = false
	for name, c := range map[string]struct {
		inputs   []*incident.Input
		severity schemas.Severity
		review   bool
	}{
		"context":                    {[]*incident.Input{doubted("a", info), allow("a")}, info, false},
		"one of two":                 {[]*incident.Input{doubted("a", info), doubted("b", info), allow("a")}, info, true},
		"a later doubt":              {[]*incident.Input{doubted("a", info), allow("a"), doubted("b", info)}, info, true},
		"unsure of one":              {[]*incident.Input{doubted("a", info), doubted("b", info), judged("a", verdict.RuleUnsure, info), allow("b")}, info, true},
		"a warning stays one":        {[]*incident.Input{doubted("a", warning), allow("a")}, warning, false},
		"a sure one follows":         {[]*incident.Input{doubted("a", warning), allow("a"), sure}, warning, false},
		"trusted":                    {[]*incident.Input{doubted("a", warning), trusted("a")}, info, false},
		"trusted, one of two":        {[]*incident.Input{doubted("a", warning), doubted("b", warning), trusted("a")}, warning, true},
		"trusted, beside a sure one": {[]*incident.Input{doubted("a", warning), sure, trusted("a")}, warning, false},
		"trusted, then a sure one":   {[]*incident.Input{doubted("a", warning), trusted("a"), sure}, warning, false},
		"trusted, one is hostile":    {[]*incident.Input{doubted("a", warning), doubted("b", warning), judged("b", verdict.RuleHostile, warning), trusted("a")}, warning, true},
	} {
		var file incident.File
		var got incident.Incident
		for _, input := range c.inputs {
			got = file.Apply(input).Incident
		}
		if got.Severity != c.severity || got.Review != c.review || got.State != incident.Open || got.Lead().ID != "a" {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAVerdictReopensNothing(t *testing.T) {
	block := judged("a", verdict.RuleHostile, schemas.Warning)

	var suppressed incident.File
	held := doubted("a", schemas.Info)
	held.Alert.Held = &incident.Hold{Suppression: "known"}
	suppressed.Apply(held)
	if got := suppressed.Apply(block); got.Incident.State != incident.Suppressed || got.Alert.Held == nil {
		t.Errorf("on a suppressed alert: %+v", got)
	}

	var decided incident.File
	seen := decided.Apply(doubted("a", schemas.Info)).Incident
	decided.Apply(&incident.Input{Incident: &seen, Triage: &incident.Triage{ID: "t", State: incident.FalsePositive}})
	if got := decided.Apply(block).Incident; got.ID != seen.ID || got.State != incident.FalsePositive {
		t.Errorf("on a decided incident: %+v", got)
	}
	if got := decided.Apply(judged("forgotten", verdict.RuleHarmless, schemas.Info)); got != nil {
		t.Errorf("ALLOW opened %+v", got)
	}
}
