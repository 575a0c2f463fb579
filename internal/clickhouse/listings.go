package clickhouse

import (
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// These bound what one list costs, so that a hostile one cannot hold up the store.
const (
	maxListed = 1000
	// A definition's lines can be a hundred times its size. Past either bound it is hashed as it stands.
	maxCanonicalBytes = 64 << 10
	maxLineBytes      = 8 << 20
	shownBytes        = 4000
)

// listing is one list that a server gave on one day, with the sessions that got it.
type listing struct {
	listKey
	earliest, latest time.Time
	sessions         []uint64
}

type listKey struct {
	tenant, server, serverID, tools, instructions string
	day                                           time.Time
}

// insertListings adds the tool lists among some events to the inventory. Adding one again is harmless.
func (db *DB) insertListings(ctx context.Context, events []Logged[schemas.Event]) error {
	var listings []listing
	places := map[listKey]int{}
	for i := range events {
		e := &events[i].Record
		if e.Kind != schemas.KindTools {
			continue
		}
		_, received := storableTimes(e.Time, e.Received)
		key := listKey{e.Tenant, e.Server, e.ServerID, string(e.Tools), e.Instructions, received.UTC().Truncate(24 * time.Hour)}
		at, found := places[key]
		if !found {
			at, places[key] = len(listings), len(listings)
			listings = append(listings, listing{listKey: key, earliest: received, latest: received})
		}
		l := &listings[at]
		if l.sessions = append(l.sessions, xxh3.HashString(e.Session)); received.Before(l.earliest) {
			l.earliest = received
		} else if received.After(l.latest) {
			l.latest = received
		}
	}
	var rows []Logged[listingRow]
	for i := range listings {
		rows = listings[i].appendRows(rows)
	}
	return insert(ctx, db, "listing_log", &listingRow{}, rows)
}

// listingRow is one definition of a listing.
type listingRow struct {
	listing
	name, text string
	hash, page uint64
}

func (r *listingRow) columns() []column {
	return []column{
		{"tenant", &r.tenant}, {"received", &r.day}, {"server", &r.server}, {"server_id", &r.serverID},
		{"tool", &r.name}, {"hash", &r.hash}, {"page", &r.page}, {"definition", &r.text},
		{"earliest", &r.earliest}, {"latest", &r.latest}, {"session_hashes", &r.sessions},
	}
}

func (r *listingRow) set(logged Logged[listingRow]) error {
	*r = logged.Record
	return nil
}

// appendRows reads a list as the detectors do: two definitions of one name count as one.
func (l *listing) appendRows(rows []Logged[listingRow]) []Logged[listingRow] {
	var names, texts []string
	lines, room := map[string][]string{}, maxLineBytes
	add := func(name, text string, read func(string) []string) {
		if _, found := lines[name]; !found {
			names, texts = append(names, name), append(texts, textcut.Clip(text, shownBytes))
		}
		own := []string{text}
		if room > 0 && len(text) <= maxCanonicalBytes {
			own = read(text)
		}
		for _, line := range own {
			room -= len(line)
		}
		lines[name] = append(lines[name], own...)
	}
	if l.instructions != "" {
		add("", l.instructions, canonical.Instructions)
	}
	left := maxListed
	gjson.Parse(l.tools).ForEach(func(_, tool gjson.Result) bool {
		if left--; tool.IsObject() {
			add(tool.Get("name").String(), tool.Raw, canonical.Definition)
		}
		return left > 0
	})
	page := canonical.Hash(names)
	for i, name := range names {
		rows = append(rows, Logged[listingRow]{Record: listingRow{*l, name, texts[i], canonical.Hash(lines[name]), page}})
	}
	return rows
}

// ListOldEvents adds to the inventory the tool lists that an earlier release stored. Any number of processes may call it.
func (db *DB) ListOldEvents(ctx context.Context) error {
	var days []struct {
		Day   string `ch:"date"`
		Noted int64  `ch:"last"`
		Past  bool   `ch:"past"`
	}
	// A day is noted a moment before its rows can be read, so one noted just now is read once more.
	const query = `SELECT toString(day) AS date, toUnixTimestamp64Milli(max(noted)) AS last, toBool(max(noted) < now() - 60) AS past
		FROM unlisted_days GROUP BY day HAVING max(noted) > max(filled) ORDER BY day`
	if err := db.Select(ctx, &days, query); err != nil {
		return fmt.Errorf("find the days to list: %w", err)
	}
	for _, day := range days {
		err := db.listDay(ctx, day.Day)
		if err == nil && day.Past {
			err = db.Exec(ctx, "INSERT INTO unlisted_days (day, filled) SELECT toDate(?), fromUnixTimestamp64Milli(toInt64(?))", day.Day, day.Noted)
		}
		if err != nil {
			return fmt.Errorf("list the tools of %s: %w", day.Day, err)
		}
	}
	return nil
}

func (db *DB) listDay(ctx context.Context, day string) error {
	const batchBytes, eventBytes = 16 << 20, 1 << 10
	const clauses = "WHERE toDate(received) = toDate(?) AND kind = 'tools' AND NOT listed SETTINGS max_block_size = 256"
	var batch []Logged[schemas.Event]
	size := 0
	for event, err := range read(ctx, db, "event_log", &eventRow{}, clauses, []any{day}) {
		if err != nil {
			return err
		}
		batch, size = append(batch, Logged[schemas.Event]{Record: event}), size+eventBytes+len(event.Tools)+len(event.Instructions)
		if size >= batchBytes {
			if err := db.insertListings(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return db.insertListings(ctx, batch)
}
