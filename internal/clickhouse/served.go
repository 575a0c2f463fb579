package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// These bound what is read of a server that gives each client a list of its own.
const (
	MaxLists     = 2000
	MaxListBytes = 32 << 20
)

// Definition names one definition of one server, as the view `definitions` does.
type Definition struct {
	ServerID, Tool string
	Hash           uint64
}

// Served is what the stored lists hold of a definition.
type Served struct {
	// Texts are whole, where the inventory has only a start. A list may define a name more than once.
	Texts []string
	// Lists holds the column list_hash of each list that has it.
	Lists []uint64
	// Session and EventID name one event that has it.
	Session, EventID string
}

const listsQuery = `
SELECT list_hash, server_id, tools, instructions, session, id FROM event_log
WHERE tenant = $1 AND kind = 'tools' AND (session, id) IN (
	SELECT sample.1, sample.2 FROM (
		SELECT argMax((session, id), received) AS sample FROM event_log WHERE tenant = $1 AND kind = 'tools' AND server = $2
		GROUP BY list_hash ORDER BY max(received) DESC LIMIT $3))
SETTINGS max_block_size = 256`

// ServedBy finds the definitions of some tools in a server's latest lists, and reports whether it met no limit.
func (db *DB) ServedBy(ctx context.Context, tenant, server string, tools map[string]bool) (_ map[Definition]*Served, whole bool, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	rows, err := db.Query(ctx, listsQuery, tenant, server, MaxLists)
	if err != nil {
		cancel()
		return nil, false, fmt.Errorf("read a server's lists: %w", err)
	}
	defer rows.Close()
	defer cancel() // First, or Close would read the rest.
	found, seen, size := map[Definition]*Served{}, map[uint64]bool{}, 0
	for rows.Next() {
		var list uint64
		var l listing
		var session, id string
		if err := rows.Scan(&list, &l.serverID, &l.tools, &l.instructions, &session, &id); err != nil {
			return nil, false, err
		}
		if seen[list] {
			continue
		}
		seen[list], size = true, size+len(l.tools)+len(l.instructions)
		if size > MaxListBytes || ctx.Err() != nil {
			return found, false, ctx.Err()
		}
		texts := l.keepOnly(tools)
		for _, row := range l.appendRows(nil) {
			key := Definition{l.serverID, row.Record.name, row.Record.hash}
			if found[key] == nil {
				found[key] = &Served{Texts: texts[key.Tool], Session: session, EventID: id}
			}
			found[key].Lists = append(found[key].Lists, list)
		}
	}
	return found, len(seen) < MaxLists, rows.Err()
}

// keepOnly drops the list's other tools, which then need no hashing, and returns the texts that stay.
func (l *listing) keepOnly(tools map[string]bool) map[string][]string {
	texts := map[string][]string{}
	if !tools[""] {
		l.instructions = ""
	} else if l.instructions != "" {
		texts[""] = []string{l.instructions}
	}
	var kept []string
	left := maxListed
	gjson.Parse(l.tools).ForEach(func(_, tool gjson.Result) bool {
		if name := tool.Get("name").String(); tools[name] && tool.IsObject() {
			kept, texts[name] = append(kept, tool.Raw), append(texts[name], tool.Raw)
		}
		left--
		return left > 0
	})
	l.tools = "[" + strings.Join(kept, ",") + "]"
	return texts
}
