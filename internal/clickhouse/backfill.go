package clickhouse

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/schemas"
)

// The table unlisted_days notes the days on which an earlier release stored rows. Each job that
// reads those again has a column there, with the time of the last note that it has dealt with.
const (
	listingJob  = "filled"
	indexingJob = "indexed"
)

// dueDay is a day that a job has yet to read.
type dueDay struct {
	Day   string `ch:"date"`
	Noted int64  `ch:"last"`
	// A day is noted a moment before its rows can be read, so one that is not Past is read once more.
	Past bool `ch:"past"`
}

// dueDays lists a job's days, the newest first.
func (db *DB) dueDays(ctx context.Context, job string) (days []dueDay, _ error) {
	const query = `SELECT toString(day) AS date, toUnixTimestamp64Milli(max(noted)) AS last, toBool(max(noted) < now() - 60) AS past
		FROM unlisted_days GROUP BY day HAVING max(noted) > max(%s) ORDER BY day DESC`
	if err := db.Select(ctx, &days, fmt.Sprintf(query, job)); err != nil {
		return nil, fmt.Errorf("find the days to read again: %w", err)
	}
	return days, nil
}

// backfill gives store the events that a job finds on each of its days, in batches, and notes the days that are done.
func (db *DB) backfill(ctx context.Context, job string, days []dueDay, where string, store func(context.Context, []Logged[schemas.Event]) error) error {
	clauses := "WHERE toDate(received) = toDate($1) AND " + where + " SETTINGS max_block_size = 256"
	for _, day := range days {
		err := inBatches(ctx, read(ctx, db, "event_log", &eventRow{}, clauses, []any{day.Day}), store)
		if err == nil && day.Past {
			err = db.Exec(ctx, "INSERT INTO unlisted_days (day, "+job+") SELECT toDate(?), fromUnixTimestamp64Milli(toInt64(?))", day.Day, day.Noted)
		}
		if err != nil {
			return fmt.Errorf("read the events of %s again: %w", day.Day, err)
		}
	}
	return nil
}

func inBatches(ctx context.Context, events iter.Seq2[schemas.Event, error], store func(context.Context, []Logged[schemas.Event]) error) error {
	const batchBytes, eventBytes = 16 << 20, 1 << 10
	var batch []Logged[schemas.Event]
	size := 0
	for e, err := range events {
		if err != nil {
			return err
		}
		batch = append(batch, Logged[schemas.Event]{Record: e})
		if size += eventBytes + len(e.Tools) + len(e.Instructions) + len(e.Text) + len(e.Args) + len(e.Result); size >= batchBytes {
			if err := store(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return store(ctx, batch)
}

// ListOldEvents adds to the inventory the tool lists that an earlier release stored. Any number of processes may call it.
func (db *DB) ListOldEvents(ctx context.Context) error {
	days, err := db.dueDays(ctx, listingJob)
	if err != nil {
		return err
	}
	return db.backfill(ctx, listingJob, days, "kind = 'tools' AND NOT listed", db.insertListings)
}

// unindexed chooses the events whose targets are missing, so a run that was stopped goes on where it was.
// One without a finding is a repeat, still waits for its worker, or has made the detectors fail.
const unindexed = `cityHash64(tenant, session, id) IN (
		SELECT cityHash64(tenant, session, event_id) AS key FROM finding_log WHERE toDate(received) = toDate($1)
		AND key NOT IN (SELECT cityHash64(tenant, session, event_id) FROM target_log WHERE toDate(received) = toDate($1)))
	AND (kind = 'call' OR arrayExists(content -> position(content, 'REDACTED-') > 0, [` + contentColumns + `]))`

const contentColumns = "text, args, result, tools, instructions"

// IndexOldEvents gives store the events whose findings came without targets. Any number of processes may call it.
// A finding can be stored before its event, so it first calls awaitEvents, which returns once those on the bus are stored.
func (db *DB) IndexOldEvents(ctx context.Context, awaitEvents func(context.Context) error, store func(context.Context, []Logged[schemas.Event]) error) error {
	days, err := db.dueDays(ctx, indexingJob)
	if err != nil || len(days) == 0 {
		return err
	}
	if err := awaitEvents(ctx); err != nil {
		return err
	}
	return db.backfill(ctx, indexingJob, days, unindexed, store)
}

// InsertTargets stores the targets of findings that are stored already.
func (db *DB) InsertTargets(ctx context.Context, findings []Logged[schemas.Finding]) error {
	return db.anew().insertTargets(ctx, findings)
}

// DeleteTargets deletes the targets of findings. As an erasure does, it names them by hash.
func (db *DB) DeleteTargets(ctx context.Context, findings []Logged[schemas.Finding]) error {
	hashes := make([]uint64, len(findings))
	for i := range findings {
		f := &findings[i].Record
		hashes[i] = erasure.Hash(f.Tenant + "\x00" + f.Session + "\x00" + f.EventID)
	}
	return db.deleteAmong(ctx, "target_log", "true", hashOf("concat(tenant, char(0), session, char(0), event_id)"), hashes)
}

// IndexAgain has the store look for missing targets on a day.
func (db *DB) IndexAgain(ctx context.Context, day time.Time) error {
	return db.Exec(ctx, "INSERT INTO unlisted_days (day, noted) SELECT toDate(?), now64(3, 'UTC')", day.Format(time.DateOnly))
}
