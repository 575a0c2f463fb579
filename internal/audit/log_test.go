package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// written reads the bus, without the repeats that ClickHouse would drop.
func written(t *testing.T, b *bus.Bus) map[string]Entry {
	t.Helper()
	entries := map[string]Entry{}
	if err := b.Replay(t.Context(), Topic, func(r bus.Record) error {
		var entry Entry
		err := json.Unmarshal(r.Value, &entry)
		entries[entry.ID] = entry
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestReadsOutlastTheBroker(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	proxy, through := bustest.NATSProxy(t, config)
	var logged bytes.Buffer
	l, direct := NewLog(bustest.Open(t, through), zerolog.New(&logged)), bustest.Open(t, config)
	read := func() error {
		return l.Note(t.Context(), By(auth.Token{Name: "ann"}, "acme", "session.read", "s", ""))
	}
	proxy.Down()
	for range maxQueued {
		if err := read(); err != nil {
			t.Fatal(err)
		}
	}
	if err := read(); !errors.Is(err, ErrFull) {
		t.Errorf("past the queue's end, a read gave %v", err)
	}
	if n := strings.Count(logged.String(), `"action":"session.read"`); n != maxQueued {
		t.Errorf("the process's log has %d entries", n)
	}
	proxy.Up()
	bustest.Go(t, l.Run)
	bustest.Eventually(t, "an empty queue", func() bool { return len(l.queued()) == 0 })
	if n := len(written(t, direct)); n != maxQueued {
		t.Errorf("the bus has %d entries", n)
	}
}

func TestAFloodOfRefusalsIsCounted(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	l := NewLog(b, zerolog.Nop())
	l.refusals.SetLimit(0)
	for range refusalBurst + 500 {
		l.NoteRefusal(t.Context(), By(auth.Token{}, auth.AnyTenant, "signin.refuse", "", "one"))
	}
	bustest.Go(t, l.Run)()
	details := map[string]int{}
	bustest.Eventually(t, "an empty queue", func() bool { l.flush(t.Context()); return len(l.queued()) == 0 })
	for _, entry := range written(t, b) {
		details[entry.Detail]++
	}
	if len(details) != 2 || details["one"] != refusalBurst || details["500 more were refused, too many to list"] != 1 {
		t.Errorf("the log has %v", details)
	}
}
