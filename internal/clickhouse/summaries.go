package clickhouse

import (
	"context"
	"fmt"
	"slices"
)

// A row is stamped `stored` before it can be read, so each count looks back further than an insert may take.
const changedHours = `SELECT toUnixTimestamp(now()), arraySort(groupUniqArray(toUnixTimestamp(toStartOfHour(received))))
	FROM finding_log WHERE stored >= (SELECT greatest(max(started), toDateTime(180)) - 180 FROM summary_runs)`

const (
	inHours = ` FROM findings AS f WHERE toStartOfHour(f.received) IN (SELECT toDateTime(arrayJoin(?), 'UTC')) GROUP BY ALL`

	countActivity = `INSERT INTO hourly_activity_log SELECT tenant, toStartOfHour(f.received), agent, server, tool, kind, category, stage,
		count(), countIf(block != ''), sum(alerts)` + inHours
	countSessions = `INSERT INTO hourly_session_log SELECT tenant, toStartOfHour(f.received), session, max(agent), max(host), max(user),
		count(), countIf(kind = 'call'), sum(alerts), max(stage), max(toFloat64(stored) - toFloat64(f.received))` + inHours
)

// Summarize brings the views hourly_activity and hourly_sessions up to date. Any number of processes may call it.
func (db *DB) Summarize(ctx context.Context) error {
	var (
		started uint32
		hours   []uint32
	)
	if err := db.QueryRow(ctx, changedHours).Scan(&started, &hours); err != nil {
		return fmt.Errorf("find the hours to summarize: %w", err)
	}
	if len(hours) == 0 {
		return nil
	}
	// A day at a time bounds the memory that a long backlog needs.
	for day := range slices.Chunk(hours, 24) {
		for _, statement := range []string{countActivity, countSessions} {
			if err := db.Exec(ctx, statement, day); err != nil {
				return fmt.Errorf("summarize: %w", err)
			}
		}
	}
	return db.Exec(ctx, "INSERT INTO summary_runs SELECT 'hourly', toDateTime(?)", started)
}
