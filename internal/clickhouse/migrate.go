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
	// The database decides, so that a process without clickhouse.cluster adds no table that only one replica fills.
	var replicated bool
	if err := db.QueryRow(ctx, "SELECT toBool(engine = 'Replicated') FROM system.databases WHERE name = currentDatabase()").Scan(&replicated); err != nil {
		return fmt.Errorf("read the database's engine: %w", err)
	}
	if err := db.runScript(ctx, migrationsTable, replicated); err != nil {
		return fmt.Errorf("create schema_migrations: %w", err)
	}
	var applied []string
	if err := db.QueryRow(ctx, "SELECT groupUniqArray(name) FROM schema_migrations").Scan(&applied); err != nil {
		return fmt.Errorf("read schema_migrations: %w", err)
	}
	if len(applied) == 0 {
		if err := db.noteApplied(ctx, retentionDue); err != nil {
			return fmt.Errorf("write to schema_migrations: %w", err)
		}
	}
	files, err := fs.Glob(schemas.Migrations(), "migrations/*.sql")
	if err != nil {
		return err
	}
	for _, file := range files {
		if name := path.Base(file); !slices.Contains(applied, name) {
			if err := db.runMigration(ctx, file, replicated); err != nil {
				return fmt.Errorf("migration %s: %w", name, err)
			}
		}
	}
	warnings, err := db.applyRetention(ctx, hadRetention(applied))
	if err != nil {
		return err
	}
	if db.config.Cluster != "" && !replicated {
		return errors.New("clickhouse.cluster is set, but the database exists and is not replicated: unset it, or name a new database in the dsn")
	}
	db.warnings.Store(&warnings)
	db.migrated.Store(true)
	return nil
}

// MigrateWhenThere tries Migrate until it has succeeded or ctx ends, and logs how the retention differed from the config.
func (db *DB) MigrateWhenThere(ctx context.Context, log zerolog.Logger) {
	for wait := time.Second / 4; !db.migrated.Load(); wait = min(2*wait, 10*time.Second) {
		err := db.Migrate(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			log.Warn().Err(err).Msg("waiting for ClickHouse")
			pause.For(ctx, wait)
		}
	}
	for _, warning := range *db.warnings.Load() {
		log.Warn().Msg(warning)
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

func (db *DB) runMigration(ctx context.Context, file string, replicated bool) error {
	script, err := fs.ReadFile(schemas.Migrations(), file)
	if err != nil {
		return err
	}
	if err := db.runScript(ctx, string(script), replicated); err != nil {
		return err
	}
	return db.noteApplied(ctx, path.Base(file))
}

func (db *DB) noteApplied(ctx context.Context, name string) error {
	return db.Exec(ctx, "INSERT INTO schema_migrations (name) SELECT ?", name)
}

func (db *DB) runScript(ctx context.Context, script string, replicated bool) error {
	statements, err := render(script, replicated)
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
