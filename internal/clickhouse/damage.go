package clickhouse

import (
	"context"
	"time"
)

// BrokenPart is a part of a table that ClickHouse could not load, and has set aside.
type BrokenPart struct {
	Table string `ch:"table"`
	Name  string `ch:"name"`
	// Partition is the first day of its rows, as 20060102, or "all".
	Partition string    `ch:"day"`
	Modified  time.Time `ch:"modification_time"`
}

// BrokenParts lists them until somebody drops them.
func (db *DB) BrokenParts(ctx context.Context) (parts []BrokenPart, err error) {
	err = db.Select(ctx, &parts, `SELECT table, name, coalesce(partition_id, '') AS day, modification_time
		FROM system.detached_parts WHERE database = currentDatabase() AND startsWith(name, 'broken') ORDER BY table, name`)
	return parts, err
}

// Identity changes when the database is made anew.
func (db *DB) Identity(ctx context.Context) (id string, err error) {
	err = db.QueryRow(ctx, "SELECT toString(uuid) FROM system.tables WHERE database = currentDatabase() AND name = 'event_log'").Scan(&id)
	return id, err
}

// Unused reports whether the database has no events, and is too young for them to have expired.
func (db *DB) Unused(ctx context.Context) (unused bool, err error) {
	err = db.QueryRow(ctx, "SELECT toBool((SELECT count() FROM event_log) = 0 AND min(applied) > now() - toIntervalDay(1)) FROM schema_migrations").Scan(&unused)
	return unused, err
}

// Control returns the rows of the view `control` that bear a name.
func (db *DB) Control(ctx context.Context, name string) (map[string][]byte, error) {
	rows := map[string][]byte{}
	for row, err := range read(ctx, db, "control", &controlRow{}, "WHERE name = ?", []any{name}) {
		if err != nil {
			return nil, err
		}
		rows[row.key] = []byte(row.value)
	}
	return rows, nil
}
