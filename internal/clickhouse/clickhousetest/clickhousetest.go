// Package clickhousetest gives tests a real ClickHouse: one engine for a package, and a database for each test.
package clickhousetest

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
)

// shared is the test binary's engine, which the first test to need it starts.
var shared struct {
	once   sync.Once
	inMain bool
	dir    string
	engine *clickhouse.Engine
	err    error
}

// Main runs a package's tests and then stops the engine. Call it from TestMain.
func Main(m *testing.M) {
	clickhouse.RunEngineIfChild()
	shared.inMain = true
	m.Run()
	if shared.engine != nil {
		shared.engine.Close()
	}
	if shared.dir != "" {
		_ = os.RemoveAll(shared.dir)
	}
}

// NeedEngine skips the test on a machine that cannot get the engine, and fails it in CI.
func NeedEngine(t testing.TB) {
	t.Helper()
	_, err := clickhouse.FindLibrary(t.Context(), "")
	if errors.Is(err, clickhouse.ErrNoEngine) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Config names a database of the test's own, which does not exist yet.
// Nothing in it expires, so fixtures may carry any date.
func Config(t testing.TB) clickhouse.Config {
	t.Helper()
	if !shared.inMain {
		t.Fatal("TestMain must call clickhousetest.Main")
	}
	NeedEngine(t)
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "chainwatch-clickhouse-"); shared.err == nil {
			shared.engine, shared.err = clickhouse.StartEngine(context.Background(), shared.dir, clickhouse.EmbeddedConfig{}, zerolog.New(os.Stderr).Level(zerolog.WarnLevel))
		}
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return clickhouse.Config{DSN: shared.engine.DSN() + "_" + rand.Text()}
}

// New returns an empty database with all migrations applied.
func New(t testing.TB) *clickhouse.DB {
	t.Helper()
	return Open(t, Config(t))
}

// Open connects to a database for the length of the test, and migrates it.
func Open(t testing.TB, c clickhouse.Config) *clickhouse.DB {
	t.Helper()
	db, err := clickhouse.Open(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if err := db.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return db
}
