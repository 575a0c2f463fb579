package incident

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

func decisionAt(on Incident, id string, state State) *Input {
	return (&Triage{ID: id, Incident: on.ID, State: state, By: "bob", Note: "looked"}).Input(&on, on.Revision)
}

func member(id int, session string, severity schemas.Severity, value string) *Input {
	input := alert(fmt.Sprint(id), session, "campaign", severity, value)
	input.Alert.Group = "g"
	return input
}

func TestAStaleVerdictIsRefusedWithTheNews(t *testing.T) {
	var file File
	seen := file.Apply(alert("1", "s", "text", schemas.Info, "")).Incident
	file.Apply(decision(file.Apply(alert("2", "s", "R3", schemas.Critical, "x")).Incident, TruePositive))
	stale := decisionAt(seen, "late", FalsePositive)
	update := file.Apply(stale)
	want := []string{"It went from info to critical.", "It has 1 new alert: R3 (critical).", "ann marked it true positive."}
	if update.Triage != nil || update.Incident.State != TruePositive || update.Incident.Revision != 3 || !slices.Equal(update.Refusal.News, want) {
		t.Errorf("got %+v with %+v", update, update.Refusal)
	}
	if file.Apply(stale) != nil {
		t.Error("a repeat was answered")
	}
	future := decisionAt(seen, "future", FalsePositive)
	if future.Revision = 99; file.Apply(future).Refusal == nil {
		t.Error("a revision that never was is accepted")
	}
	var expired File
	stale.Revision = 7
	if expired.Apply(stale).Refusal == nil || len(expired.Cases) != 0 {
		t.Errorf("a refusal brought back %+v", expired.Cases)
	}
}

func TestTheModelTiersVerdictIsNews(t *testing.T) {
	var file File
	doubt, judged := alert("1", "s", "text", schemas.Info, ""), alert("2", "s", verdict.RuleHarmless, schemas.Info, "")
	doubt.Alert.Review, judged.Alert.Evidence.Details = true, map[string]string{verdict.DetailAlert: doubt.Alert.ID}
	seen := file.Apply(doubt).Incident
	file.Apply(judged)
	if refusal := file.Apply(decisionAt(seen, "v", TruePositive)).Refusal; refusal == nil || !strings.Contains(refusal.News[0], verdict.RuleHarmless) {
		t.Errorf("got %+v", refusal)
	}
}

func TestAFileFromABackupOvertakesTheStoredIncident(t *testing.T) {
	var file, backup File
	first := alert("1", "s", "text", schemas.Warning, "")
	stored := file.Apply(decisionAt(file.Apply(first).Incident, "a", Acknowledged)).Incident
	backup.Apply(first)
	refused := backup.Apply(decisionAt(stored, "b", FalsePositive))
	if refused.Refusal == nil || refused.Incident.Revision <= stored.Revision {
		t.Fatalf("after revision %d came %+v", stored.Revision, refused)
	}
	if again := backup.Apply(decisionAt(refused.Incident, "c", FalsePositive)); again.Incident.State != FalsePositive {
		t.Errorf("the second try: %+v", again.Refusal)
	}
}

func TestOnlyMoreOfTheSameLeavesARevisionGood(t *testing.T) {
	for want, next := range map[string]*Input{
		"":                            member(-1, "another", schemas.Warning, "x"),
		"1 new alert: campaign":       member(-1, "s1", schemas.Warning, "another value"),
		"1 more session acted on it.": member(-1, "s1", schemas.Critical, "x"),
	} {
		var file File
		file.Apply(member(0, "first victim", schemas.Critical, "x"))
		var seen Incident
		for i := 1; i < 300; i++ {
			if file.Apply(member(i, fmt.Sprint("s", i), schemas.Warning, "x")); i == 2*briefFrom {
				seen = file.Cases[0].Incident.clone()
			}
		}
		file.Apply(member(300, "first victim", schemas.Critical, "x"))
		if !file.Apply(next).Brief() {
			t.Fatal("the last alert is not part of the flood")
		}
		if refusal := file.Apply(decisionAt(seen, "v", FalsePositive)).Refusal; (refusal == nil) != (want == "") || refusal != nil && !strings.Contains(fmt.Sprint(refusal.News), want) {
			t.Errorf("got %+v, want %q", refusal, want)
		}
	}
}

func TestANoteIsNoVerdict(t *testing.T) {
	var file File
	now := file.Apply(decision(file.Apply(alert("1", "s", "R3", schemas.Critical, "x")).Incident, FalsePositive)).Incident
	for i := range 2 * maxHistory {
		input := decisionAt(now, fmt.Sprint("n", i), "")
		update := file.Apply(input)
		// An earlier release knows only the fields triage and alert.
		if now = update.Incident; input.Triage != nil || update.Triage != nil || update.Alert != nil || update.Answers() != input.Note.ID {
			t.Fatalf("%+v gave %+v", input, update)
		}
	}
	if now.State != FalsePositive || now.LastTriage().By != "ann" || len(now.Notes) != maxHistory || len(now.Journal()) != maxHistory+1 {
		t.Errorf("got %+v", now)
	}
}

func TestAVerdictCoversOnlyWhatWasSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file File
		// facts is all that a reader must know of, and seen is what there was of it at each revision.
		facts, seen := map[string]bool{}, map[int]int{}
		var copies []Incident
		for i := range rapid.IntRange(briefFrom, 4*briefFrom).Draw(t, "count") {
			if i < briefFrom || rapid.IntRange(0, 4).Draw(t, "what") > 0 {
				session, value := fmt.Sprint(rapid.IntRange(0, 9).Draw(t, "session")), fmt.Sprint(rapid.IntRange(0, 2).Draw(t, "value"))
				severity := rapid.SampledFrom([]schemas.Severity{schemas.Warning, schemas.Critical}).Draw(t, "severity")
				file.Apply(member(i, session, severity, value))
				if facts["kind "+value+string(severity)] = true; severity == schemas.Critical {
					facts["victim "+session] = true
				}
			} else {
				old, before := rapid.SampledFrom(copies).Draw(t, "seen"), file.Cases[0].Incident.clone()
				update := file.Apply(decisionAt(old, fmt.Sprint("v", i), Acknowledged))
				refused, missed := update.Refusal != nil, seen[old.Revision] != len(facts)
				if missed && !refused || !missed && refused && old.AlertCount >= briefFrom {
					t.Fatalf("revision %d of %d: missed something %v, refused %v", old.Revision, before.Revision, missed, refused)
				}
				if !refused {
					facts[fmt.Sprint("decision ", i)] = true
				} else if len(update.Refusal.News) == 0 || !reflect.DeepEqual(before, file.Cases[0].Incident.clone()) {
					t.Fatalf("the refusal %+v has no news, or changed the incident", update.Refusal)
				}
			}
			if i%briefFrom == briefFrom/2 {
				saved, _ := json.Marshal(file)
				if file = (File{}); file.UnmarshalBinary(saved) != nil {
					t.Fatal("the file cannot be read again")
				}
			}
			copies = append(copies, file.Cases[0].Incident.clone())
			seen[file.Cases[0].Incident.Revision] = len(facts)
		}
	})
}
