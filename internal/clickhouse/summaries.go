package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// uncountedHours finds the hours that have more rows than either summary counts. It compares counts and no times, so
// a row is found however late it becomes visible, as on a replica that lags. Whole days go first, since their row
// counts are in the parts' metadata. An hour that holds a repeat is found too, until a merge removes that, so each
// comes with a mark that changes with its rows or its summaries. The count alone would miss a row that arrives as a repeat goes.
//
// Summaries expire up to an hour before their rows, so hours past the retention are left out.
const uncountedHours = `WITH
	counted AS (SELECT hour, -toInt64(least(sumIf(events, which = 1), sumIf(events, which = 2))) AS n FROM (
		SELECT received AS hour, events, 1 AS which FROM hourly_activity
		UNION ALL SELECT received AS hour, events, 2 AS which FROM hourly_sessions) GROUP BY hour),
	days AS (
		SELECT day FROM (
			SELECT toDate(received) AS day, toInt64(count()) AS n FROM finding_log GROUP BY day
			UNION ALL SELECT toDate(hour) AS day, n FROM counted)
		GROUP BY day HAVING sum(n) > 0)
SELECT toUnixTimestamp(now()), groupArray(toUnixTimestamp(hour)), groupArray(mark) FROM (
	SELECT hour, cityHash64(max(n), sum(n), sum(stamps)) AS mark FROM (
		SELECT toStartOfHour(received) AS hour, toInt64(count()) AS n, sum(cityHash64(stored)) AS stamps
		FROM finding_log WHERE toDate(received) IN days GROUP BY hour
		UNION ALL SELECT hour, n, toUInt64(0) AS stamps FROM counted)
	GROUP BY hour HAVING sum(n) > 0 AND ($1 = 0 OR hour > now() - toIntervalDay($1)))`

const (
	inHours = ` FROM findings AS f WHERE toStartOfHour(f.received) IN (SELECT toDateTime(arrayJoin(?), 'UTC')) GROUP BY ALL`

	countSessions = `INSERT INTO hourly_session_log SELECT tenant, toStartOfHour(f.received), session, max(agent), max(host), max(user),
		count(), countIf(kind = 'call'), sum(alerts), max(stage), max(toFloat64(stored) - toFloat64(f.received))` + inHours
	countActivity = `INSERT INTO hourly_activity_log SELECT tenant, toStartOfHour(f.received), agent, server, tool, kind, category, stage,
		count(), countIf(block != ''), sum(alerts)` + inHours
)

// marksLast bounds how long an unchanged hour is skipped, since its recount may have run on a replica that lagged.
const marksLast = time.Hour

// recounts holds the marks that the uncounted hours had at the last run.
type recounts struct {
	sync.Mutex
	marks map[uint32]uint64
	since time.Time
}

// Summarize brings the views hourly_activity and hourly_sessions up to date. Any number of processes may call it, on any replica.
func (db *DB) Summarize(ctx context.Context) error {
	last := &db.recounts
	last.Lock()
	defer last.Unlock()
	if time.Since(last.since) > marksLast {
		last.marks, last.since = nil, time.Now()
	}
	var (
		started uint32
		hours   []uint32
		marks   []uint64
	)
	if err := db.QueryRow(ctx, uncountedHours, db.eventDays.Load()).Scan(&started, &hours, &marks); err != nil {
		return fmt.Errorf("find the hours to summarize: %w", err)
	}
	now := map[uint32]uint64{}
	for i, hour := range hours {
		now[hour] = marks[i]
	}
	hours = slices.DeleteFunc(hours, func(hour uint32) bool { return last.marks[hour] == now[hour] })
	slices.Sort(hours)
	// A day at a time bounds the memory that a long backlog needs.
	for day := range slices.Chunk(hours, 24) {
		for _, statement := range []string{countActivity, countSessions} {
			if err := db.insertAnew(ctx, statement, day); err != nil {
				return fmt.Errorf("summarize: %w", err)
			}
		}
	}
	if last.marks = now; len(hours) == 0 {
		return nil
	}
	// The dashboards show the summaries' age.
	return db.Exec(ctx, "INSERT INTO summary_runs SELECT 'hourly', toDateTime(?)", started)
}
