package clickhouse

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
)

// What a person searches for enters these queries only through literal, or as a number.

// source is a table in which a term is looked for.
type source struct {
	table, with, where string
	// These describe a match, in SQL. An empty event stands for the session as a whole.
	event, kind, field, value, excerpt string
	// since is how far back it is read.
	since int64
}

// span is a range of `received`, in nanoseconds, without its end.
type span struct{ since, until int64 }

func (s span) String() string {
	terms := []string{"true"}
	if s.since > 0 {
		terms = append(terms, fmt.Sprintf("received >= fromUnixTimestamp64Nano(toInt64(%d), 'UTC')", s.since))
	}
	if s.until < math.MaxInt64 {
		terms = append(terms, fmt.Sprintf("received < fromUnixTimestamp64Nano(toInt64(%d), 'UTC')", s.until))
	}
	return strings.Join(terms, " AND ")
}

func literals(texts []string) string {
	list := make([]string, len(texts))
	for i, text := range texts {
		list[i] = literal(text)
	}
	return strings.Join(list, ", ")
}

// indexedSources returns where a term can be found without reading content, the most telling first.
func (s *Search) indexedSources(t Term) (sources []source) {
	var touches []string
	for _, keys := range soughtKeys(t.Targets) {
		touches = append(touches, "hasAll(keys, CAST("+strings.ReplaceAll(fmt.Sprint(keys), " ", ", ")+" AS Array(UInt64)))")
	}
	if len(touches) > 0 {
		sources = append(sources, source{table: "target_log", where: strings.Join(touches, " OR "), event: "event_id", kind: "kind", field: "'" + targetField + "'"})
	}
	if len(t.Targets.Secrets) > 0 {
		secrets := "[" + literals(t.Targets.Secrets) + "]"
		sources = append(sources, source{
			table: "target_log", where: "hasAny(secrets, " + secrets + ")", event: "event_id", kind: "kind",
			field: "'secret'", value: "arrayIntersect(secrets, " + secrets + ")[1]",
		})
	}
	if t.Evidence != "" {
		sources = append(sources, source{table: "alert_log", where: "evidence_value = " + literal(t.Evidence), event: "event_id", field: "'evidence'", value: "evidence_value"})
	}
	if t.Name != "" {
		sources = append(sources, s.nameSources(t)...)
	}
	return sources
}

func (s *Search) nameSources(t Term) (sources []source) {
	text, name := t.Name, literal(t.Name)
	switch {
	case policy.ValidBlockID(text): // as is an alert's
		ending := literal(text + ")")
		sources = []source{
			{table: "alert_log", where: "id = " + name, event: "event_id", field: "'alert'", value: name},
			{table: "finding_log", where: "endsWith(block, " + ending + ") OR endsWith(ask, " + ending + ")", event: "event_id", kind: "kind", field: "'block'", value: name},
		}
	case incident.ValidID(text):
		sources = []source{
			{table: "alert_log", where: "id IN (SELECT alert FROM incident_alert_log WHERE " + s.tenantTerm() + " AND incident = " + name + ")", event: "event_id", field: "'incident'", value: name},
			{table: "finding_log", where: "(tenant, session) IN (SELECT tenant, arrayJoin(sessions) FROM incidents WHERE " + s.tenantTerm() + " AND id = " + name + ")", field: "'incident'", value: name},
		}
	}
	var equal, fields []string
	for _, column := range NameColumns() {
		test := column + " = " + name
		equal, fields = append(equal, test), append(fields, test, "'"+column+"'")
	}
	named := source{
		table: "finding_log", where: strings.Join(equal, " OR "), kind: "kind", field: "multiIf(" + strings.Join(fields, ", ") + ", '')", value: name,
		event: "if(kind = 'call' AND (server = " + name + " OR tool = " + name + "), event_id, '')",
	}
	if s.ofCalls() {
		named.where, named.event = "kind = 'call' AND ("+named.where+")", "event_id"
	}
	// Pages write a tool as server/tool.
	if server, tool, found := strings.Cut(text, "/"); found {
		sources = append(sources, source{
			table: "finding_log", where: fmt.Sprintf("server = %s AND tool = %s AND kind = 'call'", literal(server), literal(tool)),
			event: "event_id", kind: "kind", field: "'tool'", value: name,
		})
	}
	// Alerts outlast their events. Their names have no index, so a search for a destination or a path leaves them out.
	if sources = append(sources, named); !t.Value {
		sources = append(sources, source{table: "alert_log", where: strings.Join(equal, " OR "), field: named.field, value: name})
	}
	return sources
}

// NameColumns lists the names by which a search can be narrowed.
func NameColumns() []string { return []string{"session", "agent", "user", "host", "server", "tool"} }

func (s *Search) ofCalls() bool { return s.Names["server"]+s.Names["tool"]+s.Effect != "" }

// plainSources serve a search that has no term. Alerts outlast their events, and also name tools that were never called.
func (s *Search) plainSources() []source {
	switch {
	case s.Effect != "":
		return []source{{table: "target_log", event: "event_id", kind: "kind"}}
	case s.ofCalls():
		return []source{
			{table: "finding_log", where: "kind = 'call'", event: "event_id", kind: "kind"},
			{table: "alert_log", event: "event_id", field: "'alert'", value: "id"},
		}
	}
	return []source{{table: "finding_log"}, {table: "alert_log"}}
}

func (s *Search) tenantTerm() string {
	if s.Tenant == "" {
		return "true"
	}
	return ofTenant(s.Tenant)
}

// scope is the condition that the rows of any table must meet.
func (s *Search) scope(in span) string {
	terms := []string{s.tenantTerm(), in.String()}
	for _, column := range slices.Sorted(maps.Keys(s.Names)) {
		terms = append(terms, column+" = "+literal(s.Names[column]))
	}
	return strings.Join(terms, " AND ")
}

// union selects from each source that reaches into a span. narrowed is a further condition. It is empty if no source does.
func (s *Search) union(sources []source, in span, narrowed string, columns func(rank int, from source) string, ending string) string {
	var selects []string
	for rank, from := range sources {
		own := span{max(in.since, from.since), in.until}
		if own.since >= own.until {
			continue
		}
		scope := s.scope(own) + " AND " + narrowed
		if effect := " AND effect = " + literal(s.Effect); s.Effect != "" && from.table == "target_log" {
			scope += effect
		} else if s.Effect != "" {
			scope += fmt.Sprintf(" AND cityHash64(tenant, session, %s) IN (SELECT cityHash64(tenant, session, event_id) FROM target_log WHERE %s)", cmp.Or(from.event, "''"), scope+effect)
		}
		selects = append(selects, fmt.Sprintf("SELECT * FROM (WITH %s SELECT %s FROM %s WHERE %s AND (%s) %s)",
			cmp.Or(from.with, "0 AS unused"), columns(rank, from), from.table, scope, cmp.Or(from.where, "true"), ending))
	}
	return strings.Join(selects, " UNION ALL ")
}
