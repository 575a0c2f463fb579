package clickhouse_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

// childPIDs receives from the engine's log the id of each child that it starts.
type childPIDs chan int

func (c childPIDs) Write(line []byte) (int, error) {
	var entry struct{ PID int }
	if json.Unmarshal(line, &entry) == nil && entry.PID != 0 {
		c <- entry.PID
	}
	return len(line), nil
}

// ownEngine starts an engine that the test may stop.
func ownEngine(t *testing.T) (*clickhouse.Engine, *clickhouse.DB, childPIDs) {
	t.Helper()
	clickhousetest.NeedEngine(t)
	pids := make(childPIDs, 16)
	engine, err := clickhouse.StartEngine(t.Context(), t.TempDir(), clickhouse.EmbeddedConfig{}, zerolog.New(pids))
	must(t, err)
	t.Cleanup(engine.Close)
	return engine, clickhousetest.Open(t, clickhouse.Config{DSN: engine.DSN()}), pids
}

func TestEngine(t *testing.T) {
	ctx := t.Context()
	engine, db, pids := ownEngine(t)
	must(t, db.InsertEvents(ctx, logged(0, schemas.Event{ID: "kept"})))

	t.Run("only the writer writes", func(t *testing.T) {
		reader, err := clickhouse.Open(clickhouse.Config{DSN: engine.ReaderDSN()})
		must(t, err)
		defer reader.Close()
		if n := count(t, reader, "events SETTINGS max_execution_time = 60"); n != 1 {
			t.Errorf("the reader sees %d events, want 1", n)
		}
		for _, change := range []string{"TRUNCATE TABLE event_log", "INSERT INTO event_log (id) SELECT 'x'", "SET readonly = 0"} {
			if reader.Exec(ctx, change) == nil {
				t.Errorf("the reader may %s", change)
			}
		}
		address, err := url.Parse(engine.DSN())
		must(t, err)
		address.User = url.User("default")
		anyone, err := clickhouse.Open(clickhouse.Config{DSN: address.String()})
		must(t, err)
		defer anyone.Close()
		if err := anyone.Exec(ctx, "SELECT id FROM event_log"); err == nil || !strings.Contains(err.Error(), "privileges") {
			t.Errorf("reading without a password: %v", err)
		}
	})

	t.Run("outlasts its clients' mistakes", func(t *testing.T) {
		started := len(pids)
		for _, dsn := range []string{strings.Replace(engine.DSN(), "@", "typo@", 1), engine.DSN() + "_absent"} {
			mistaken, err := clickhouse.Open(clickhouse.Config{DSN: dsn})
			must(t, err)
			defer mistaken.Close()
			for range 20 {
				if _, refused := errors.AsType[*client.Exception](mistaken.Ping(ctx)); !refused {
					t.Fatal("the engine did not answer with a refusal")
				}
			}
		}
		impatient, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		_ = db.Print(impatient, io.Discard, clickhouse.TabSeparated, "SELECT * FROM system.numbers")
		if count(t, db, "events") != 1 || len(pids) != started {
			t.Error("the engine was started again")
		}
	})

	t.Run("keeps no log tables", func(t *testing.T) {
		if n := count(t, db, "system.tables WHERE database = 'system' AND engine LIKE '%MergeTree'"); n != 0 {
			t.Errorf("%d system tables are on disk", n)
		}
	})

	t.Run("comes back with its data and is gone after Close", func(t *testing.T) {
		for len(pids) > 1 {
			<-pids
		}
		must(t, syscall.Kill(<-pids, syscall.SIGKILL))
		second := <-pids
		for deadline := time.Now().Add(2 * time.Minute); db.Ping(ctx) != nil; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the engine did not come back")
			}
		}
		if n := count(t, db, "events"); n != 1 {
			t.Errorf("%d events after the restart, want 1", n)
		}
		engine.Close()
		if syscall.Kill(second, 0) == nil {
			t.Error("the child outlives Close")
		}
	})
}
