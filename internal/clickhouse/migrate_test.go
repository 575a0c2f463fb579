package clickhouse_test

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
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
	c.EventDays, c.AlertDays = 31, 366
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

func TestTheDefaultRetentionShortensNone(t *testing.T) {
	for name, c := range map[string]struct{ first, want int }{"a new database": {-1, 30}, "shorter": {7, 30}, "longer": {90, 90}, "for ever": {0, 0}} {
		config := clickhousetest.Config(t)
		if config.EventDays = c.first; c.first >= 0 {
			clickhousetest.Open(t, config)
		}
		config.EventDays = clickhouse.DefaultConfig().EventDays
		db := clickhousetest.Open(t, config)
		var days []uint16
		must(t, db.QueryRow(t.Context(), `SELECT groupUniqArray(toUInt16OrZero(extract(engine_full, 'toIntervalDay.([0-9]+)')))
			FROM system.tables WHERE database = currentDatabase() AND comment = 'expires with events'`).Scan(&days))
		var log strings.Builder
		db.MigrateWhenThere(t.Context(), zerolog.New(&log))
		if len(days) != 1 || int(days[0]) != c.want || strings.Contains(log.String(), "event_days") != (c.first >= 0) {
			t.Errorf("%s: events are kept for %d days, want %d; logged %q", name, days, c.want, log.String())
		}
	}
}

func TestTablesWithoutATTLAreNewOnlyAfterAnUnfinishedStart(t *testing.T) {
	for name, c := range map[string]struct {
		lacks   string
		expires bool
	}{"an earlier release's": {"retention%", false}, "an unfinished start's": {"retention", true}} {
		config := clickhousetest.Config(t)
		must(t, clickhousetest.Open(t, config).Exec(t.Context(), "ALTER TABLE schema_migrations DELETE WHERE name LIKE ? SETTINGS mutations_sync = 2", c.lacks))
		config.EventDays, config.AlertDays = clickhouse.DefaultConfig().EventDays, clickhouse.DefaultConfig().AlertDays
		if got := strings.Contains(schemaOf(t, clickhousetest.Open(t, config)), " TTL "); got != c.expires {
			t.Errorf("%s tables expire: %v", name, got)
		}
	}
}

func TestAClusterNeedsAReplicatedDatabase(t *testing.T) {
	c := clickhousetest.Config(t)
	clickhousetest.Open(t, c)
	c.Cluster = "main"
	db, err := clickhouse.Open(c)
	must(t, err)
	defer db.Close()
	if err := db.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "is not replicated") || db.Ready(t.Context()) == nil {
		t.Errorf("got %v", err)
	}
}

// The embedded engine cannot replicate, so this shows only what an insert asks of the server.
func TestInsertsAskForAQuorum(t *testing.T) {
	for option, want := range map[string]string{"": "auto", "?insert_quorum=1": "1"} {
		c := clickhousetest.Config(t)
		c.DSN += option
		db := clickhousetest.Open(t, c)
		must(t, db.Exec(t.Context(), "ALTER TABLE event_log ADD COLUMN quorum String DEFAULT toString(getSetting('insert_quorum'))"))
		must(t, db.InsertEvents(t.Context(), logged(0, schemas.Event{Received: time.Now()})))
		var got string
		if must(t, db.QueryRow(t.Context(), "SELECT quorum FROM event_log").Scan(&got)); got != want {
			t.Errorf("with %q in the DSN, the quorum is %q", option, got)
		}
	}
}

func TestABadDSNIsNotQuoted(t *testing.T) {
	for _, dsn := range []string{"clickhouse://u:hunter2%zz@host/db", "u:hunter2@host", "clickhouse://u:hunter2@host/a-b"} {
		if err := (clickhouse.Config{DSN: dsn}).Validate(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", dsn, err)
		}
	}
}

// The embedded engine has no port for other replicas, so the statements are only parsed.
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
