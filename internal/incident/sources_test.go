package incident

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestAGroupNamesItsFirstSourcesAndCountsTheRest(t *testing.T) {
	var file File
	for i := range 60 {
		file.Apply(&Input{Alert: &Entry{Alert: schemas.Alert{
			ID: fmt.Sprint(i), Session: fmt.Sprint(i), Group: "campaign-1", Severity: schemas.Warning, Server: fmt.Sprint("server", i%30), Tool: "get",
		}}})
	}
	got := file.Cases[0].Incident
	if got.SourceCount != 30 || !strings.HasSuffix(got.Source(), "server19/get and 10 more") || !strings.Contains(got.Summary, "server4/get and 25 more") {
		t.Errorf("%d sources: %s\n%s", got.SourceCount, got.Source(), got.Summary)
	}
}

func TestASuppressionOfADefinitionHoldsThatTextOnly(t *testing.T) {
	flagged := schemas.Alert{Rule: "poisoned-definition", Severity: schemas.Warning, Agent: "a", Tool: "add", Group: "listed-1", Evidence: schemas.Evidence{Value: "add"}}
	like, released := MatchOf(&flagged), Match{Rule: flagged.Rule, Agent: "a", Tool: "add", Value: "add"}
	otherRule, otherText, targeted := flagged, flagged, flagged
	otherRule.Rule, otherRule.Agent, otherText.Group = "tool-overreach", "b", "listed-2"
	targeted.Rule, targeted.Severity = "definition-targeted", schemas.Critical
	got := [...]bool{released.selects(&flagged), like.selects(&otherRule), like.selects(&otherText), like.selects(&targeted), MatchOf(&targeted).selects(&targeted)}
	if got != [...]bool{true, true, false, false, true} {
		t.Errorf("held: %v", got)
	}
}
