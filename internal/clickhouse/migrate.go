package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/schemas"
)

const migrationsTable = `CREATE TABLE IF NOT EXISTS schema_migrations (name String, applied DateTime('UTC') DEFAULT now())
ENGINE = {{.Replicated}}ReplacingMergeTree ORDER BY name;`

var (
	commentLine  = regexp.MustCompile(`(?m)^\s*--.*$`)
	statementEnd = regexp.MustCompile(`(?m);\s*$`)
)

// Migrate creates the database, runs the migrations that it lacks and applies the retention.
// It takes no lock: every statement is harmless when it runs twice, so any number of processes may call it at once.
func (db *DB) Migrate(ctx context.Context) error {
	if err := db.createDatabase(ctx); err != nil {
		return fmt.Errorf("create the ClickHouse database: %w", err)
	}
	if err := db.runScript(ctx, migrationsTable); err != nil {
		return fmt.Errorf("create schema_migrations: %w", err)
	}
	var applied []string
	if err := db.QueryRow(ctx, "SELECT groupUniqArray(name) FROM schema_migrations").Scan(&applied); err != nil {
		return fmt.Errorf("read schema_migrations: %w", err)
	}
	files, err := fs.Glob(schemas.Migrations(), "migrations/*.sql")
	if err != nil {
		return err
	}
	for _, file := range files {
		if name := path.Base(file); !slices.Contains(applied, name) {
			if err := db.runMigration(ctx, file); err != nil {
				return fmt.Errorf("migration %s: %w", name, err)
			}
		}
	}
	if err := errors.Join(db.expire(ctx, "events", db.config.EventDays), db.expire(ctx, "alerts", db.config.AlertDays)); err != nil {
		return err
	}
	db.migrated.Store(true)
	return nil
}

// MigrateWhenThere tries Migrate until it has succeeded or ctx ends.
func (db *DB) MigrateWhenThere(ctx context.Context, log zerolog.Logger) {
	for wait := time.Second / 4; !db.migrated.Load(); wait = min(2*wait, 10*time.Second) {
		err := db.Migrate(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		log.Warn().Err(err).Msg("waiting for ClickHouse")
		pause.For(ctx, wait)
	}
}

// Ready reports whether the server answers and Migrate has succeeded.
func (db *DB) Ready(ctx context.Context) error {
	if !db.migrated.Load() {
		return errors.New("the tables are not yet migrated")
	}
	return db.Ping(ctx)
}

func (db *DB) createDatabase(ctx context.Context) error {
	options, err := db.config.options()
	if err != nil {
		return err
	}
	name := options.Auth.Database
	options.Auth.Database = ""
	conn, err := client.Open(options)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Ask first, so that a user who was given a database needs no right to create one.
	var exists uint8
	if err := conn.QueryRow(ctx, "EXISTS DATABASE `"+name+"`").Scan(&exists); err != nil || exists == 1 {
		return err
	}
	return conn.Exec(ctx, createDatabaseStatement(name, db.config.Cluster))
}

func createDatabaseStatement(name, cluster string) string {
	engine := "ENGINE = Atomic"
	if cluster != "" {
		engine = fmt.Sprintf("ON CLUSTER '%s' ENGINE = Replicated('/clickhouse/databases/%s', '{shard}', '{replica}')", cluster, name)
	}
	return "CREATE DATABASE IF NOT EXISTS `" + name + "` " + engine
}

func (db *DB) runMigration(ctx context.Context, file string) error {
	script, err := fs.ReadFile(schemas.Migrations(), file)
	if err != nil {
		return err
	}
	if err := db.runScript(ctx, string(script)); err != nil {
		return err
	}
	return db.Exec(ctx, "INSERT INTO schema_migrations (name) SELECT ?", path.Base(file))
}

func (db *DB) runScript(ctx context.Context, script string) error {
	statements, err := render(script, db.config.Cluster != "")
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if err := db.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// render turns a migration into its statements.
func render(script string, replicated bool) ([]string, error) {
	parsed, err := template.New("").Parse(commentLine.ReplaceAllString(script, ""))
	if err != nil {
		return nil, err
	}
	var values struct{ Replicated string }
	if replicated {
		values.Replicated = "Replicated"
	}
	var text strings.Builder
	if err := parsed.Execute(&text, values); err != nil {
		return nil, err
	}
	blank := func(s string) bool { return strings.TrimSpace(s) == "" }
	return slices.DeleteFunc(statementEnd.Split(text.String(), -1), blank), nil
}

// expire sets the TTL of the tables whose comment is "expires with <class>", where it differs.
func (db *DB) expire(ctx context.Context, class string, days int) error {
	var tables []struct {
		Name   string `ch:"name"`
		Engine string `ch:"engine_full"`
	}
	const query = "SELECT name, engine_full FROM system.tables WHERE database = currentDatabase() AND comment = ?"
	if err := db.Select(ctx, &tables, query, "expires with "+class); err != nil {
		return fmt.Errorf("read the retention of %s: %w", class, err)
	}
	ttl := fmt.Sprintf("TTL toDateTime(received) + toIntervalDay(%d)", days)
	for _, table := range tables {
		var change string
		switch {
		case days == 0 && strings.Contains(table.Engine, " TTL "):
			change = "REMOVE TTL"
		case days > 0 && !strings.Contains(table.Engine, ttl):
			change = "MODIFY " + ttl
		default:
			continue
		}
		if err := db.Exec(ctx, "ALTER TABLE `"+table.Name+"` "+change); err != nil {
			return fmt.Errorf("set the retention of %s: %w", table.Name, err)
		}
	}
	return nil
}
