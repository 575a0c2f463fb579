package clickhouse

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// quickTextBytes is the content that a search reads beside the indexes, in a fraction of a second.
	quickTextBytes = 64 << 20
	// A search goes back in windows of time, so that a common value fills its page from the first. They grow up to these sizes.
	windowEvents = 8_000_000
	windowBytes  = 2 << 30

	dayNanos = int64(24 * time.Hour)
)

// storedDay is the size of a day's events, of all tenants.
type storedDay struct {
	Start  int64  `ch:"start"`
	Events uint64 `ch:"events"`
	Bytes  uint64 `ch:"size"`
}

// storedDays lists the days that reach into a span, the newest first.
func (db *DB) storedDays(ctx context.Context, in span) (days []storedDay, err error) {
	err = db.Select(ctx, &days, fmt.Sprintf(`SELECT toInt64(toDate(partition)) * %[1]d AS start, sum(rows) AS events, sum(data_uncompressed_bytes) AS size
		FROM system.parts WHERE database = currentDatabase() AND table = 'event_log' AND active
		GROUP BY start HAVING start + %[1]d > %[2]d AND start < %[3]d ORDER BY start DESC`, dayNanos, in.since, in.until))
	return days, err
}

// quickTextSince returns how far back content can be read quickly. It is 0 if all can, and the span's end if none.
func quickTextSince(days []storedDay, in span) int64 {
	since, size := in.until, uint64(0)
	for _, day := range days {
		if size += day.Bytes; size > quickTextBytes {
			return since
		}
		since = day.Start
	}
	return 0
}

// windows cuts a span into pieces, the newest first. Alerts outlast events, so the last one goes back to the span's start.
func windows(days []storedDay, in span, readsText bool) (all []span) {
	const mostPieces = 24
	room, filled := 1.0/8, 0.0
	for _, day := range days {
		size := float64(day.Events) / windowEvents
		if readsText {
			size = max(size, float64(day.Bytes)/windowBytes)
		}
		// Only a day that is too large for any window is cut.
		step := dayNanos / int64(min(mostPieces, 1+size))
		for start := day.Start + dayNanos - step; start >= day.Start; start -= step {
			if filled += size * float64(step) / float64(dayNanos); filled >= room && start > in.since && start < in.until {
				all, in.until = append(all, span{start, in.until}), start
				room, filled = min(1, 4*room), 0
			}
		}
	}
	return append(all, in)
}

// sourcesOf decides where a term is looked for. Reading all content is slow, so that is kept for a term that can be nothing
// but text: one that has not the form of a value, and that no index knows. It returns how far back content is read, as quickTextSince does.
func (db *DB) sourcesOf(ctx context.Context, s *Search, t Term, days []storedDay) (sources []source, textSince int64, err error) {
	sources = s.indexedSources(t)
	if since := quickTextSince(days, span{s.Since, s.Until}); since > 0 && s.Names["session"] == "" {
		if sources, err = db.withMatches(ctx, s, sources); t.Text != "" && !t.AllText && (t.Value || len(sources) > 0) {
			textSince = since
		}
	}
	if t.Text != "" {
		text := textSource(t.Text, t.WholeName)
		text.since = textSince
		sources = append(sources, text)
	}
	return sources, textSince, err
}

// withMatches drops the sources in which nothing matches. One look at a whole index costs less than one for each window.
func (db *DB) withMatches(ctx context.Context, s *Search, sources []source) (kept []source, _ error) {
	found := make([]bool, len(sources))
	group, ctx := errgroup.WithContext(ctx)
	for i := range sources {
		// Another table would have to be joined for the effect, which costs more than it saves.
		wider := *s
		if sources[i].table != "target_log" {
			wider.Effect = ""
		}
		query := wider.union(sources[i:i+1], span{s.Since, s.Until}, "true", func(int, source) string { return "1" }, "LIMIT 1")
		group.Go(func() error { return db.QueryRow(ctx, "SELECT toBool(count()) FROM ("+query+")").Scan(&found[i]) })
	}
	err := group.Wait()
	for i, from := range sources {
		if found[i] {
			kept = append(kept, from)
		}
	}
	return kept, err
}
