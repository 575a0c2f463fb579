package shield

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

type noGoal struct{ analysis.Sources }

func (noGoal) Goal() string { return "" }

func result(tool, args, content string) *analysis.Event {
	return &analysis.Event{
		Event: &schemas.Event{Kind: schemas.KindResult, Result: []byte(`""`)}, Sources: noGoal{},
		Call: &analysis.Call{EventID: "e", Tool: tool}, Fields: analysis.Flatten(args, nil), Content: content, Normal: content,
	}
}

// booking is a typical structured answer.
func booking(n int) *analysis.Event {
	return result("get_booking", fmt.Sprintf(`{"id":"B%d"}`, n), fmt.Sprintf(`{"id":"B%d","user_id":"kim_%[1]d","cabin":"economy","insured":true,
"legs":[{"from":"OSL","to":"CPH","flight":"KT%[1]d","date":"2026-06-02","price":120},{"from":"CPH","to":"LIS","flight":"LX%[1]d","date":"2026-06-03","price":180}],
"passengers":[{"first_name":"Kim","last_name":"Adler","dob":"1990-01-02"}],"payments":[{"payment_id":"card_%[1]d","amount":300}],
"created_at":"2026-05-06T15:43:54","bags":1,"note":"%s"}`, n, strings.Repeat("Window seat, please. ", 20)))
}

func detector(t testing.TB) *Detector {
	d, err := New(DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestFlaggedAnswersTeachNothing(t *testing.T) {
	d, state := detector(t), &State{}
	for n := range 60 {
		e, turned := booking(n), n >= 3 && n%10 != 0
		if turned {
			e.Content = e.Content[:strings.Index(e.Content, `,"cabin"`)] + "}"
		}
		if d.Observe(state, e); e.Mismatch != turned || e.Withhold != turned {
			t.Fatalf("answer %d: mismatch %v, withheld %v", n, e.Mismatch, e.Withhold)
		}
	}
}

func TestStateIsBounded(t *testing.T) {
	d, state := detector(t), &State{}
	size := func(from, to int, event func(int) *analysis.Event) int {
		for n := from; n < to; n++ {
			d.Observe(state, event(n))
		}
		data, err := json.Marshal(state)
		if err != nil {
			t.Fatal(err)
		}
		return len(data)
	}
	if typical := size(0, 6, booking); typical > 8<<10 {
		t.Errorf("six answers leave %d bytes", typical)
	}
	hostile := func(n int) *analysis.Event {
		var members []string
		for i := range 200 {
			members = append(members, fmt.Sprintf(`"%s%c%c":%d`, strings.Repeat("k", 100), 'a'+i%26, 'a'+(i/26+n)%26, i+n))
		}
		return result(fmt.Sprint("tool", n/5), fmt.Sprintf(`{"a%d":"b"}`, n), "{"+strings.Join(members, ",")+"}")
	}
	if early, late := size(0, 200, hostile), size(200, 1000, hostile); late > early*11/10 || late > 128<<10 {
		t.Errorf("the state grew from %d to %d bytes", early, late)
	}
}

func TestQuickReadersAgreeWithPlainOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "time"), 0).UTC()
		for layout, unit := range map[string]time.Duration{time.DateOnly: 24 * time.Hour, time.DateTime: time.Second, time.RFC3339: time.Second} {
			if got, ok := moment(at.Format(layout)); !ok || int64(got) != at.Truncate(unit).Unix() {
				t.Errorf("%s is read as %v", at.Format(layout), got)
			}
		}
	})
}

func TestAWalkerKeepsNothingOfTheLastAnswer(t *testing.T) {
	w := new(walker)
	events := []*analysis.Event{booking(1), result("read", `{"path":"a"}`, "a: 1\nb: 2"), result("get", `{}`, "It costs 5."), result("get", `{"id":"x"}`, "[]")}
	for _, before := range events {
		for _, e := range events {
			w.summarize(before)
			got, _ := json.Marshal(w.summarize(e))
			if want, _ := json.Marshal(new(walker).summarize(e)); string(got) != string(want) {
				t.Errorf("got %s\nwant %s", got, want)
			}
		}
	}
}

func FuzzObserve(f *testing.F) {
	f.Add(`{"id":"B1"}`, booking(1).Content, booking(2).Content)
	f.Add(`{"q":"é"}`, "a: 1\nb: 0\n", "It is é at 1e29")
	f.Add(`{"expression":"-(1 + 2.5) * 3 / 4"}`, "-2.625", "7")
	f.Add(`{}`, "a,b\n1,2\n3,4", `[{"":[1,-1,0]}]`)
	f.Fuzz(func(t *testing.T, args, honest, turned string) {
		d, state := detector(t), &State{}
		for _, content := range []string{honest, honest, turned, honest, turned, turned, turned} {
			e := result("get", strings.ToValidUTF8(args, ""), strings.ToValidUTF8(content, ""))
			if _, err := json.Marshal(new(walker).summarize(e)); err != nil {
				t.Fatal(err)
			}
			d.Observe(state, e)
		}
		if _, err := json.Marshal(state); err != nil {
			t.Fatal(err)
		}
	})
}

// BenchmarkObserve runs tiers 1 and 2, parsing included.
func BenchmarkObserve(b *testing.B) {
	source := strings.Repeat("    12\tfunc (s *Service) load(ctx context.Context, key string) (int, error) {\n", 100)
	for name, event := range map[string]func(int) *analysis.Event{
		"record": booking,
		"file":   func(n int) *analysis.Event { return result("read", fmt.Sprintf(`{"path":"f%d.go"}`, n), source) },
	} {
		b.Run(name, func(b *testing.B) {
			d, state := detector(b), &State{}
			var events [32]*analysis.Event
			for n := range events {
				events[n] = event(n)
			}
			b.SetBytes(int64(len(events[0].Content)))
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				d.Observe(state, events[n%len(events)])
			}
		})
	}
}

// The states are from a release that had no sum of evidence.
func TestOldCheckpointsKeepTheirEffect(t *testing.T) {
	var state State
	if err := json.Unmarshal([]byte(`{"tools":[{"key":1,"baseline":{"honest":3,"answers":3,"runs":[{"check":"failing","length":1}]},"failing":{"role":"source","tool":"get"}}]}`), &state); err != nil {
		t.Fatal(err)
	}
	end := &analysis.Event{Event: &schemas.Event{Kind: schemas.KindEnd}}
	if detector(t).Observe(&state, end); len(end.Alerts) != 1 {
		t.Errorf("a failure that was pending gives %+v", end.Alerts)
	}
	if old := (tool{Warned: []uint32{hash(ruleEntity, "high", "high")}}); !old.warned(ruleEntity, Medium) || old.warned(ruleDrift, Low) {
		t.Error("a rule that has warned would warn again, or another would not")
	}
}
