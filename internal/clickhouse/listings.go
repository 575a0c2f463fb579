package clickhouse

import (
	"context"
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
