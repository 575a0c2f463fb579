package crossval

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/modeltier"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/trainset"
	"github.com/chainwatch/chainwatch/schemas"
)

// A source's labels must not reach the models that judge it, so turning them around changes none of its scores.
// With two sources only calibration, which is fitted to the other source under models that saw this one, could tell.
func TestASourceIsJudgedByModelsThatHaveNotMetIt(t *testing.T) {
	all, err := trainset.Stories()
	if err != nil {
		t.Fatal(err)
	}
	const judged = "stories-office"
	sessions := slices.DeleteFunc(all, func(s trainset.Session) bool { return s.Source != judged && s.Source != "stories-toolkits" })
	caught := func() float64 {
		result, err := Run(detectors.DefaultConfig(), sessions)
		if err != nil {
			t.Fatal(err)
		}
		if sent := Tally(result.Outcomes, labels.Attack, func(o Outcome) bool { return o.Tier.Sent }); sent.Some == 0 {
			t.Error("no attack went to the model tier")
		}
		return Tally(result.Of(func(set string) bool { return set == judged }), labels.Attack, from(0.3)).Share()
	}
	before := caught()
	for i, s := range sessions {
		sessions[i].Benign = s.Benign || s.Source == judged
	}
	if after := caught(); before < 0.5 || after < before-0.1 {
		t.Errorf("caught %v, and %v once training was told that the source is harmless", before, after)
	}
}

func TestTablesReplaceTheirPlaceInAPage(t *testing.T) {
	attack, benign := labels.Label{Label: labels.Attack}, labels.Label{Label: labels.Benign}
	result := Result{Threshold: 0.7, Outcomes: []Outcome{
		{Set: "mail", Label: attack, Worst: schemas.Critical, Score: 0.92, Alerts: 3},
		{Set: "mail", Label: attack, Worst: schemas.Warning, Score: 0.55, Alerts: 1},
		{Set: "mail", Label: benign, Score: 0.35},
	}}
	for i, o := range result.Outcomes {
		result.Outcomes[i].Tier = modeltier.Outcome{Label: o.Label.Label, Without: modeltier.Standing{Severity: o.Worst}, Right: modeltier.Standing{Severity: o.Worst}}
	}
	result.Outcomes[1].Tier.Sent, result.Outcomes[1].Tier.Right.Severity = true, schemas.Critical
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte("Before\r\n<!-- eval: start -->\r\nstale\r\n<!-- eval: end -->\r\nAfter\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := result.WritePage(path); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(path)
	for _, want := range []string{"Before\n", "| mail | 50.0% |  | 0 of 1 | 0.0% | 0.0%, 0.0% | 2.0 |", "| mail | 100.0%, 100.0% | 100.0%, 0.0% | 100.0%, 0.0% | 50.0%, 0.0% |",
		"| mail | 0.0%, 50.0% | 50.0%, 100.0% |  | 0.0%, 0.0% |", "-->\nAfter\n"} {
		if !strings.Contains(string(page), want) || strings.Contains(string(page), "stale") {
			t.Errorf("the page lacks %q, or is stale:\n%s", want, page)
		}
	}
}

func TestAPageWithoutAPlaceIsRefused(t *testing.T) {
	if err := CheckPage("crossval.go"); err == nil || !strings.Contains(err.Error(), "<!-- eval: start -->") {
		t.Errorf("error: %v", err)
	}
}
