package embedded

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// with runs a broker on a directory for as long as use takes.
func with(t *testing.T, dir string, use func(*Server, *bus.Bus)) {
	withConfig(t, dir, bus.DefaultConfig(), use)
}

func withConfig(t *testing.T, dir string, config bus.Config, use func(*Server, *bus.Bus)) {
	config.Partitions = 1
	s, err := Start(dir, config, zerolog.Nop())
	must(t, err)
	defer s.Stop()
	b, err := bus.Open(t.Context(), s.Config, zerolog.Nop())
	must(t, err)
	defer b.Close()
	use(s, b)
}

func TestDamageIsFound(t *testing.T) {
	t.Parallel()
	stopped := t.TempDir()
	var running []byte
	with(t, stopped, func(s *Server, b *bus.Bus) {
		table, err := b.Table(t.Context(), "rows")
		must(t, err)
		for i := range 12 { // Enough for two blocks of events
			must(t, b.Publish(t.Context(), bus.Events, bus.Message{Key: "k", Value: bytes.Repeat([]byte{'v'}, 800<<10)}))
			must(t, table.Put(t.Context(), fmt.Sprint(i%5), []byte("row")))
		}
		must(t, s.ledger.write(entriesOf(s.nats), false))
		running, err = os.ReadFile(s.ledger.path)
		must(t, err)
	})
	cut := func(to func(size int64) int64, files ...string) func(streams string) {
		return func(streams string) {
			for _, file := range files {
				path := filepath.Join(streams, "chainwatch-"+file)
				info, err := os.Stat(path)
				must(t, err)
				must(t, os.Truncate(path, to(info.Size())))
			}
		}
	}
	half, empty := func(n int64) int64 { return n/2 + 1 }, func(int64) int64 { return 0 }
	for _, c := range []struct {
		name, want string
		damage     func(streams string)
		// needs is the worst ledger that finds it.
		needs int
	}{
		{"nothing", "", func(string) {}, 2},
		{"only an index", "", cut(half, "events-0/msgs/index.db"), 2},
		{"a table's end", "table-rows", cut(half, "table-rows-0/msgs/1.blk"), 2},
		{"a whole table", "table-rows", cut(empty, "table-rows-0/msgs/1.blk"), 2},
		{"a table's last record", "table-rows", cut(func(n int64) int64 { return n / 12 * 11 }, "table-rows-0/msgs/1.blk", "table-rows-0/msgs/index.db"), 1},
		{"a log's end", "events", cut(half, "events-0/msgs/2.blk", "events-0/msgs/index.db"), 2},
		{"a log's middle", "events", cut(half, "events-0/msgs/1.blk"), 2},
		{"a stream's settings", "events", cut(half, "events-0/meta.inf"), 2},
		{"a stream's folder", "events", func(streams string) { must(t, os.RemoveAll(filepath.Join(streams, "chainwatch-events-0"))) }, 1},
	} {
		for _, ledger := range []string{"stopped", "killed", "none"}[:c.needs+1] {
			t.Run(c.name+"/"+ledger, func(t *testing.T) {
				dir := t.TempDir()
				must(t, os.CopyFS(dir, os.DirFS(stopped)))
				switch ledger {
				case "killed":
					must(t, os.WriteFile(filepath.Join(dir, "ledger.json"), running, 0o600))
				case "none":
					must(t, os.Remove(filepath.Join(dir, "ledger.json")))
				}
				c.damage(filepath.Join(dir, "bus", "jetstream", "$G", "streams"))
				with(t, dir, func(*Server, *bus.Bus) {}) // A start that ends before its repairs forgets nothing.
				with(t, dir, func(s *Server, b *bus.Bus) {
					losses, _ := s.Losses()
					if len(losses) > 1 || (len(losses) == 0) != (c.want == "") || c.want != "" && losses[0].Log != c.want {
						t.Fatalf("got %+v, want %q", losses, c.want)
					}
					for _, loss := range losses {
						must(t, b.Mend(t.Context(), loss))
					}
					must(t, s.Repaired())
					_, err := b.Table(t.Context(), "rows")
					must(t, err)
					must(t, b.Replay(t.Context(), bus.Events, func(r bus.Record) error {
						if r.Key != "k" {
							t.Errorf("a reader got %q", r.Key)
						}
						return nil
					}))
					if _, end, err := b.Bounds(t.Context(), bus.Events, 0); ledger != "none" && end < 13<<10 {
						t.Errorf("offsets from %d on would be used again: %v", end, err)
					}
				})
				with(t, dir, func(s *Server, _ *bus.Bus) {
					if losses, _ := s.Losses(); len(losses) > 0 {
						t.Errorf("after the repair: %+v", losses)
					}
				})
			})
		}
	}
}

func TestAStartThatEndsDuringRecoveryAddsAndHidesNoDamage(t *testing.T) {
	t.Parallel()
	dir, config := t.TempDir(), bus.DefaultConfig()
	config.Retention = 2 * time.Second
	interrupted := &Server{log: zerolog.Nop()}
	withConfig(t, dir, config, func(s *Server, b *bus.Bus) {
		interrupted.options = *s.options.Clone()
		table, err := b.Table(t.Context(), "rows")
		must(t, err)
		must(t, table.Put(t.Context(), "key", []byte("row")))
		must(t, b.Publish(t.Context(), bus.Findings, bus.Message{Key: "k", Value: bytes.Repeat([]byte{'v'}, 1000)}))
	})
	time.Sleep(config.Retention)
	must(t, os.Truncate(filepath.Join(dir, "bus/jetstream/$G/streams/chainwatch-table-rows-0/msgs/1.blk"), 20))
	interrupted.options.Port = -1
	must(t, openLedger(dir, interrupted.options.StoreDir, config.Prefix).checkFiles())
	must(t, interrupted.launch())
	interrupted.shutdown()
	withConfig(t, dir, config, func(s *Server, _ *bus.Bus) {
		if losses, _ := s.Losses(); len(losses) != 1 || losses[0].Log != "table-rows" {
			t.Errorf("got %+v", losses)
		}
	})
}

func TestADamagedLedgerIsReportedUntilTheRepair(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	with(t, dir, func(*Server, *bus.Bus) {})
	must(t, os.Truncate(filepath.Join(dir, "ledger.json"), 10))
	for start, want := range []bool{true, true, false} {
		with(t, dir, func(s *Server, _ *bus.Bus) {
			if _, blind := s.Losses(); blind != want {
				t.Errorf("start %d: got %v", start, blind)
			}
			if start == 1 {
				must(t, s.Repaired())
			}
		})
	}
}

// Without Mend, this is a table on a broker of the user's own.
func TestATableThatLostItsEndSaysSo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open := func(b *bus.Bus) (*bus.Table, error) { return b.Table(context.Background(), "tokens") }
	with(t, dir, func(_ *Server, b *bus.Bus) {
		table, err := open(b)
		must(t, err)
		for _, key := range []string{"a", "b", "c"} {
			must(t, table.Put(t.Context(), key, []byte("row")))
		}
	})
	must(t, os.Truncate(filepath.Join(dir, "bus/jetstream/$G/streams/chainwatch-table-tokens-0/msgs/1.blk"), 200))
	with(t, dir, func(_ *Server, b *bus.Bus) {
		if _, err := open(b); err == nil || !strings.Contains(err.Error(), "the table tokens is damaged") {
			t.Errorf("got %v", err)
		}
	})
}
