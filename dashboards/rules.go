package main

func rules() board {
	ours := and(ofTenant, chosen("rule", "rule"))
	return board{
		name: "rules", title: "Rule quality", about: "How much each rule raises, and how often people found it wrong.", since: "7d",
		variables: []variable{tenantVariable(), ruleVariable()},
		panels: []panel{{
			title: "Warnings and criticals", about: "Suppressed alerts count. Those of shadow rules do not.", look: barsBySeries(),
			sql: `SELECT ` + bucket + `, rule AS Series, count() AS Alerts FROM alerts WHERE ` + and(ours, inRange, serious) + ` GROUP BY Time, Series ORDER BY Time`,
		}, {
			title: "Volume", about: "Up to 1,000 rules. Shadow counts the alerts of a rule on trial, of any severity.", look: rows(), width: 12, columns: []column{toRule()},
			sql: `SELECT rule AS Rule, countIf(severity = 'critical' AND NOT shadow) AS Critical, countIf(severity = 'warning' AND NOT shadow) AS Warning,
					countIf(severity = 'info' AND NOT shadow) AS Info, countIf(shadow) AS Shadow, uniqExact(cityHash64(session)) AS Sessions
				FROM alerts WHERE ` + and(ours, inRange) + ` GROUP BY Rule ORDER BY Critical DESC, Warning DESC, Rule LIMIT 1000`,
		}, {
			title: "False-positive share", about: "Up to 1,000 rules. The share is of the incidents with a verdict. An incident counts for each of its rules.", look: rows(), width: 12,
			columns: []column{opens("Rule", "incidents", "rule"), inUnit("Share", "percentunit")},
			sql: `SELECT Rule, count() AS Incidents, countIf(state = 'true_positive') AS Confirmed, countIf(state = 'false_positive') AS Dismissed,
					Dismissed / nullIf(Confirmed + Dismissed, 0) AS Share
				FROM incidents ARRAY JOIN rules AS Rule WHERE ` + and(ofTenant, active, chosen("Rule", "rule")) + `
				GROUP BY Rule ORDER BY Share DESC NULLS LAST, Incidents DESC, Rule LIMIT 1000`,
		}, {
			title: "Noisiest tools", about: "Where warnings and criticals are raised: the 200 first candidates for a suppression.", look: rows(),
			columns: []column{toRule(), toServer(), toSession()},
			sql: `SELECT rule AS Rule, server AS Server, tool AS Tool, count() AS Alerts, argMax(session, (received, id)) AS Session
				FROM alerts WHERE ` + and(ours, inRange, serious) + ` GROUP BY Rule, Server, Tool ORDER BY Alerts DESC, Rule, Server, Tool LIMIT 200`,
		}, {
			title: "Suppressions", about: "Up to 500 that were in force during the range, and the alerts that each held in it. An empty field matches anything.", look: rows(),
			sql: `SELECT rule AS Rule, agent AS Agent, server AS Server, tool AS Tool, ` + shown("value") + ` AS Value,
					` + shown("destinations") + ` AS Destinations, Held, ` + shown("reason") + ` AS Reason, author AS Author, expires AS Expires
				FROM suppressions LEFT JOIN (
					SELECT suppression AS id, count() AS Held FROM incident_alerts WHERE ` + and(ours, inRange, `suppression != ''`) + ` GROUP BY id
				) AS held USING id
				WHERE ` + and(ofTenant, `(rule = '' OR `+chosen("rule", "rule")+`)`, `created <= $__toTime_ms`, `expires >= $__fromTime_ms`) + `
				ORDER BY Held DESC, id LIMIT 500`,
		}},
	}
}
