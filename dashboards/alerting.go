package main

import (
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/alerting"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"

	"github.com/chainwatch/chainwatch/schemas"
)

const day = 24 * time.Hour

// alertRule fires for each row whose Value is above a limit. The other columns become labels,
// which reach messages unescaped, so they are never an emitter's text.
type alertRule struct {
	name, title, advice, sql string
	severity                 schemas.Severity
	window                   time.Duration
	above                    float64
	// watchdog marks the one rule that also fires when ClickHouse fails, so that an outage is one message.
	watchdog bool
}

// alertRules cover what the notifier cannot see: an incident that nobody took, and a pipeline that is unwell.
func alertRules() []alertRule {
	return []alertRule{{
		name: "unattended", title: "A critical incident is unattended", severity: schemas.Critical, window: 30 * day,
		advice: "It has been open for 30 minutes. Acknowledge or decide it in the console.",
		sql: `SELECT tenant, count() AS Value FROM incidents
			WHERE ` + and(inRange, `state = 'open'`, `severity = 'critical'`, `received < $__toTime - INTERVAL 30 MINUTE`) + ` GROUP BY tenant`,
	}, {
		name: "unjudged", title: "Events arrive and none is judged", severity: schemas.Critical, window: 10 * time.Minute, watchdog: true,
		advice: "The workers have stopped, or ClickHouse does not answer. Run chainwatch status.",
		sql: `SELECT if((SELECT count() FROM finding_log WHERE stored >= $__fromTime AND stored <= $__toTime) = 0, uniqExact(tenant, session, id), 0) AS Value
			FROM event_log WHERE ` + and(inRange, `received < $__toTime - INTERVAL 2 MINUTE`),
	}, {
		name: "slow", title: "The pipeline is behind", severity: schemas.Warning, window: 10 * time.Minute, above: 60,
		advice: "One event in 20 takes over a minute to be judged and stored. Run chainwatch status.",
		sql: `SELECT quantileExactOrDefault(0.95)(` + delay + `) AS Value FROM findings
			WHERE stored >= $__fromTime AND stored <= $__toTime AND received > $__toTime - INTERVAL 1 DAY`,
	}, {
		name: "silent", title: "A tenant has gone silent", severity: schemas.Warning, window: day, above: 3600,
		advice: "Its agents sent events in the last day, and none has been stored for an hour. Check the collector, the store and the emitters.",
		sql:    `SELECT tenant, dateDiff('second', max(received), $__toTime) AS Value FROM finding_log WHERE ` + inRange + ` GROUP BY tenant`,
	}, {
		name: "emitters", title: "Emitters drop events or pass calls unchecked", severity: schemas.Warning, window: 15 * time.Minute,
		advice: "They cannot reach the collector, or its verdicts come too late. Run chainwatch-emit doctor on their hosts.",
		sql:    `SELECT tenant, count() AS Value FROM findings WHERE ` + and(inRange, trouble) + ` GROUP BY tenant`,
	}, {
		name: "unread", title: "Tool activity in OpenTelemetry is not understood", severity: schemas.Warning, window: time.Hour,
		advice: "Nobody judges those calls. The stored events of the kind unread name the agent and the shape of its records.",
		sql:    `SELECT tenant, count() AS Value FROM findings WHERE ` + and(inRange, `kind = 'unread'`) + ` GROUP BY tenant`,
	}, {
		name: "noisy", title: "A rule is mostly wrong", severity: schemas.Warning, window: 7 * day, above: 0.5,
		advice: "Over half of its verdicts this week, of five or more, were false positives. Tune or suppress it.",
		sql: `SELECT tenant, arrayJoin(rules) AS detection_rule, avg(state = 'false_positive') AS Value FROM incidents
			WHERE state IN ('true_positive', 'false_positive') AND $__timeFilter_ms(triaged_at) GROUP BY tenant, detection_rule HAVING count() >= 5`,
	}}
}

func (r alertRule) build() (alerting.Rule, error) {
	expression := func(refID string, model variants.UnknownDataquery) *alerting.QueryBuilder {
		model["refId"] = refID
		return alerting.NewQueryBuilder(refID).DatasourceUid("__expr__").Model(variants.NewUnknownDataqueryBuilderFromObject(model))
	}
	onError := alerting.RuleExecErrStateOK
	if r.watchdog {
		onError = alerting.RuleExecErrStateAlerting
	}
	return alerting.NewRuleBuilder(r.title).Uid(uid(r.name)).OrgID(1).RuleGroup(product).
		Condition("C").For("2m").NoDataState(alerting.RuleNoDataStateOK).ExecErrState(onError).
		Labels(map[string]string{"severity": string(r.severity)}).Annotations(map[string]string{"description": r.advice}).
		WithQuery(alerting.NewQueryBuilder("A").DatasourceUid(product).RelativeTimeRange(alerting.Duration(r.window.Seconds()), 0).Model(query(r.sql, false))).
		WithQuery(expression("B", variants.UnknownDataquery{"type": "reduce", "expression": "A", "reducer": "last"})).
		WithQuery(expression("C", variants.UnknownDataquery{"type": "threshold", "expression": "B",
			"conditions": []any{map[string]any{"evaluator": map[string]any{"type": "gt", "params": []float64{r.above}}}}})).
		Build()
}

// alertingFile wraps the rules by hand, because the SDK's group has the shape of the HTTP API and not of a provisioning file.
func alertingFile(rules []alertRule) (any, error) {
	built := make([]alerting.Rule, len(rules))
	for i, rule := range rules {
		var err error
		if built[i], err = rule.build(); err != nil {
			return nil, err
		}
	}
	group := map[string]any{"orgId": 1, "name": product, "folder": product, "interval": "1m", "rules": built}
	return map[string]any{"apiVersion": 1, "groups": []any{group}}, nil
}
