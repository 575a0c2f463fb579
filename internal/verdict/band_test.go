package verdict

import (
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestBand(t *testing.T) {
	type finding = schemas.Finding
	type alert = schemas.Alert
	beside := func(other alert) func(*finding, *alert) {
		return func(f *finding, _ *alert) { f.Alerts = append(f.Alerts, other) }
	}
	for name, c := range map[string]struct {
		change func(*finding, *alert)
		within bool
	}{
		"a doubted warning":        {func(*finding, *alert) {}, true},
		"a doubted answer":         {func(_ *finding, a *alert) { a.Severity, a.Evidence.Details[DetailExemplar] = schemas.Info, "honest" }, true},
		"a definition in a group":  {func(f *finding, a *alert) { f.Kind, a.Group = schemas.KindTools, "g" }, true},
		"beside a rule on trial":   {beside(alert{Severity: schemas.Critical, Shadow: true}), true},
		"beside a critical":        {beside(alert{Severity: schemas.Critical}), false},
		"tuned up to critical":     {func(_ *finding, a *alert) { a.Severity = schemas.Critical }, false},
		"sure":                     {func(_ *finding, a *alert) { a.Review = false }, false},
		"context":                  {func(_ *finding, a *alert) { a.Severity = schemas.Info }, false},
		"on trial":                 {func(_ *finding, a *alert) { a.Shadow = true }, false},
		"the fleet's":              {func(_ *finding, a *alert) { a.Group = "g" }, false},
		"with nothing to be shown": {func(_ *finding, a *alert) { a.Evidence.Text = "" }, false},
		"a verdict":                {func(_ *finding, a *alert) { a.Rule, a.Evidence.Details[DetailAlert] = RuleHostile, "id" }, false},
	} {
		f := finding{Kind: schemas.KindResult, Alerts: []alert{{Severity: schemas.Warning, Review: true, Evidence: schemas.Evidence{Text: "text", Details: map[string]string{}}}}}
		if c.change(&f, &f.Alerts[0]); (len(Band(&f)) == 1) != c.within {
			t.Errorf("%s: the band holds %+v", name, Band(&f))
		}
	}
}
