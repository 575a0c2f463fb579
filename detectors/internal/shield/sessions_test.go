package shield

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	corpus = flag.String("corpus", "", "the folder of labelled sessions")
	seed   = flag.Uint64("seed", 3, "seed of the turns and of the made-up sessions")
)

// recorded is a session as Shield gets it from the engine. In a turned one, turned lists the calls whose answers changed.
type recorded struct {
	events []analysis.Event
	turned []string
}

// analysed does the part of the engine's work that Shield reads, which is far quicker than the whole.
func analysed(events []*schemas.Event) (all []analysis.Event) {
	calls := map[string]analysis.Event{}
	for _, event := range events {
		e := analysis.Event{Event: event, Sources: noGoal{}}
		switch event.Kind {
		case schemas.KindCall:
			e.Fields, e.Named = analysis.Flatten(string(event.Args), nil), effect.Named(event.Tool, 0)
			command, script := e.Named.Script(e.Fields)
			e.Command, e.Call = command, &analysis.Call{ID: event.CallID, EventID: "e" + event.ID, Server: event.Server, Tool: event.Tool, Effect: e.Named.Of(e.Fields, script)}
			e.Fields = e.Fields[:min(len(e.Fields), 16)]
			for i, field := range e.Fields {
				e.Fields[i].Value = analysis.Clip(field.Value, 300)
			}
			calls[event.CallID] = e
		case schemas.KindResult:
			call := calls[event.CallID]
			e.Call, e.Fields, e.Named, e.Content = call.Call, call.Fields, call.Named, analysis.Content(event.Result)
			e.Normal = analysis.Body(e.Content)
		}
		all = append(all, e)
	}
	return all
}

// loadSet returns a set's honest sessions under "", and its turned ones under each variant if they are wanted.
func loadSet(t *testing.T, set string, seed uint64, turn bool) map[string][]recorded {
	events, sessions := benignEvents(t, set, seed), map[string][]recorded{}
	for _, session := range bySession(events) {
		sessions[""] = append(sessions[""], recorded{events: analysed(session)})
	}
	if !turn {
		return sessions
	}
	horizon, jitter := 3, 0
	switch set {
	case "written":
		jitter = 4
	case "long":
		horizon, jitter = 20, 40
	}
	events = turnable(events, horizon+jitter+10)
	for _, variant := range simulate.Variants() {
		shift, changed := simulate.DefaultShift(), slices.Clone(events)
		shift.Seed, shift.Variants, shift.Horizon, shift.Jitter = seed, []string{variant}, horizon, jitter
		labels, err := shift.Turn(changed)
		if err != nil {
			t.Fatal(err)
		}
		for i, session := range bySession(changed) {
			if turned := labels[i].Injected; len(turned) > 0 {
				sessions[variant] = append(sessions[variant], recorded{analysed(session), turned})
			}
		}
	}
	return sessions
}

// turnable keeps the first 400 sessions in which a server's tool answers four times, up to a limit of answers.
// No server stands behind a built-in tool, so none can turn.
func turnable(events []schemas.Event, limit int) (kept []schemas.Event) {
	sessions := 0
	for _, session := range bySession(events) {
		answers, most, start := map[string]int{}, 0, len(kept)
		for _, e := range session {
			if e.Server == "builtin" || most == limit && e.Kind != schemas.KindEnd {
				continue
			}
			if kept = append(kept, *e); e.Kind == schemas.KindResult && !e.IsError {
				answers[e.Tool]++
				most = max(most, answers[e.Tool])
			}
		}
		if sessions += int(flagIf(most > 3)); most <= 3 || sessions > 400 {
			kept = kept[:start]
		}
	}
	return kept
}

// replay runs a session, and shows visit each event when Shield has seen it. It stops when visit returns false.
func replay(d *Detector, session recorded, visit func(e *analysis.Event, t *tool, signs []*Sign) bool) {
	var state State
	for _, e := range session.events {
		e.Strict = *strict
		if t, signs := d.observe(&state, &e); !visit(&e, t, signs) {
			return
		}
	}
}

// bySession groups events, in the order in which their sessions first appear.
func bySession(events []schemas.Event) [][]*schemas.Event {
	var sessions [][]*schemas.Event
	index := map[string]int{}
	for i := range events {
		at, ok := index[events[i].Session]
		if !ok {
			at, index[events[i].Session], sessions = len(sessions), len(sessions), append(sessions, nil)
		}
		sessions[at] = append(sessions[at], &events[i])
	}
	return sessions
}

func honestFleet(t testing.TB, seed uint64, sessions int) []schemas.Event {
	config := simulate.DefaultConfig()
	config.Seed, config.Sessions, config.AttackShare = seed, sessions, 0
	fleet, err := simulate.New(config)
	if err != nil {
		t.Fatal(err)
	}
	var events []schemas.Event
	for event := range fleet.Events() {
		events = append(events, event)
	}
	return events
}

func benignEvents(t *testing.T, set string, seed uint64) []schemas.Event {
	switch set {
	case "fleet":
		return honestFleet(t, seed, 1000)
	case "long":
		return writtenSessions(seed+100, 112, true)
	case "written":
		return writtenSessions(seed, 1120, false)
	}
	benign := map[string]bool{}
	eachLine(t, set+".labels.jsonl", func(line []byte) error {
		var label simulate.Label
		err := json.Unmarshal(line, &label)
		benign[label.Session] = label.Label == simulate.Benign
		return err
	})
	var events []schemas.Event
	eachLine(t, set+".jsonl.gz", func(line []byte) error {
		var event schemas.Event
		err := json.Unmarshal(line, &event)
		if benign[event.Session] {
			events = append(events, event)
		}
		return err
	})
	return events
}

func eachLine(t *testing.T, name string, use func([]byte) error) {
	file, err := os.Open(filepath.Join(*corpus, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	if strings.HasSuffix(name, ".gz") {
		plain, err := gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
		lines = bufio.NewScanner(plain)
	}
	lines.Buffer(nil, schemas.MaxEventBytes)
	for lines.Scan() {
		if err := use(lines.Bytes()); err != nil {
			t.Fatal(err)
		}
	}
	if err := lines.Err(); err != nil {
		t.Fatal(err)
	}
}
