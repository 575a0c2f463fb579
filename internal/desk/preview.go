package desk

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
)

// Preview says what the mode block would have done in a scope. It holds no content.
type Preview struct {
	policy.Scope
	Since time.Time `json:"since"`
	// Tokens is as in Policy.
	Tokens int `json:"tokens"`
	Effect
	// Causes breaks the holds down, the commonest first.
	Causes []Cause `json:"causes"`
}

// Effect counts all the traffic, and the steps that would have been held.
type Effect struct {
	Sessions uint64 `json:"sessions" ch:"session_count"`
	Calls    uint64 `json:"calls" ch:"call_count"`
	// Blocked counts dangerous calls, Withheld other dangerous steps such as results, and Asked doubtful calls.
	Blocked  uint64 `json:"blocked" ch:"blocked"`
	Withheld uint64 `json:"withheld" ch:"withheld"`
	Asked    uint64 `json:"asked" ch:"asked"`
	// HeldSessions counts the sessions with any of the three.
	HeldSessions uint64 `json:"held_sessions" ch:"held_sessions"`
}

// Cause is one reason for which steps would have been held.
type Cause struct {
	// Action is blocked, withheld or asked.
	Action   string `json:"action" ch:"action"`
	Title    string `json:"title" ch:"title"`
	Rule     string `json:"rule,omitzero" ch:"rule"`
	Steps    uint64 `json:"steps" ch:"step_count"`
	Sessions uint64 `json:"sessions" ch:"session_count"`
	People   uint64 `json:"people" ch:"people"`
	// TruePositives and FalsePositives count the sessions that have an incident with that verdict.
	TruePositives  uint64 `json:"true_positives" ch:"true_positives"`
	FalsePositives uint64 `json:"false_positives" ch:"false_positives"`
	// Latest is the id of the latest such block.
	Latest string `json:"latest,omitzero" ch:"latest"`
}

const (
	effectQuery = `
SELECT uniq(session) AS session_count, countIf(kind = 'call') AS call_count, countIf(block != '' AND kind = 'call') AS blocked,
	countIf(block != '' AND kind != 'call') AS withheld, countIf(ask != '') AS asked, uniqExactIf(session, block != '' OR ask != '') AS held_sessions
FROM findings %s`

	causesQuery = `
WITH if(block != '', block, ask) AS reason,
	judged AS (SELECT m.session AS session, i.state AS state FROM (SELECT session, incident FROM incident_alerts WHERE tenant = ?) AS m
		JOIN (SELECT id, state FROM incidents WHERE tenant = ?) AS i ON i.id = m.incident)
SELECT multiIf(block = '', 'asked', kind = 'call', 'blocked', 'withheld') AS action,
	replaceRegexpOne(reason, ' [(](rule|id) .*', '') AS title, extract(reason, '[(]rule ([^,]*),') AS rule,
	count() AS step_count, uniqExact(session) AS session_count, uniqExact(if(user = '', host, user)) AS people,
	uniqExactIf(session, session IN (SELECT session FROM judged WHERE state = 'true_positive')) AS true_positives,
	uniqExactIf(session, session IN (SELECT session FROM judged WHERE state = 'false_positive')) AS false_positives,
	argMax(extract(reason, '[0-9a-f]{32}'), received) AS latest
FROM findings %s AND reason != '' GROUP BY action, title, rule ORDER BY step_count DESC, rule, action`

	// A group's history is that of the tokens that are in it now, and of their people and machines before they enrolled.
	inGroup = `(user, host) IN (SELECT JSONExtractString(value, 'user'), JSONExtractString(value, 'host') ` + groupTokens + ` AND JSONExtractString(value, 'user') != '')
	OR token IN (SELECT JSONExtractString(value, 'name') ` + groupTokens + `)`
	groupTokens = `FROM control WHERE name = 'tokens' AND JSONExtractString(value, 'tenant') = ? AND JSONExtractString(value, 'group') = ?
		AND NOT JSONHas(value, 'revoked')`
)

// Preview looks at the last span, which is a week when empty. It goes by the rules that were in force then.
func (d *Desk) Preview(ctx context.Context, who auth.Token, scope policy.Scope, since string) (*Preview, error) {
	scope, err := ownScope(who, scope)
	if err != nil {
		return nil, err
	}
	span, err := incident.ParseSpan(cmp.Or(since, "7d"))
	if err != nil {
		return nil, err
	}
	p := &Preview{Scope: scope, Since: time.Now().Add(-span).UTC().Truncate(time.Second), Tokens: countIn(scope, d.tokens.List()), Causes: []Cause{}}
	var where condition
	where.and("tenant = ? AND received >= toDateTime(?) AND NOT startsWith(kind, 'cw.')", scope.Tenant, max(0, p.Since.Unix()))
	if scope.User != "" {
		where.and("user = ?", scope.User)
	} else if scope.Group != "" {
		where.and(inGroup, scope.Tenant, scope.Group, scope.Tenant, scope.Group)
	}
	return ask(ctx, d, func(ctx context.Context) (*Preview, error) {
		if err := d.db.QueryRow(ctx, fmt.Sprintf(effectQuery, where), where.args...).ScanStruct(&p.Effect); err != nil {
			return nil, err
		}
		return p, d.db.Select(ctx, &p.Causes, fmt.Sprintf(causesQuery, where), append([]any{scope.Tenant, scope.Tenant}, where.args...)...)
	})
}
