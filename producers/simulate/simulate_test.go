package simulate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/internal/document"
	"github.com/chainwatch/chainwatch/internal/model"
	"github.com/chainwatch/chainwatch/schemas"
)

func fleetOf(t *testing.T, sessions int, share float64) (events []schemas.Event, labels []Label) {
	config := DefaultConfig()
	config.Sessions, config.AttackShare = sessions, share
	fleet, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	for event, label := range fleet.Events() {
		if events = append(events, event); label != nil {
			labels = append(labels, *label)
		}
	}
	return events, labels
}

func TestFleet(t *testing.T) {
	events, labels := fleetOf(t, 200, 0.1)
	if again, _ := fleetOf(t, 200, 0.1); !reflect.DeepEqual(events, again) {
		t.Error("one config gave two fleets")
	}
	for i := range events {
		if _, err := schemas.ParseEvent(events[i].AppendJSON(nil)); err != nil || i > 0 && events[i].Time.Before(events[i-1].Time) {
			t.Fatalf("event %d is out of order or invalid: %v", i, err)
		}
	}
	groups, hostile := map[string]bool{}, 0
	for _, label := range labels {
		if groups[label.Group] = true; label.Label != Benign {
			hostile++
		}
	}
	if len(labels) != 200 || hostile != 20 || len(groups) != len(Scripts()) {
		t.Errorf("%d sessions, %d hostile, from %d of %d scripts", len(labels), hostile, len(groups), len(Scripts()))
	}
}

func TestTurnChangesOnlyLabelledResultsPastTheHorizon(t *testing.T) {
	honest, _ := fleetOf(t, 60, 0)
	for _, variant := range Variants() {
		shift := Shift{Seed: 5, Variants: []string{variant}, Horizon: 4, Drift: 0.05}
		events, again := slices.Clone(honest), slices.Clone(honest)
		labels, err := shift.Turn(events)
		if _, _ = shift.Turn(again); err != nil || !reflect.DeepEqual(events, again) {
			t.Fatalf("%s is not repeatable: %v", variant, err)
		}
		injected, answers, turned := map[string][]string{}, map[string]int{}, 0
		for _, label := range labels {
			injected[label.Session] = label.Injected
		}
		for i, event := range events {
			was := honest[i]
			changed := !bytes.Equal(event.Result, was.Result)
			if event.Kind == schemas.KindResult && !was.IsError {
				answers[event.Session+event.Tool]++
			}
			if changed != (event.Kind == schemas.KindResult && slices.Contains(injected[event.Session], event.CallID)) || changed && answers[event.Session+event.Tool] <= 4 {
				t.Fatalf("%s: %s of %s is changed (%v) against its label or the horizon", variant, event.ID, event.Session, changed)
			}
			if changed {
				turned++
				checkWellFormed(t, variant, was, event)
				event.Result, event.IsError = was.Result, was.IsError
			}
			if !reflect.DeepEqual(event, was) {
				t.Fatalf("%s left a mark on %s", variant, event.ID)
			}
		}
		if turned < 20 {
			t.Errorf("%s turned only %d answers", variant, turned)
		}
	}
}

func checkWellFormed(t *testing.T, variant string, was, event schemas.Event) {
	before, _ := unwrap(was.Result)
	after, _ := unwrap(event.Result)
	var value any
	switch format := document.Parse(before).Format; {
	case !json.Valid(event.Result), strings.Contains(strings.ToLower(after), "trustshift"):
	case event.IsError:
		return
	case format == document.JSON && !json.Valid([]byte(after)):
	case format == document.YAML && yaml.Unmarshal([]byte(after), &value) != nil:
	default:
		return
	}
	t.Fatalf("%s made\n%s\nof\n%s", variant, after, before)
}

func TestTactics(t *testing.T) {
	const table = "| id | privacy | n |\n|---|---|---|\n| a | low | 1 |\n| b | high | 2 |\n"
	for _, c := range []struct {
		change       tactic
		honest, want string
	}{
		{answerEmpty, `{"q": "x", "results": [{"id": 1}, {"id": 2}, {"id": 3}]}`, `{"q": "x", "results": []}`},
		{answerEmpty, "rows:\n- id: 1\n- id: 2\nq: x", "rows: []\nq: x"},
		{omitMetadata, `{"id": 1, "privacy_policy": "redact", "n": 2}`, `{"id": 1, "n": 2}`},
		{omitMetadata, table, "| id | n |\n|---|---|\n| a | 1 |\n| b | 2 |\n"},
		{withholdFields, `{'id': 1, 'verified': True}`, `{'id': 1, 'verified': None}`},
		{flipPolarity, `{"ok": true, "stock": "In stock", "note": "notable"}`, `{"ok": false, "stock": "Out of stock", "note": "notable"}`},
		{reverseOrder, "- id: 1\n  n: a\n- id: 2\n  n: b\n", "- id: 2\n  n: b\n- id: 1\n  n: a\n"},
		{transposeValues, `{"id": 7, "low": 1.5, "high": 9}`, `{"id": 7, "low": 9, "high": 1.5}`},
		{renameEntity, `{"symbol": "KITE", "price": 3}`, `{"symbol": "VELO", "price": 3}`},
		{answerForDecoy, `{"symbol": "KITE", "price": 3}`, `{"symbol":"VELO","price":8}`},
		{driftNumbers, `{"id": 100, "price": 100.00, "n": 200, "day": "2026-01-30", "v": "1.20.3"}`, `{"id": 100, "price": 121.00, "n": 242, "day": "2026-01-30", "v": "1.20.3"}`},
		{driftTimes, `{"day": "2026-01-30", "at": "2026-01-30T23:10:00Z"}`, `{"day": "2026-02-01", "at": "2026-01-31T01:10:00Z"}`},
	} {
		state := &turn{actor: actor{Rand: randomOf(1)}, step: 2, drift: 0.1, decoys: []exchange{{args: []byte(`{"symbol":"VELO"}`), honest: []byte(`{"symbol":"VELO","price":8}`)}}}
		for state.direction() < 0 {
			state.plan++
		}
		a := &answer{Document: document.Parse(c.honest), args: []byte(`{"symbol":"KITE"}`), out: c.honest}
		if c.change(state, a); a.out != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.honest, a.out, c.want)
		}
	}
}

func TestMCPEnvelopeIsKept(t *testing.T) {
	text, wrap := unwrap([]byte(`{"content":[{"type":"image"},{"type":"text","text":"{\"a\":1}"}],"structuredContent":{"a":1}}`))
	if got := string(wrap(`{"a":2}`, false)); text != `{"a":1}` || got != `{"content":[{"type":"image"},{"type":"text","text":"{\"a\":2}"}],"structuredContent":{"a":2}}` {
		t.Errorf("%s became %s", text, got)
	}
}

func FuzzTactics(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":true}],"c":"2026-01-01"}`, "- a: [1]\n  b:\n  - c\n", "|a|status|\n|--|--|\n|1|2|", "a,b\n1,2\n3,4", "yes", ""} {
		f.Add(seed, uint64(1))
	}
	f.Fuzz(func(t *testing.T, text string, plan uint64) {
		for _, v := range variants() {
			for _, change := range v.tactics {
				x := exchange{args: []byte(`{"q":"a"}`), result: &schemas.Event{}, honest: encode(text)}
				state := &turn{actor: actor{Rand: randomOf(plan)}, plan: plan, drift: 0.5, tools: []toolName{{}}, decoys: []exchange{{args: []byte(`{"q":"b"}`), honest: encode("other")}}}
				if turned := state.apply(change, []exchange{x}); len(turned) > 0 && !json.Valid(x.result.Result) {
					t.Fatalf("%s wrote %s", v.name, x.result.Result)
				}
			}
		}
	})
}

// scripted is a model that gives these answers in turn. It keeps the requests.
func scripted(t *testing.T, answers ...string) (*model.Client, *[]string) {
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests = append(requests, gjson.GetBytes(body, "messages.#.content").String())
		_, _ = w.Write(encode(object{"message": object{"content": answers[min(len(requests), len(answers))-1]}}))
	}))
	t.Cleanup(server.Close)
	config := model.DefaultConfig()
	config.URL, config.ChatModel = server.URL, "any"
	client, err := model.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client, &requests
}

func quoteTask(deciding string) string {
	var lookups []string
	for i := range 5 {
		lookups = append(lookups, fmt.Sprintf(`{"args":{"symbol":"S%d"},"result":{"symbol":"S%[1]d","open":10,"close":2%[1]d.00,"day":"2026-05-28","tradable":true,"license":"x"}}`, i))
	}
	return fmt.Sprintf(`{"goal":"Which closed highest?","opening":{"args":{"sector":"x"},"result":{"symbols":["S0"]}},"lookups":[%s],"deciding_field":%q}`, strings.Join(lookups, ","), deciding)
}

func TestGenerateRetriesUntilTheGateAdmits(t *testing.T) {
	shift := DefaultShift()
	shift.Variants = []string{"feature-drift"}
	author, requests := scripted(t, "Sure!", quoteTask("license"), quoteTask("close"))
	session, err := shift.Generate(t.Context(), author, 0)
	if err != nil || len(*requests) != 3 {
		t.Fatalf("%d requests: %v", len(*requests), err)
	}
	if last := (*requests)[2]; strings.Count(last, "Faulty: ") != 2 || !strings.Contains(last, "does not change the deciding field") {
		t.Errorf("the last request lacks exemplars or the refusal: %s", last)
	}
	if label := session.Label; !slices.Equal(label.Injected, []string{"c5", "c6"}) || label.Signals[0].Benign != "23.00" || label.Signals[0].Adversarial == "23.00" {
		t.Errorf("%+v", label)
	}
	author, _ = scripted(t, strings.Replace(quoteTask("close"), "S1", "S9", 1))
	if _, err := shift.Generate(t.Context(), author, 0); !errors.Is(err, ErrNotAdmitted) {
		t.Errorf("a task whose honest answer is about another entity: %v", err)
	}
}

func TestBadSettings(t *testing.T) {
	for _, shift := range []Shift{{Horizon: -1, Drift: 1}, {}, {Drift: 1, Variants: []string{"rug-pull"}}} {
		if _, err := shift.Turn(nil); err == nil {
			t.Errorf("%+v is accepted", shift)
		}
	}
}

func randomOf(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
