package repair_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/embedded"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/repair"
)

func TestMain(m *testing.M) { clickhousetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// with runs a broker with one partition on a directory for as long as use takes.
func with(t *testing.T, dir string, use func(*embedded.Server, *bus.Bus)) {
	config := bus.DefaultConfig()
	config.Partitions = 1
	s, err := embedded.Start(dir, config, zerolog.Nop())
	must(t, err)
	defer s.Stop()
	b, err := bus.Open(t.Context(), s.Config, zerolog.Nop())
	must(t, err)
	defer b.Close()
	use(s, b)
}

// read has the group "store" take its place in a topic, and commit so many records.
func read(t *testing.T, b *bus.Bus, topic bus.Topic, count int) {
	ctx, done := context.WithCancel(t.Context())
	must(t, b.Consume(ctx, topic, "store", func(ctx context.Context, claim *bus.Claim) error {
		defer done()
		var records []bus.Record
		for len(records) < count {
			records = append(records, <-claim.Records...)
		}
		if count == 0 {
			return nil
		}
		return claim.Commit(ctx, records[count-1].Offset)
	}))
}

func reported(t *testing.T, b *bus.Bus, text string) bool {
	damage, err := b.Damage(t.Context())
	must(t, err)
	return len(damage) == 1 && strings.Contains(damage[0].String(), text)
}

func TestSessionsBeginAgainOnlyIfMissingFindingsWereUnread(t *testing.T) {
	const rebuilt, left = "judged again", "every consumer had read"
	for name, c := range map[string]struct {
		block    string
		read     int
		noLedger bool
		want     string
	}{
		"an old block, read":        {"1.blk", 13, false, left},
		"an old block, unread":      {"1.blk", 2, false, rebuilt},
		"the end, read":             {"2.blk", 14, false, left},
		"the end, unread":           {"2.blk", 11, false, rebuilt},
		"the end, without a ledger": {"2.blk", 11, true, rebuilt},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			with(t, dir, func(_ *embedded.Server, b *bus.Bus) {
				for range 14 { // Ten fill a block.
					must(t, b.Publish(t.Context(), bus.Findings, bus.Message{Key: "k", Value: bytes.Repeat([]byte{'v'}, 800<<10)}))
				}
				read(t, b, bus.Findings, c.read)
			})
			blocks := filepath.Join(dir, "bus/jetstream/$G/streams/chainwatch-findings-0/msgs")
			must(t, os.Truncate(filepath.Join(blocks, c.block), 2<<20))
			if c.noLedger {
				must(t, os.Remove(filepath.Join(dir, "ledger.json")))
				must(t, os.Remove(filepath.Join(blocks, "index.db")))
			}
			with(t, dir, func(s *embedded.Server, b *bus.Bus) {
				system := repair.System{Bus: b, Dir: dir, Workers: "workers", Groups: []bus.Group{{Topic: bus.Findings, Name: "store"}}}
				losses, blind := s.Losses()
				if must(t, system.Broker(t.Context(), losses, blind)); !reported(t, b, c.want) {
					t.Errorf("no report says %q of %+v", c.want, losses)
				}
			})
		})
	}
}

func TestANewDatabaseIsFoundWithoutAnIdentity(t *testing.T) {
	for name, c := range map[string]struct {
		read      int
		statement string
		want      bool
	}{
		"moved aside":    {1, "SELECT 1", true},
		"nothing read":   {0, "SELECT 1", false},
		"in use":         {1, "INSERT INTO event_log (session, received) SELECT 's', now()", false},
		"events expired": {1, "INSERT INTO schema_migrations SELECT 'old', now() - toIntervalDay(40)", false},
	} {
		t.Run(name, func(t *testing.T) {
			system := repair.System{DB: clickhousetest.New(t), Store: "store"}
			must(t, system.DB.Exec(t.Context(), c.statement))
			with(t, t.TempDir(), func(_ *embedded.Server, b *bus.Bus) {
				must(t, b.Publish(t.Context(), bus.Events, bus.Message{Key: "k", Value: []byte("v")}))
				read(t, b, bus.Events, c.read)
				system.Bus = b
				must(t, system.ClickHouse(t.Context(), nil))
				if got := reported(t, b, "copied from the bus again"); got != c.want {
					t.Errorf("copied again: %v", got)
				}
			})
		})
	}
}
