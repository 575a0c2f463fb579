package desk

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

const (
	// MaxVersions is the most versions that a Profile lists.
	MaxVersions = 50
	// maxShown bounds a definition's text and each half of its diff.
	maxShown = 32 << 10
	// maxCompared bounds a definition that is compared sentence by sentence, since its lines can be a hundred times its size.
	maxCompared = 256 << 10
)

// Version is one definition of a tool.
type Version struct {
	Tool string `json:"tool" ch:"tool"`
	// Number counts the tool's stored definitions, from the oldest.
	Number uint64 `json:"number" ch:"number"`
	// ServerID and Namesake tell apart the servers of one name, whose definitions are not compared.
	ServerID string `json:"server_id,omitzero" ch:"server_id"`
	Namesake uint64 `json:"namesake,omitzero" ch:"namesake_number"`
	// ListedAs is set if the server only gave it under another name, and is that name.
	ListedAs string `json:"listed_as,omitzero" ch:"listed_as"`
	// Change is changed if it follows another definition, added if the server first lacked the tool, and otherwise empty.
	Change    string    `json:"change" ch:"what_changed"`
	FirstSeen time.Time `json:"first_seen" ch:"began"`
	LastSeen  time.Time `json:"last_seen" ch:"ended"`
	// Sessions is an estimate when there are many.
	Sessions uint64 `json:"sessions" ch:"reached"`
	// Incident is set if the definition was flagged.
	Incident string `json:"incident,omitzero" ch:"-"`
	// Definition has a line for each sentence or value, after its path, as the detectors compare them.
	Definition string `json:"definition,omitzero" ch:"-"`
	// Diff has the sentences that were removed, after "- ", and those that were added, after "+ ".
	Diff string `json:"diff,omitzero" ch:"-"`
	// Cut says that Definition or Diff is not whole. The event that Session and EventID name, if they are set, has the whole list.
	Cut     bool   `json:"cut,omitzero" ch:"-"`
	Session string `json:"session,omitzero" ch:"-"`
	EventID string `json:"event_id,omitzero" ch:"-"`

	lists []uint64
}

type versionRow struct {
	Version
	Hash         uint64 `ch:"hash"`
	Sample       string `ch:"sample"`
	BeforeHash   uint64 `ch:"before_hash"`
	BeforeSample string `ch:"before_sample"`
	Total        uint64 `ch:"total"`
}

// A server with an id may have had other names, and the definitions that it gave under those count too.
const versionsQuery = `
SELECT * EXCEPT (ours, namesake), count() OVER () AS total FROM (
	SELECT *, row_number() OVER (PARTITION BY tool ORDER BY began, server_id, hash) AS number,
		if(namesake = 0, 0, dense_rank() OVER (PARTITION BY tool ORDER BY namesake = 0, namesake)) AS namesake_number
	FROM (
		SELECT tool, server_id, namesake, hash, any(definition) AS sample, if(max(server = $2), '', toString(max(server))) AS listed_as,
			max(max(server = $2)) OVER (PARTITION BY tool, server_id, namesake) AS ours, sumIf(sessions, server = $2) AS reached,
			min(first_seen) AS began, max(last_seen) AS ended, lagInFrame(hash) OVER line AS before_hash, lagInFrame(sample) OVER line AS before_sample,
			multiIf(before_hash != 0, 'changed', max(change = 'added'), 'added', '') AS what_changed
		FROM definitions(tenant = $1, since = '1970-01-01', until = '2200-01-01')
		WHERE (server = $2 OR server_id IN (SELECT server_id FROM listing_log WHERE tenant = $1 AND server = $2 AND server_id != '')) AND ($3 OR tool = $4)
		GROUP BY tool, server_id, namesake, hash WINDOW line AS (PARTITION BY tool, server_id, namesake ORDER BY began, hash)
	) WHERE ours
) WHERE NOT $3 OR what_changed != '' ORDER BY number = $5 DESC, began DESC, tool, number DESC LIMIT $6`

// readVersions fills in a tool's versions, or a server's changes, and returns the lists that hold any definition of those tools.
func (d *Desk) readVersions(ctx context.Context, p *Profile, chosen uint64) (lists []uint64, _ error) {
	var rows []versionRow
	if err := d.db.Select(ctx, &rows, versionsQuery, p.Tenant, p.Server, p.Tool == nil, p.toolName(), chosen, MaxVersions); err != nil || rows == nil {
		return nil, err
	}
	tools, groups := map[string]bool{}, []string{}
	for _, row := range rows {
		tools[row.Tool], groups = true, append(groups, canonical.Group(row.Hash))
	}
	served, whole, err := d.db.ServedBy(ctx, p.Tenant, p.Server, tools)
	if err != nil {
		return nil, err
	}
	if !whole {
		p.Partial = fmt.Sprintf("Only the server's latest lists are read, up to %d different ones and %d MiB. Sessions that got only another one are missing, "+
			"or lack their version.", clickhouse.MaxLists, clickhouse.MaxListBytes>>20)
	}
	var flagged map[string]string
	const query = `SELECT mapFromArrays(groupArray("group"), groupArray(latest)) FROM (
		SELECT "group", argMax(id, received) AS latest FROM incident_log WHERE tenant = ? AND "group" IN ? GROUP BY "group")`
	if err := d.db.QueryRow(ctx, query, p.Tenant, groups).Scan(&flagged); err != nil {
		return nil, err
	}
	for _, row := range rows {
		row.Incident = flagged[canonical.Group(row.Hash)]
		p.Versions, p.VersionCount = append(p.Versions, row.describe(served)), row.Total
	}
	slices.SortStableFunc(p.Versions, func(a, b Version) int { return b.FirstSeen.Compare(a.FirstSeen) })
	for _, one := range served {
		lists = append(lists, one.Lists...)
	}
	return lists, nil
}

// describe adds the text and the diff. The inventory's sample stands in for a list that was not read.
func (r *versionRow) describe(served map[clickhouse.Definition]*clickhouse.Served) Version {
	v := r.Version
	texts, earlier := []string{r.Sample}, []string{r.BeforeSample}
	if found := served[clickhouse.Definition{ServerID: v.ServerID, Tool: v.Tool, Hash: r.Hash}]; found != nil {
		texts, v.Session, v.EventID, v.lists = found.Texts, found.Session, found.EventID, found.Lists
	}
	if found := served[clickhouse.Definition{ServerID: v.ServerID, Tool: v.Tool, Hash: r.BeforeHash}]; found != nil {
		earlier = found.Texts
	}
	clip := func(mark string, lines []string) string {
		text := mark + strings.Join(lines, "\n"+mark)
		v.Cut = v.Cut || len(text) > maxShown
		return textcut.Clip(text, maxShown)
	}
	var lines, removed, added []string
	if now, before := strings.Join(texts, " "), strings.Join(earlier, " "); max(len(now), len(before)) > maxCompared {
		old, changed := differing(before, now)
		lines, removed, added = []string{now}, strings.Split(old, "\n"), strings.Split(changed, "\n")
	} else {
		lines = v.lines(texts, r.Hash)
		old := v.lines(earlier, r.BeforeHash)
		removed, added = canonical.Without(old, lines), canonical.Without(lines, old)
	}
	v.Definition = clip("", lines)
	if r.BeforeHash != 0 && len(removed) > 0 {
		v.Diff = clip("- ", removed) + "\n"
	}
	if r.BeforeHash != 0 && len(added) > 0 {
		v.Diff += clip("+ ", added) + "\n"
	}
	return v
}

// lines splits a definition as the detectors do. It sets Cut if the texts are only a start of the one with this hash.
func (v *Version) lines(texts []string, hash uint64) (lines []string) {
	for _, text := range texts {
		if v.Tool == "" {
			lines = append(lines, canonical.Instructions(text)...)
		} else {
			// A start may end within a string, which would be lost if it stayed open.
			lines = append(lines, canonical.Definition(text+`"`)...)
		}
	}
	v.Cut = v.Cut || hash != 0 && canonical.Hash(lines) != hash
	return lines
}

// differing returns two texts without the start and the end that they share, but for a little context.
func differing(a, b string) (string, string) {
	const context = 80
	start, end, shorter := 0, 0, min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for end < shorter-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	start, end = max(0, start-context), max(0, end-context)
	return "…" + strings.ToValidUTF8(a[start:len(a)-end], ""), "…" + strings.ToValidUTF8(b[start:len(b)-end], "")
}
