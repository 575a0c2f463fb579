package clickhouse

import (
	"context"
	"fmt"
	"slices"
)

// These rows of schema_migrations tell tables that are to be kept for ever from new ones. A new database
// gets retentionDue before its first migration, and retentionApplied once its tables have their TTL.
const (
	retentionDue     = "retention due"
	retentionApplied = "retention"
	firstMigration   = "0001_events.sql"
)

// hadRetention reads the rows of schema_migrations. An earlier release applied the retention and wrote neither row.
func hadRetention(applied []string) bool {
	return slices.Contains(applied, retentionApplied) || slices.Contains(applied, firstMigration) && !slices.Contains(applied, retentionDue)
}

// expiring is a table with its TTL in days, which is 0 if it has none.
type expiring struct {
	Name string `ch:"name"`
	Days int64  `ch:"days"`
}

// applyRetention sets the TTL of each table whose comment is "expires with <class>". A default never
// shortens a retention, so that a process started without its cluster's settings deletes nothing.
func (db *DB) applyRetention(ctx context.Context, appliedBefore bool) (warnings []string, err error) {
	for _, class := range []struct {
		name, setting string
		days, usual   int
	}{
		{"events", "clickhouse.event_days", db.config.EventDays, DefaultConfig().EventDays},
		{"alerts", "clickhouse.alert_days", db.config.AlertDays, DefaultConfig().AlertDays},
	} {
		var tables []expiring
		const query = `SELECT name, toInt64OrZero(extract(engine_full, ' TTL .*toIntervalDay.([0-9]+)')) AS days
			FROM system.tables WHERE database = currentDatabase() AND comment = ?`
		if err := db.Select(ctx, &tables, query, "expires with "+class.name); err != nil {
			return nil, fmt.Errorf("read the retention of %s: %w", class.name, err)
		}
		has, days := int64(0), int64(class.days)
		for _, table := range tables {
			has = max(has, table.Days)
		}
		switch {
		case has == days || has == 0 && !appliedBefore:
		case class.days == class.usual && (has == 0 || has > days):
			warnings = append(warnings, fmt.Sprintf("%s stays at %d (0 is for ever): only a value other than the default shortens it", class.setting, has))
			days = has
		default:
			warnings = append(warnings, fmt.Sprintf("%s has changed from %d to %d (0 is for ever)", class.setting, has, days))
		}
		for _, table := range slices.DeleteFunc(tables, func(t expiring) bool { return t.Days == days }) {
			change := fmt.Sprintf("MODIFY TTL toDateTime(received) + toIntervalDay(%d)", days)
			if days == 0 {
				change = "REMOVE TTL"
			}
			if err := db.Exec(ctx, "ALTER TABLE `"+table.Name+"` "+change); err != nil {
				return nil, fmt.Errorf("set the retention of %s: %w", table.Name, err)
			}
		}
		if class.name == "events" {
			db.eventDays.Store(days)
		}
	}
	if !appliedBefore {
		err = db.noteApplied(ctx, retentionApplied)
	}
	return warnings, err
}
