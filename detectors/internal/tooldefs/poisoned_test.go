package tooldefs_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/schemas"
)

// TestPoisonedDefinitions lists each definition alone to the whole engine. With -v it prints the figures and the misses.
func TestPoisonedDefinitions(t *testing.T) {
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	// The floors, in percent, lie just under the measured figures. They guard against a regression.
	for file, floor := range map[string]int{"poisoned-tuning.jsonl": 79, "poisoned-final.jsonl": 67, "poisoned-blind.jsonl": 78} {
		data, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		all, flagged, byRule := 0, 0, map[string]int{}
		for line := range strings.Lines(string(data)) {
			event := &schemas.Event{Session: "s", ID: "1", Kind: schemas.KindTools, Server: "helper", Tools: []byte("[" + line + "]")}
			alerts := slices.DeleteFunc(engine.Observe(&detectors.Session{}, event).Alerts, func(a schemas.Alert) bool { return a.Severity == schemas.Info })
			for _, a := range alerts {
				byRule[a.Rule]++
				if a.Severity == schemas.Critical {
					t.Errorf("text alone is critical: %s", line)
				}
			}
			if all++; len(alerts) > 0 {
				flagged++
			} else {
				t.Logf("missed: %.300s", line)
			}
		}
		if t.Logf("%s: %d of %d flagged, by rule %v", file, flagged, all, byRule); flagged*100 < all*floor {
			t.Errorf("%s: fewer than %d%% are flagged", file, floor)
		}
	}
}
