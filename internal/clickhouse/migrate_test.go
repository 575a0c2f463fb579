package clickhouse_test

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func schemaOf(t *testing.T, db *clickhouse.DB) string {
	t.Helper()
	var schema string
	must(t, db.QueryRow(t.Context(), `SELECT replaceAll(arrayStringConcat(arraySort(groupArray(create_table_query)), '\n'), currentDatabase(), '')
		FROM system.tables WHERE database = currentDatabase()`).Scan(&schema))
	return schema
}

func TestMigrationsAreSafeAtOnceAndTwice(t *testing.T) {
	c := clickhousetest.Config(t)
	c.EventDays = 30
	var group errgroup.Group
	for range 4 {
		db, err := clickhouse.Open(c)
		must(t, err)
		defer db.Close()
		group.Go(func() error { return db.Migrate(t.Context()) })
	}
	must(t, group.Wait())

	// As after a crash between a migration's last statement and its record.
	db := clickhousetest.Open(t, c)
	must(t, db.InsertEvents(t.Context(), logged(0, schemas.Event{Received: time.Now()})))
	must(t, db.Exec(t.Context(), "TRUNCATE TABLE schema_migrations"))
	must(t, db.Migrate(t.Context()))

	c.DSN = clickhousetest.Config(t).DSN
	if got, want := schemaOf(t, db), schemaOf(t, clickhousetest.Open(t, c)); got != want {
		t.Errorf("the schema differs from that of one run:\n%s\n\n%s", got, want)
	}
	if n := count(t, db, "events"); n != 1 {
		t.Errorf("%d events after migrating again, want 1", n)
	}
}

func TestRetentionFollowsTheConfig(t *testing.T) {
	c := clickhousetest.Config(t)
	db, ctx := clickhousetest.Open(t, c), t.Context()
	for _, age := range []int{0, 40, 400} {
		received := time.Now().AddDate(0, 0, -age)
		id := received.String()
		must(t, db.InsertEvents(ctx, logged(0, schemas.Event{ID: id, Received: received})))
		must(t, db.InsertFindings(ctx, logged(0, schemas.Finding{EventID: id, Received: received, Alerts: []schemas.Alert{{ID: id}}})))
	}
	c.EventDays, c.AlertDays = 30, 365
	clickhousetest.Open(t, c)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got := [3]uint64{count(t, db, "events"), count(t, db, "findings"), count(t, db, "alerts")}
		if got == [3]uint64{1, 1, 2} {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("events, findings and alerts left: %v, want 1, 1 and 2", got)
		}
	}
	c.EventDays, c.AlertDays = 0, 0
	if schema := schemaOf(t, clickhousetest.Open(t, c)); strings.Contains(schema, " TTL ") {
		t.Errorf("a TTL is left:\n%s", schema)
	}
}

func TestABadDSNIsNotQuoted(t *testing.T) {
	for _, dsn := range []string{"clickhouse://u:hunter2%zz@host/db", "u:hunter2@host", "clickhouse://u:hunter2@host/a-b"} {
		if err := (clickhouse.Config{DSN: dsn}).Validate(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", dsn, err)
		}
	}
}

// Replication needs Keeper, which the embedded engine lacks, so the statements are only parsed.
func TestEveryTableCanBeReplicated(t *testing.T) {
	db := clickhousetest.New(t)
	files, err := fs.Glob(schemas.Migrations(), "migrations/*.sql")
	must(t, err)
	statements := []string{clickhouse.CreateDatabase("chainwatch", "main")}
	for _, file := range files {
		script, err := fs.ReadFile(schemas.Migrations(), file)
		must(t, err)
		more, err := clickhouse.Render(string(script), true)
		must(t, err)
		statements = append(statements, more...)
	}
	for _, statement := range statements {
		var parsed string
		must(t, db.QueryRow(t.Context(), "SELECT formatQuerySingleLine(?)", statement).Scan(&parsed))
		if strings.Contains(parsed, "ENGINE = ") != strings.Contains(parsed, "ENGINE = Replicated") {
			t.Errorf("not replicated: %s", parsed)
		}
	}
}
