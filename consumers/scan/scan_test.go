package scan

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func newScanner(t testing.TB, input io.Reader, stages ...Stage) Scanner {
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	return Scanner{
		Files: eventfile.Files{Paths: []string{"-"}, Stdin: input}, Engine: engine, Key: []byte("key"),
		Stages: stages, Problem: func(err error) { t.Error(err) },
	}
}

func simulated() (lines []byte) {
	config := simulate.DefaultConfig()
	config.Sessions, config.AttackShare = 40, 0.5
	fleet, _ := simulate.New(config)
	for event := range fleet.Events() {
		lines = append(event.AppendJSON(lines), '\n')
	}
	return lines
}

func TestOutputDoesNotDependOnCoresOrMemory(t *testing.T) {
	lines := simulated()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	output := func(cores, memory int) string {
		runtime.GOMAXPROCS(cores)
		var out bytes.Buffer
		s := newScanner(t, bytes.NewReader(lines))
		report := NewReport(s.Engine, true)
		defer report.Close()
		s.Stages, s.memory, report.trails = []Stage{JSON(&out), report.Add}, memory, newCache[trail](memory)
		summary, err := s.Run(t.Context())
		if err != nil || summary.Sessions != 40 || summary.Alerts[schemas.Critical] == 0 {
			t.Fatalf("%+v, %v", summary, err)
		}
		_, err = report.WriteHTML(&out)
		if err := errors.Join(err, report.WriteText(&out, summary, Style{Width: 100})); err != nil {
			t.Fatal(err)
		}
		if spilled := report.trails.spill.file != nil; spilled != (memory == 1) {
			t.Errorf("with %d bytes of memory, spilled is %v", memory, spilled)
		}
		return out.String()
	}
	want := strings.Split(output(1, defaultMemory), "\n")
	for name, got := range map[string]string{"four cores": output(4, defaultMemory), "no memory": output(1, 1)} {
		for i, line := range strings.Split(got, "\n") {
			if i >= len(want) || line != want[i] {
				t.Fatalf("%s: line %d is\n%s\nwant\n%s", name, i+1, line, want[min(i, len(want)-1)])
			}
		}
	}
}

func TestAlertsDoNotDependOnTheKey(t *testing.T) {
	lines := simulated()
	ids := func(key string) (list string) {
		s := newScanner(t, bytes.NewReader(lines), func(_ context.Context, _ *schemas.Event, f *schemas.Finding) error {
			for _, alert := range f.Alerts {
				list += alert.ID + " "
			}
			return nil
		})
		s.Key = []byte(key)
		if _, err := s.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		return list
	}
	if one, other := ids("one"), ids("other"); one == "" || one != other {
		t.Errorf("got\n%s\nand\n%s", one, other)
	}
}

func TestEventsAreFilledRedactedAndCounted(t *testing.T) {
	var seen, problems []string
	s := newScanner(t, strings.NewReader(`{"session":"a","kind":"prompt","text":"DB_PASSWORD=tr0ub4dor-3"}
		{"session":"a","kind":"reply","id":"x","text":"it is tr0ub4dor-3"}
		{"session":"a",
		{"session":"a","kind":"reply","id":"x"}
		{"session":"a","kind":"reply","id":"x","tenant":"other"}`), func(_ context.Context, e *schemas.Event, _ *schemas.Finding) error {
		seen = append(seen, fmt.Sprint(e.Tenant, " ", e.ID, " ", e.Time.IsZero(), " ", strings.Contains(e.Text, "tr0ub")))
		return nil
	})
	s.Problem = func(err error) { problems = append(problems, err.Error()) }
	summary, err := s.Run(t.Context())
	const want = "[default #1 false false default x false false other x false false] [stdin:3: invalid JSON: the event is cut short] 2 3 1 1 <nil>"
	if got := fmt.Sprint(seen, problems, summary.Sessions, summary.Events, summary.Repeats, summary.Problems, err); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOpenStreamIsScannedAsItComesAndCanBeStopped(t *testing.T) {
	source, feed := io.Pipe()
	defer feed.Close()
	go fmt.Fprintln(feed, `{"session":"a","kind":"end"}`)
	enough := errors.New("enough")
	_, err := newScanner(t, source, func(context.Context, *schemas.Event, *schemas.Finding) error { return enough }).Run(t.Context())
	if !errors.Is(err, enough) {
		t.Errorf("got %v", err)
	}
}

func TestReportOfALongSessionIsBoundedAndSafe(t *testing.T) {
	report := NewReport(newScanner(t, nil).Engine, true)
	defer report.Close()
	const calls, hostile = 5000, "\x1b[2J<script>\u202e"
	for i := 1; i <= calls; i++ {
		id := strconv.Itoa(i)
		event := schemas.Event{Tenant: hostile, Session: hostile, Agent: hostile, Kind: schemas.KindCall, ID: id, CallID: id, Args: []byte(`{"a":"` + strings.Repeat("é", 3000) + `"}`)}
		finding := schemas.Finding{Tenant: hostile, Step: &schemas.Step{Index: i, CallID: id, Tool: "tool" + id, Summary: hostile}}
		if alert := (schemas.Alert{Rule: "noise", Severity: schemas.Warning, CallID: id, EventID: id, Title: hostile, Evidence: schemas.Evidence{Text: hostile}}); i <= 100 {
			finding.Alerts = append(finding.Alerts, alert)
		} else if i == 2000 {
			alert.Rule, alert.Severity = "theft", schemas.Critical
			finding.Alerts = append(finding.Alerts, alert)
		}
		if err := report.Add(t.Context(), &event, &finding); err != nil {
			t.Fatal(err)
		}
	}
	if kept, _ := report.trails.get(sessionKey(hostile, hostile)); len(kept.Steps) > 2*longestTrail || kept.Layout.Totals.Calls != calls {
		t.Errorf("kept %d calls of %d", len(kept.Steps), kept.Layout.Totals.Calls)
	}
	var text, page strings.Builder
	_, err := report.WriteHTML(&page)
	if err := errors.Join(err, report.WriteText(&text, Summary{}, Style{})); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"CRITICAL theft at call 2000", "tool2000", "… 3000 calls", "and 50 more alerts", "100  WARNING   noise", "1 critical, 0 with warnings only"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if strings.ContainsAny(text.String(), "\x1b\u202e") || strings.Contains(page.String(), "<script>") || !strings.Contains(page.String(), "theft") {
		t.Error("hostile text was not escaped, or the page lacks the critical alert")
	}
}

func TestSpillGivesEachKeyItsLatestValue(t *testing.T) {
	var s spill
	defer s.close()
	const keys = 20_000 // Enough for many to share a bucket.
	for i := range 2 * keys {
		if err := s.put(strconv.Itoa(i%keys), []byte(strconv.Itoa(i))); err != nil {
			t.Fatal(err)
		}
	}
	for i := range keys + 1 {
		if got, err := s.get(strconv.Itoa(i)); err != nil || (string(got) == strconv.Itoa(keys+i)) != (i < keys) {
			t.Fatalf("key %d has %q, %v", i, got, err)
		}
	}
}

// BenchmarkCorpus is for profiling. It needs the corpus of labelled sessions beside the checkout.
func BenchmarkCorpus(b *testing.B) {
	for _, set := range []string{"agentdojo", "coding"} {
		b.Run(set, func(b *testing.B) {
			file, err := os.Open("../../../shared/corpus/" + set + ".jsonl.gz")
			if err != nil {
				b.Skip(err)
			}
			defer file.Close()
			inflated, _ := gzip.NewReader(file)
			lines, _ := io.ReadAll(inflated)
			b.SetBytes(int64(len(lines)))
			for b.Loop() {
				if _, err := newScanner(b, bytes.NewReader(lines), JSON(io.Discard)).Run(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
