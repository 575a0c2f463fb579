package main

import (
	"fmt"
	"strings"
)

// Columns that are shown are capitalised. That makes the headings, and keeps an alias from hiding a stored column.
const (
	// all is the value of a variable that is set to All.
	all = "*"

	ofTenant  = `tenant = decodeURLComponent('${tenant:percentencode}')`
	inRange   = `$__timeFilter_ms(received)`
	undecided = `state IN ('open', 'acknowledged')`
	// active holds for an incident whose alerts began before the range ended, and ended after it began.
	active = `received <= $__toTime_ms AND updated >= $__fromTime_ms`
	// serious holds for the alerts that call for a person.
	serious      = `severity IN ('critical', 'warning') AND NOT shadow`
	gravestFirst = `indexOf(['critical', 'warning', 'info'], severity)`

	// A long range reads its whole hours from the summaries, and only its two ends from the findings.
	isLong    = `$__toTime - $__fromTime > 3 * 3600`
	wholeHour = `(` + isLong + ` AND toStartOfHour(received) > $__fromTime AND toStartOfHour(received) < toStartOfHour($__toTime))`
	// bucket is a chart's time column. On a long range a bar is a whole number of hours.
	bucket = `toStartOfInterval(toDateTime(received), toIntervalSecond(if(` + isLong + `, 3600 * intDiv($__interval_s + 3599, 3600), $__interval_s))) AS Time`
)

// value is the one way by which a variable enters SQL. Grafana's quoting formats leave backslashes
// as they are, so a name that ends in one would escape from them. Percent-encoding leaves nothing special.
func value(variable string) string {
	return `decodeURLComponent('${` + variable + `:percentencode}')`
}

// chosen filters a column by a variable that may be All.
func chosen(column, variable string) string {
	return fmt.Sprintf(`(%[1]s = '%[2]s' OR %[3]s = %[1]s)`, value(variable), all, column)
}

func and(conditions ...string) string { return strings.Join(conditions, " AND ") }

// activity is a subquery with the columns of hourly_activity, for exactly the time range.
func activity(where string) string {
	const columns = `received, agent, server, tool, kind, category, stage`
	return overRange(where, columns+`, events, blocked FROM hourly_activity`, columns+`, 1, block != ''`)
}

// sessions is a subquery with the columns of hourly_sessions, for exactly the time range.
func sessions(where string) string {
	const columns = `received, tenant, session, agent, host`
	return overRange(where, columns+`, events, calls, delay_seconds FROM hourly_sessions`,
		columns+`, 1, kind = 'call', toFloat32(toFloat64(stored) - toFloat64(received))`)
}

func overRange(where, summarized, single string) string {
	return `(
		SELECT ` + summarized + ` WHERE ` + and(where, wholeHour) + `
		UNION ALL
		SELECT ` + single + ` FROM findings WHERE ` + and(where, inRange, `NOT `+wholeHour) + `
	)`
}

// shown cuts an attacker's passage to length, and marks the characters that would hide or reorder it.
func shown(text string) string {
	return `replaceRegexpAll(leftUTF8(toValidUTF8(` + text + `), 2000), '\\p{Cf}', '�')`
}

func evidence(key string) string { return shown(`JSONExtractString(evidence, '` + key + `')`) }

// tidy drops the indentation that a query has from the Go source.
func tidy(sql string) string { return strings.TrimSpace(strings.ReplaceAll(sql, "\t", "")) }
