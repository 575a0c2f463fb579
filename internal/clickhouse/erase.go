package clickhouse

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	client "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// hashesInDelete keeps a mutation well within what Keeper stores in one node.
	hashesInDelete = 10_000
	// rowsInRewrite bounds the edited rows in memory.
	rowsInRewrite = 1000
	deleteTimeout = 12 * time.Hour
)

// Erase deletes what an erasure covers, by mutations, which write the parts anew on every replica. The stores must have
// stopped writing it. The rows by which a step finds its work go last, so a call after a failure does all that is left.
func (db *DB) Erase(ctx context.Context, e erasure.Erasure) error {
	ctx = withLongLists(ctx)
	for _, step := range []func(context.Context, erasure.Erasure) error{db.eraseIncidents, db.unquoteAlerts, db.eraseListings, db.eraseSessions} {
		if err := step(ctx, e); err != nil {
			return err
		}
	}
	return db.Summarize(ctx)
}

// EraseIndicators deletes the copies that the view `control` has had of indicators from erased sessions.
// The store copies those that are still in force again, so their table must have been cleared first.
func (db *DB) EraseIndicators(ctx context.Context, e erasure.Erasure) error {
	return db.deleteAmong(ctx, "control_log", "name = 'indicators' AND JSONExtractString(value, 'tenant') = "+literal(e.Tenant),
		hashOf("JSONExtractString(value, 'session')"), slices.Concat(e.Sessions, e.Shared))
}

func (db *DB) delete(ctx context.Context, table, where string) error {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	settings := client.Settings{"mutations_sync": 2, "max_query_size": 1 << 20}
	if err := db.Exec(client.Context(ctx, client.WithSettings(settings)), "ALTER TABLE `"+table+"` DELETE WHERE "+where); err != nil {
		return fmt.Errorf("delete from %s: %w", table, err)
	}
	return nil
}

func (db *DB) deleteAmong(ctx context.Context, table, where, expression string, numbers []uint64) error {
	slices.Sort(numbers)
	for some := range slices.Chunk(slices.Compact(numbers), hashesInDelete) {
		if err := db.delete(ctx, table, where+" AND "+among(expression, some)); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) numbers(ctx context.Context, query string) (numbers []uint64, _ error) {
	if err := db.QueryRow(ctx, "SELECT groupUniqArray(toUInt64(n)) FROM ("+query+")").Scan(&numbers); err != nil {
		return nil, fmt.Errorf("find the rows to erase: %w", err)
	}
	return numbers, nil
}

// anew is for one insert of rows that may have been deleted. A replicated table would take it for a repeat, and drop it.
func (db *DB) anew() *DB {
	settings := maps.Clone(db.inserting)
	settings["insert_deduplication_token"] = rand.Text()
	return &DB{Conn: db.Conn, inserting: settings}
}

// insertAnew runs an INSERT SELECT in that way.
func (db *DB) insertAnew(ctx context.Context, statement string, args ...any) error {
	return db.Exec(client.Context(ctx, client.WithSettings(client.Settings{"insert_deduplication_token": rand.Text(), "max_query_size": 128 << 20})), statement, args...)
}

// eraseIncidents stores what is left of each incident under the same revision, and deletes every revision that holds more.
func (db *DB) eraseIncidents(ctx context.Context, e erasure.Erasure) error {
	var gone, stale []uint64
	var edited []Logged[incident.Update]
	flush := func() error {
		defer func() { edited = nil }()
		return db.anew().InsertUpdates(ctx, edited)
	}
	err := db.eachInvolved(ctx, "incidents", e, func(i *incident.Incident, _ uint64) error {
		if i.Gone() {
			gone = append(gone, erasure.Hash(i.ID))
		} else if edited = append(edited, Logged[incident.Update]{Record: incident.Update{Incident: *i}}); len(edited) == rowsInRewrite {
			return flush()
		}
		return nil
	})
	if err := errors.Join(err, flush()); err != nil {
		return err
	}
	members, err := db.numbers(ctx, fmt.Sprintf("SELECT %s AS n FROM incident_alert_log WHERE %s AND alert IN (SELECT id FROM alert_log WHERE %s)",
		hashOf("alert"), ofTenant(e.Tenant), covered(e)))
	if err == nil {
		err = db.deleteAmong(ctx, "incident_alert_log", ofTenant(e.Tenant), hashOf("alert"), members)
	}
	if err == nil {
		err = db.deleteAmong(ctx, "triage_log", ofTenant(e.Tenant), hashOf("incident"), gone)
	}
	if err == nil {
		err = db.eachInvolved(ctx, "incident_log", e, func(_ *incident.Incident, hash uint64) error {
			stale = append(stale, hash)
			return nil
		})
	}
	if err != nil {
		return err
	}
	return db.deleteAmong(ctx, "incident_log", ofTenant(e.Tenant), hashOf("document"), stale)
}

// unquoteAlerts stores other people's alerts without their quotes, and deletes the old rows. Of two with one key, a merge keeps the later.
func (db *DB) unquoteAlerts(ctx context.Context, e erasure.Erasure) error {
	var stale []uint64
	var edited []Logged[schemas.Alert]
	flush := func() error {
		defer func() { edited = nil }()
		return insert(ctx, db.anew(), "alert_log", &alertRow{}, edited)
	}
	err := db.eachQuoting(ctx, "alert_log", e, func(alert Logged[schemas.Alert], hash uint64) error {
		if stale, edited = append(stale, hash), append(edited, alert); len(edited) == rowsInRewrite {
			return flush()
		}
		return nil
	})
	if err := errors.Join(err, flush()); err != nil {
		return err
	}
	return db.deleteAmong(ctx, "alert_log", ofTenant(e.Tenant), hashOf("evidence"), stale)
}

// defineAgain is the view definition_feed, for stored events.
const defineAgain = `INSERT INTO definition_log
SELECT tenant, day AS received, server, JSONExtractString(listed, 'name') AS tool, sipHash64(listed) AS digest,
    any(leftUTF8(listed, 4000)), min(earliest), max(latest), uniqCombinedMergeState(12)(served)
FROM (
    SELECT tenant, toStartOfDay(received) AS day, server, tools, min(received) AS earliest, max(received) AS latest,
        uniqCombinedState(12)(cityHash64(session)) AS served
    FROM event_log WHERE %s GROUP BY tenant, day, server, tools
)
ARRAY JOIN arraySlice(JSONExtractArrayRaw(tools), 1, 1000) AS listed
GROUP BY tenant, day, server, tool, digest`

// eraseListings makes the inventory anew for the days on which erased sessions listed tools, since its rows name no session.
func (db *DB) eraseListings(ctx context.Context, e erasure.Erasure) error {
	const day = "toUInt16(toDate(received))"
	days, err := db.numbers(ctx, "SELECT "+day+" AS n FROM event_log WHERE kind = 'tools' AND "+covered(e))
	if err != nil {
		return err
	}
	for _, table := range []string{"listing_log", "definition_log"} {
		if err := db.deleteAmong(ctx, table, ofTenant(e.Tenant), day, days); err != nil {
			return err
		}
	}
	for _, n := range days {
		others := fmt.Sprintf("%s AND toDate(received) = toDate(%d) AND kind = 'tools' AND NOT (%s)", ofTenant(e.Tenant), n, covered(e))
		if err := errors.Join(db.listAgain(ctx, e.Tenant, others), db.insertAnew(ctx, fmt.Sprintf(defineAgain, others))); err != nil {
			return fmt.Errorf("list the tools that others got: %w", err)
		}
	}
	return nil
}

// listAgain adds some events of one day to the inventory. Equal lists are read once.
func (db *DB) listAgain(ctx context.Context, tenant, where string) error {
	rows, err := db.Query(ctx, `SELECT toString(server), server_id, tools, instructions, min(received), max(received), groupUniqArray(session)
FROM event_log WHERE `+where+` GROUP BY server, server_id, tools, instructions SETTINGS max_block_size = 256`)
	if err != nil {
		return err
	}
	defer rows.Close()
	var batch []Logged[listingRow]
	for rows.Next() {
		l := listing{listKey: listKey{tenant: tenant}}
		var sessions []string
		if err := rows.Scan(&l.server, &l.serverID, &l.tools, &l.instructions, &l.earliest, &l.latest, &sessions); err != nil {
			return err
		}
		l.day = l.earliest.UTC().Truncate(24 * time.Hour)
		for _, session := range sessions {
			l.sessions = append(l.sessions, xxh3.HashString(session))
		}
		if batch = l.appendRows(batch); len(batch) >= rowsInRewrite {
			if err := insert(ctx, db.anew(), "listing_log", &listingRow{}, batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return errors.Join(rows.Err(), insert(ctx, db.anew(), "listing_log", &listingRow{}, batch))
}

// sessionTables finds every table whose rows belong to a session, also those of later migrations.
const sessionTables = `SELECT table, groupArray(name) AS names FROM system.columns
WHERE database = currentDatabase() AND table != 'incident_log'
    AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree')
GROUP BY table HAVING hasAll(names, ['tenant', 'session', 'received'])
ORDER BY indexOf(['hourly_session_log', 'event_log'], table), table`

// eraseSessions deletes the sessions' own rows, and the summaries of their hours, which Summarize then counts again.
func (db *DB) eraseSessions(ctx context.Context, e erasure.Erasure) error {
	db.recounts.Lock()
	defer db.recounts.Unlock()
	db.recounts.marks = nil
	var tables []struct {
		Name    string   `ch:"table"`
		Columns []string `ch:"names"`
	}
	if err := db.Select(ctx, &tables, sessionTables); err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	const hour = "toUnixTimestamp(toStartOfHour(received))"
	hours, err := db.numbers(ctx, fmt.Sprintf(`SELECT %[1]s AS n FROM event_log WHERE %[2]s UNION ALL SELECT %[1]s FROM finding_log WHERE %[2]s
UNION ALL SELECT %[1]s FROM hourly_session_log WHERE %[3]s`, hour, covered(e), coveredIn(e, []string{"user"})))
	if err != nil {
		return err
	}
	for _, table := range tables {
		if table.Name == "hourly_session_log" {
			err = errors.Join(db.deleteAmong(ctx, "hourly_activity_log", ofTenant(e.Tenant), hour, hours),
				db.deleteAmong(ctx, table.Name, ofTenant(e.Tenant), hour, hours))
		} else {
			err = db.deleteCovered(ctx, table.Name, table.Columns, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) deleteCovered(ctx context.Context, table string, columns []string, e erasure.Erasure) error {
	for rest := e.Sessions; len(rest) > 0 || e.User != 0; e.User = 0 {
		n := min(len(rest), hashesInDelete)
		e.Sessions, rest = rest[:n], rest[n:]
		if err := db.delete(ctx, table, coveredIn(e, columns)); err != nil {
			return err
		}
	}
	return nil
}
