package telemetry

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/secrettest"
	"github.com/chainwatch/chainwatch/schemas"
)

// journaled returns a receiver on a bus. It is not running.
func journaled(t *testing.T, b *bus.Bus, window time.Duration) (s *sink, published func() []string) {
	var mu sync.Mutex
	var lines []string
	journal := &Journal{Bus: b, Redact: func(*schemas.Event) {}, Warn: func(err error) { t.Error(err) }}
	return &sink{Receiver: NewReceiver(Config{Window: window}, func(*http.Request) string { return "" }, func(_ context.Context, events []schemas.Event) error {
			mu.Lock()
			defer mu.Unlock()
			for _, e := range events {
				lines = append(lines, string(e.AppendJSON(nil)))
			}
			return nil
		}, journal)}, func() []string {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(lines)
		}
}

func TestAnotherCollectorOrdersWhatTheDeadOnesAnswered(t *testing.T) {
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		b := bustest.Open(t, config)
		requests := []string{spans(tool(3, "second")), spans(tool(2, "first")), spans(span(9, 0, "agent", "session.id=s"))}
		for _, request := range requests {
			dead, _ := journaled(t, b, time.Minute)
			if answer := dead.post("/v1/traces", request); answer.Code != http.StatusOK {
				t.Fatal(answer)
			}
		}
		if err := b.Publish(t.Context(), bus.Spans, bus.Message{Key: "k", Value: []byte("not a span")}); err != nil {
			t.Fatal(err)
		}
		s, published := journaled(t, b, 2*time.Second)
		bustest.Go(t, s.Run)
		bustest.CatchUp(t, b, bus.Spans, bus.SpanSorters)
		if got, want := published(), fromFile(t, strings.Join(requests, "\n")); len(got) != 4 || !slices.Equal(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	})
}

func fromFile(t *testing.T, content string) (lines []string) {
	for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(content), Recognise: Recognise}).All {
		e, err := item.Event()
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, string(e.AppendJSON(nil)))
	}
	return lines
}

func TestTheJournalKeepsRealExportsWhole(t *testing.T) {
	paths, _ := filepath.Glob("../../../../shared/formats/otlp/*.json")
	if len(paths) == 0 {
		t.Skip("the samples are not beside the checkout")
	}
	b := bustest.New(t)
	s, published := journaled(t, b, time.Millisecond)
	bustest.Go(t, s.Run)
	for _, path := range paths {
		body, _ := os.ReadFile(path)
		before := len(published())
		s.post("/v1/traces", string(body))
		bustest.CatchUp(t, b, bus.Spans, bus.SpanSorters)
		if got, want := published()[before:], fromFile(t, string(body)); !slices.Equal(got, want) {
			t.Errorf("%s: got %s\nwant %s", path, got, want)
		}
	}
}

func TestTheJournalHoldsNoSecret(t *testing.T) {
	for _, form := range secrettest.Forms() {
		text := form.Text
		h := &held{
			event: schemas.Event{Kind: schemas.KindCall, Session: text, Agent: text, Host: text, User: text, Text: text},
			call:  call{id: text, server: text, tool: text, args: text, result: text},
		}
		h.name = h.firstName()
		stored := (&Journal{Redact: redact.New(nil).Event}).redacted(h)
		for _, secret := range form.Secrets {
			if all := fmt.Sprintf("%+v", stored); strings.Contains(all, secret) {
				t.Errorf("%s is left in %s", secret, all)
			}
		}
	}
}

func TestEntriesOfVersion1Open(t *testing.T) {
	h, err := readEntry(bus.Record{Value: []byte(
		`{"v":1,"kind":"call","name":"c","tenant":"t","session":"s","logged":true,"start":[1,0],"end":[2,0],"call_id":"c","tool":"sh","args":"{}","result":"1"}`)})
	if err != nil {
		t.Fatal(err)
	}
	var s sorter
	s.add([]*held{h}, time.Time{})
	expect(t, s.release(time.Time{}, 0), "A call sh {}\nA result sh 1")
}
