package clickhouse

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A page of events is closed at one of these, so that neither ClickHouse nor its reader holds a whole session.
	pageBytes  = 8 << 20
	pageEvents = 4096
	// MaxSessionName is the longest name of a session that can be read, and about the most in one query, whose text ClickHouse limits.
	MaxSessionName = 16 << 10
	// outlineID is how much of an id an Outline holds.
	outlineID = 256
)

// Outline describes a stored event without its content.
type Outline struct {
	Session string `ch:"session"`
	// ID and CallID are cut as by OutlineID.
	ID       string    `ch:"short_id"`
	CallID   string    `ch:"short_call"`
	Kind     string    `ch:"short_kind"`
	Source   string    `ch:"short_source"`
	Time     time.Time `ch:"first_time"`
	Received time.Time `ch:"first_received"`
	Size     uint64    `ch:"size"`
	// Key tells the row from all others of its tenant.
	Key uint64 `ch:"row_key"`
	// Judged says that a worker's finding is stored, so the detectors have survived the event.
	// One without is a dead letter, still waits for its worker, or is a Repeat: a second emitter's report.
	Judged bool `ch:"judged"`
	Repeat bool `ch:"-"`
}

// OutlineID cuts an id to what an Outline holds of it.
func OutlineID(id string) string { return id[:min(len(id), outlineID)] }

// The view `events` would merge thousands of rows at once, whatever their size, so these read the table.
const outlineQuery = `
SELECT session, substring(id, 1, %[1]d) AS short_id, argMin(substring(call_id, 1, %[1]d), log_offset) AS short_call,
	argMin(substring(toString(kind), 1, %[1]d), log_offset) AS short_kind, argMin(substring(toString(source), 1, %[1]d), log_offset) AS short_source,
	argMin(time, log_offset) AS first_time, argMin(received, log_offset) AS first_received, argMin(byteSize(%[2]s), log_offset) AS size,
	argMin(cityHash64(session, id, log_offset), log_offset) AS row_key,
	toBool(cityHash64(session, id) IN (SELECT cityHash64(session, event_id) FROM finding_log WHERE tenant = ? AND session IN ?)) AS judged
FROM event_log WHERE tenant = ? AND session IN ? GROUP BY session, id ORDER BY session, min(log_offset), id`

// Outlines lists the events of some sessions, a session at a time and each in order. A limit other than 0 takes only each one's first events.
func (db *DB) Outlines(ctx context.Context, tenant string, sessions []string, limit int) (all []Outline, _ error) {
	query := fmt.Sprintf(outlineQuery, outlineID, columnList(new(eventRow).columns()))
	if limit > 0 {
		query += fmt.Sprintf(" LIMIT %d BY session", limit)
	}
	for sessions = slices.Sorted(slices.Values(sessions)); len(sessions) > 0; {
		n := 0
		for size := 0; n < len(sessions) && size < MaxSessionName; n++ {
			size += len(sessions[n]) + len("'', ")
		}
		var some []Outline
		if err := db.Select(ctx, &some, query, tenant, sessions[:n], tenant, sessions[:n]); err != nil {
			return nil, fmt.Errorf("list a session's events: %w", err)
		}
		markRepeats(some)
		all, sessions = append(all, some...), sessions[n:]
	}
	return all, nil
}

func markRepeats(outlines []Outline) {
	sources := map[[3]string]string{}
	for i := range outlines {
		o := &outlines[i]
		report := [3]string{o.Session, o.CallID, o.Kind}
		if source, found := sources[report]; !o.Judged {
			o.Repeat = found && source != o.Source
		} else if o.CallID != "" {
			sources[report] = o.Source
		}
	}
}

// AlertCounts counts a session's alerts: all of them, and the critical ones and the warnings of rules that are not on trial.
func (db *DB) AlertCounts(ctx context.Context, tenant, session string) (all, critical, warning int, _ error) {
	var counts [3]uint64
	err := db.QueryRow(ctx, `SELECT count(), countIf(severity = 'critical' AND NOT shadow), countIf(severity = 'warning' AND NOT shadow)
		FROM alerts WHERE tenant = ? AND session = ?`, tenant, session).Scan(&counts[0], &counts[1], &counts[2])
	return int(counts[0]), int(counts[1]), int(counts[2]), err
}

// Pages cuts outlines, which are in the order that Outlines gave, into runs of a few MiB.
func Pages(outlines []Outline) iter.Seq[[]Outline] {
	return func(yield func([]Outline) bool) {
		for rest := outlines; len(rest) > 0; {
			n := 0
			for size, names := uint64(0), 0; n < min(len(rest), pageEvents) && size < pageBytes && names < MaxSessionName; n++ {
				if size += rest[n].Size; n == 0 || rest[n].Session != rest[n-1].Session {
					names += len(rest[n].Session)
				}
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// Outlined reads the events of outlines, a page at a time.
func (db *DB) Outlined(ctx context.Context, tenant string, outlines []Outline) iter.Seq2[schemas.Event, error] {
	const clauses = `PREWHERE tenant = ? AND session IN ? AND cityHash64(session, id, log_offset) IN ?
		ORDER BY session, log_offset, id LIMIT 1 BY session, id`
	return func(yield func(schemas.Event, error) bool) {
		for page := range Pages(outlines) {
			sessions, keys := make([]string, len(page)), make([]uint64, len(page))
			for i, o := range page {
				sessions[i], keys[i] = o.Session, o.Key
			}
			for event, err := range read(ctx, db, "event_log", &eventRow{}, clauses, []any{tenant, slices.Compact(sessions), keys}) {
				if !yield(event, err) || err != nil {
					return
				}
			}
		}
	}
}
