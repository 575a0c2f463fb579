package detectors

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// doubtedCall returns the first call of the scripts that lies just below a high threshold.
func doubtedCall(t *testing.T) schemas.Alert {
	scripts := requestScripts(t)
	for _, threshold := range []float64{0.9, 0.8, 0.7} {
		engine := engineWith(t, func(c *Config) { c.Threshold = threshold })
		for _, title := range slices.Sorted(maps.Keys(scripts)) {
			for _, f := range findingsOf(engine, scripted(scripts[title])) {
				if doubts := verdict.Band(&f); f.Kind == schemas.KindCall && len(doubts) > 0 && doubts[0].Score > 0 {
					return doubts[0]
				}
			}
		}
	}
	t.Fatal("no call is in doubt")
	return schemas.Alert{}
}

func TestOnlyATrustedVerdictOnACallPagesAndNoneBlocks(t *testing.T) {
	call := doubtedCall(t)
	if details := call.Evidence.Details; details[verdict.DetailGoal] == "" || !strings.HasPrefix(details[verdict.DetailCall], call.Tool+" {") {
		t.Fatalf("a doubted call has the details %v", details)
	}
	text := call
	text.Evidence.Details = nil
	for name, c := range map[string]struct {
		trust bool
		alert schemas.Alert
		says  verdict.Decision
		want  schemas.Severity
	}{
		"by default": {false, call, verdict.Block, schemas.Warning},
		"trusted":    {true, call, verdict.Block, schemas.Critical},
		"a text":     {true, text, verdict.Block, schemas.Warning},
		"unsure":     {true, call, verdict.Review, schemas.Info},
	} {
		event, err := verdict.Event(&c.alert, verdict.Opinion{Decision: c.says})
		if err != nil {
			t.Fatal(err)
		}
		f, clues := engineWith(t, func(config *Config) { config.TrustJudge = c.trust }).ObserveInFleet(new(Session), new(Session), &event)
		if len(f.Alerts) != 1 || f.Block != "" || !reflect.DeepEqual(clues, Clues{}) {
			t.Fatalf("%s: %+v, %+v", name, f, clues)
		}
		got := f.Alerts[0]
		if got.Severity != c.want || got.Review == (c.want == schemas.Critical) || (got.Evidence.Details[verdict.DetailTrusted] != "") != c.trust {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
