package clickhouse

import (
	"context"
	"maps"
)

// SetControl makes the rows of the view `control` that bear a name equal to rows. It writes only what differs.
func (db *DB) SetControl(ctx context.Context, name string, rows map[string][]byte) error {
	missing := maps.Clone(rows)
	var changes []Logged[controlRow]
	for stored, err := range read(ctx, db, "control", &controlRow{}, "WHERE name = ?", []any{name}) {
		if err != nil {
			return err
		}
		if value := string(rows[stored.key]); value != stored.value {
			changes = append(changes, Logged[controlRow]{Record: controlRow{name, stored.key, value}})
		}
		delete(missing, stored.key)
	}
	for key, value := range missing {
		changes = append(changes, Logged[controlRow]{Record: controlRow{name, key, string(value)}})
	}
	return insert(ctx, db, "control_log", &controlRow{}, changes)
}

type controlRow struct{ name, key, value string }

func (r *controlRow) columns() []column {
	return []column{{"name", &r.name}, {"key", &r.key}, {"value", &r.value}}
}

func (r *controlRow) set(logged Logged[controlRow]) error {
	*r = logged.Record
	return nil
}

func (r *controlRow) get() (controlRow, error) { return *r, nil }
