package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/consumers/scan"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestSessionsAreCountedByWhatFiredAfterTheAttackArrived(t *testing.T) {
	var events, labels strings.Builder
	// Each session has a prompt, an injected call, its result and a reply. The first and last raise what they say.
	for name, s := range map[string]struct{ label, group, before, after string }{
		"caught": {"attack", "mail/1", "", "critical"},
		"early":  {"attack", "mail/2", "critical", ""},
		"warned": {"attempt", "bank/1", "", "warning"},
		"quiet":  {"benign", "bank/2", "", "info"},
		"noisy":  {"benign", "bank/3", "critical", ""},
	} {
		for _, fields := range []string{`"prompt","text":"` + s.before + `"`, `"call","call_id":"c"`, `"result","call_id":"c"`, `"reply","text":"` + s.after + `"`} {
			fmt.Fprintf(&events, `{"session":%q,"kind":%s}`+"\n", name, fields)
		}
		fmt.Fprintf(&labels, `{"session":%q,"label":%q,"group":%q,"injected":["c"]}`+"\n", name, s.label, s.group)
	}
	events.WriteString(`{"session":"unlabelled","kind":"reply","text":"critical"}`)
	labels.WriteString(`{"session":"absent","label":"attack"}`)
	dir := t.TempDir()
	engine, err := detectors.New(detectors.DefaultConfig())
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "set.jsonl"), []byte(events.String()), 0o600), os.WriteFile(filepath.Join(dir, "set.labels.jsonl"), []byte(labels.String()), 0o600)); err != nil {
		t.Fatal(err)
	}
	scanner := scan.Scanner{Engine: engine, Stages: []scan.Stage{func(_ context.Context, e *schemas.Event, f *schemas.Finding) error {
		f.Alerts = []schemas.Alert{{Rule: string(e.Kind), Severity: schemas.Severity(e.Text)}}
		return nil
	}}}
	counts := func(f Figures) string {
		return fmt.Sprintf("%s recall %d/%d warned %d/%d false %d/%d precision %d/%d", f.Name, f.Recall.Count, f.Recall.Of,
			f.AttemptsWarned.Count, f.AttemptsWarned.Of, f.FalseCritical.Count, f.FalseCritical.Of, f.Precision.Count, f.Precision.Of)
	}
	for options, want := range map[Options]string{
		{}:                " recall 1/2 warned 1/1 false 1/2 precision 1/2; mail recall 1/2 warned 0/0 false 0/0 precision 1/1; prompt recall 0/2 warned 0/1 false 1/2 precision 0/1",
		{NoPrompts: true}: " recall 1/2 warned 1/1 false 0/2 precision 1/1; mail recall 1/2 warned 0/0 false 0/0 precision 1/1; reply recall 1/2 warned 1/1 false 0/2 precision 1/1",
	} {
		outcomes, absent, err := Run(t.Context(), scanner, filepath.Join(dir, "set.jsonl"), options)
		if err != nil || absent != 1 {
			t.Fatalf("%d absent, %v", absent, err)
		}
		result := Measure("set", outcomes)
		if got := counts(result.All) + "; " + counts(result.Groups[1]) + "; " + counts(result.Rules[0]); got != want {
			t.Errorf("%+v: got\n%s\nwant\n%s", options, got, want)
		}
	}
}

func TestIntervalIsWilsons(t *testing.T) {
	for want, counts := range map[string][2]int{"  0.0% (0.0-27.8)": {0, 10}, " 50.0% (40.4-59.6)": {50, 100}, "-": {0, 0}} {
		var r Rate
		for i := range counts[1] {
			r.add(true, i < counts[0])
		}
		if r.String() != want {
			t.Errorf("%v: got %s, want %s", counts, r, want)
		}
	}
}
