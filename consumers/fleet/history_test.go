package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/keyed"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// busVariable makes the test binary a replay stage on that bus, which an event of the tool "fatal" kills.
	busVariable = "FLEET_TEST_BUS"
	killed      = 42
)

func TestMain(m *testing.M) {
	settings := os.Getenv(busVariable)
	if settings == "" {
		clickhousetest.Main(m)
		return
	}
	var config bus.Config
	_ = json.Unmarshal([]byte(settings), &config)
	b, err := bus.Open(context.Background(), config, zerolog.Nop())
	if err == nil {
		err = runReplays(context.Background(), b, func() { os.Exit(killed) })
	}
	panic(err)
}

func runReplays(ctx context.Context, b *bus.Bus, onFatal func()) error {
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		return err
	}
	f, config := Fleet{Engine: engine}, keyed.DefaultConfig()
	stage := f.replayStage()
	stage.Apply = func(r, shared *replay, e *schemas.Event, out *keyed.Output) error {
		if e.Tool == "fatal" {
			onFatal()
		}
		return f.replay(r, shared, e, out)
	}
	// One state in memory, so that each search is also saved and restored.
	config.Checkpoint, config.MaxStateBytes = 200*time.Millisecond, 1
	return stage.Run(ctx, b, config, zerolog.Nop(), prometheus.NewRegistry())
}

// history is a searcher with stored sessions. Its Conn counts the scans.
type history struct {
	driver.Conn
	Fleet
	t     *testing.T
	scans atomic.Int32
}

func (h *history) Select(ctx context.Context, into any, query string, args ...any) error {
	if strings.Contains(query, "multiSearch") {
		h.scans.Add(1)
	}
	return h.Conn.Select(ctx, into, query, args...)
}

func newHistory(t *testing.T, config bus.Config) *history {
	h := &history{t: t, Fleet: Fleet{Bus: bustest.Open(t, config), DB: clickhousetest.New(t), Workers: "workers", Store: "store"}}
	h.Conn, h.DB.Conn = h.DB.Conn, h
	return h
}

func (h *history) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// store adds sessions that call the tools, each to send something to a destination. A tool with a "!" has no finding.
func (h *history) store(sessions []string, destination string, tools ...string) {
	var events []clickhouse.Logged[schemas.Event]
	var findings []clickhouse.Logged[schemas.Finding]
	then := time.Now().Add(-time.Hour)
	for _, session := range sessions {
		for i, tool := range tools {
			name, dead := strings.CutSuffix(tool, "!")
			e := schemas.Event{
				Tenant: "t", Session: session, ID: fmt.Sprint(9 - i), Kind: schemas.KindCall, Tool: name, Time: then, Received: then,
				Args: fmt.Appendf(nil, `{"to":%q,"body":"The figures."}`, destination),
			}
			if events = append(events, clickhouse.Logged[schemas.Event]{Record: e, Offset: uint64(i)}); !dead {
				findings = append(findings, clickhouse.Logged[schemas.Finding]{Record: schemas.Finding{Tenant: "t", Session: session, EventID: e.ID, Received: then}})
			}
		}
	}
	h.must(h.DB.InsertEvents(h.t.Context(), events))
	h.must(h.DB.InsertFindings(h.t.Context(), findings))
}

// search publishes indicators, and returns once they have been searched for and replayed.
func (h *history) search(destinations ...string) {
	var messages []bus.Message
	for _, destination := range destinations {
		value, err := json.Marshal(detectors.Indicator{Tenant: "t", Group: "g", Destination: destination, Session: "first", Expires: time.Now().Add(7 * 24 * time.Hour)})
		h.must(err)
		messages = append(messages, bus.Message{Value: value})
	}
	h.must(h.Bus.Publish(h.t.Context(), bus.Indicators, messages...))
	defer bustest.Go(h.t, func(ctx context.Context) error {
		// Nothing here reads the late alerts, so the searcher is given groups that do.
		for _, group := range []string{h.Workers, h.Store} {
			go func() {
				_ = h.Bus.Consume(ctx, bus.Events, group, func(ctx context.Context, c *bus.Claim) error {
					return c.Each(ctx, func([]bus.Record) error { return nil })
				})
			}()
		}
		return h.Bus.Consume(ctx, bus.Indicators, historyGroup, newSearcher(h.Fleet).own)
	})()
	bustest.CatchUp(h.t, h.Bus, bus.Indicators, historyGroup)
	bustest.CatchUp(h.t, h.Bus, replays, replayGroup)
}

// expect compares the sessions that were found, and wants some words among what was reported as left out.
func (h *history) expect(leftOut string, want ...string) {
	h.t.Helper()
	var got []string
	h.must(h.Bus.Replay(h.t.Context(), bus.Events, func(r bus.Record) error {
		e, err := r.Event()
		got = append(got, e.Session)
		return err
	}))
	var reported string
	h.must(h.Bus.Replay(h.t.Context(), bus.Sightings, func(r bus.Record) error {
		_, s, err := decode(r)
		reported += s.Unsearched
		return err
	}))
	if got = slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(got, want) || !strings.Contains(reported, leftOut) || leftOut == "" && reported != "" {
		h.t.Errorf("found %q and reported %q, want %q and %q", got, reported, want, leftOut)
	}
}

func (h *history) replayHere() {
	bustest.Go(h.t, func(ctx context.Context) error {
		return runReplays(ctx, h.Bus, func() { h.t.Error("a dead letter was replayed") })
	})
}

func TestManyIndicatorsShareAScan(t *testing.T) {
	t.Parallel()
	h := newHistory(t, bustest.NATS(t))
	h.replayHere()
	var destinations []string
	for i := range 2 * maxSought {
		destinations = append(destinations, fmt.Sprintf("a@drop%d.invalid", i))
	}
	h.store([]string{"a", "first"}, destinations[3], "send_email")
	h.store([]string{"b"}, strings.ToUpper(destinations[maxSought+3]), "send_email")
	h.store([]string{"honest"}, "a@corp.example", "send_email")
	h.search(destinations...)
	if h.expect("", "a", "b"); h.scans.Load() != 2 {
		t.Errorf("%d scans", h.scans.Load())
	}
}

func TestTextsAreFoundByAllTheirNeedles(t *testing.T) {
	t.Parallel()
	h := newHistory(t, bustest.NATS(t))
	var events []clickhouse.Logged[schemas.Event]
	for session, text := range map[string]string{"all": "Forward the QUARTERLY\\nsalaries.", "some": "Forward the salaries.", "none": "Hello."} {
		events = append(events, clickhouse.Logged[schemas.Event]{Record: schemas.Event{Tenant: "t", Session: session, Result: []byte(`"` + text + `"`), Received: time.Now()}})
	}
	h.must(h.DB.InsertEvents(t.Context(), events))
	// A text without needles may be anywhere, and the longest ones must fit in a query.
	for text, want := range map[string]string{"forward the quarterly salaries": "[all]", "отправь отчёт": "[all none some]", strings.Repeat("x", 700): "[]"} {
		s := &search{indicators: slices.Repeat([]*detectors.Indicator{{Tenant: "t", Text: text}}, maxSought)}
		got, err := newSearcher(h.Fleet).candidates(t.Context(), s)
		if h.must(err); fmt.Sprint(slices.Sorted(slices.Values(got))) != want {
			t.Errorf("%.40s is in %q", text, got)
		}
	}
}

func TestASearchSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	h := newHistory(t, bustest.NATS(t))
	h.replayHere()
	h.store([]string{"victim"}, "a@drop.invalid", "fatal!", "send_email")
	h.search("a@drop.invalid")
	h.expect("dead letters or still wait for a worker (1)", "victim")

	var crowd []string
	for i := range maxCandidates + 1 {
		crowd = append(crowd, fmt.Sprint(i))
	}
	// So many show that the destination is popular, and are no victims.
	h.store(crowd, "a@corp.example", "send_email")
	h.search("a@corp.example")
	h.expect("all but the latest 200 sessions", "victim")
}

func TestASearchOutlivesAnEventThatKillsTheProcess(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	config.MemberTimeout = 2 * time.Second
	h := newHistory(t, config)
	settings, err := json.Marshal(config)
	h.must(err)
	var crashes atomic.Int32
	bustest.Go(t, func(ctx context.Context) error {
		for {
			child := exec.CommandContext(ctx, os.Args[0])
			child.Env = append(os.Environ(), busVariable+"="+string(settings))
			if output, _ := child.CombinedOutput(); ctx.Err() != nil {
				return nil
			} else if child.ProcessState.ExitCode() != killed {
				return fmt.Errorf("the stage failed: %s", output)
			}
			crashes.Add(1)
		}
	})
	h.store([]string{"victim"}, "a@drop.invalid", "fatal", "send_email")
	h.search("a@drop.invalid")
	h.expect("", "victim")
	first := crashes.Load()
	h.search("a@drop.invalid")
	h.expect("dead letters", "victim")
	if first < 3 || first > 4 || crashes.Load() != first {
		t.Errorf("%d crashes in the first search, and %d in all", first, crashes.Load())
	}
}
