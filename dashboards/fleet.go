package main

func fleet(toConsole column) board {
	ours := and(ofTenant, chosen("agent", "agent"))
	return board{
		name: "fleet", title: "Fleet overview", about: "What the agents did, and what waits for a person.", since: "24h",
		variables: []variable{tenantVariable(), agentVariable()},
		panels: []panel{{
			title: "Critical, undecided", about: "Open or acknowledged incidents, of any age.", look: alarm("short", 1, "red"), width: 4,
			sql: `SELECT count() AS Incidents FROM incidents WHERE ` + and(ours, undecided, `severity = 'critical'`),
		}, {
			title: "Warnings, undecided", about: "Open or acknowledged incidents, of any age.", look: alarm("short", 1, "orange"), width: 4,
			sql: `SELECT count() AS Incidents FROM incidents WHERE ` + and(ours, undecided, `severity = 'warning'`),
		}, {
			title: "Block verdicts", about: "Events that an enforcing emitter is told to stop. Other emitters let them pass.", look: number("short"), width: 4,
			sql: `SELECT sum(blocked) AS Events FROM ` + activity(ours),
		}, {
			title: "Sessions", about: "Sessions with an event in the range.", look: number("short"), width: 4,
			sql: `SELECT uniqExact(cityHash64(session)) AS Sessions FROM ` + sessions(ours),
		}, {
			title: "Tool calls", about: "A call that two emitters report counts once.", look: number("short"), width: 4,
			sql: `SELECT sum(events) AS Calls FROM ` + activity(and(ours, `kind = 'call'`)),
		}, {
			title: "Events", about: "Events that the detectors have judged.", look: number("short"), width: 4,
			sql: `SELECT sum(events) AS Events FROM ` + activity(ours),
		}, {
			title: "Waiting for a decision", about: "The 100 gravest and newest undecided incidents, of any age.", look: rows(),
			columns: incidentColumns(toConsole),
			sql:     listIncidents(and(ours, undecided, `severity != 'info'`), 100),
		}, {
			title: "Alerts", about: "Suppressed alerts count. Those of shadow rules do not.", look: bars("short"), width: 12, columns: severitySeries(),
			sql: `SELECT ` + bucket + `, countIf(severity = 'critical') AS Critical, countIf(severity = 'warning') AS Warning
				FROM alerts WHERE ` + and(ours, inRange, serious) + ` GROUP BY Time ORDER BY Time`,
		}, {
			title: "Calls by category", about: "What the calls do.", look: barsBySeries(), width: 12,
			sql: `SELECT ` + bucket + `, category AS Series, sum(events) AS Calls
				FROM ` + activity(and(ours, `kind = 'call'`)) + ` GROUP BY Time, Series ORDER BY Time`,
		}, {
			title: "Agents", about: "The 200 busiest.", look: rows(), width: 12, columns: []column{opens("Agent", "incidents", "agent")},
			sql: `SELECT agent AS Agent, uniqExact(cityHash64(session)) AS Sessions, uniqExact(cityHash64(host)) AS Hosts, sum(calls) AS Calls
				FROM ` + sessions(ours) + ` GROUP BY Agent ORDER BY Calls DESC, Agent LIMIT 200`,
		}, {
			title: "Calls by kill-chain stage", about: "The stage when the call was made. A stage alone is not an alert.", look: rows(), width: 12,
			columns: []column{coloredText(stage())},
			sql:     `SELECT stage AS Stage, sum(events) AS Calls FROM ` + activity(and(ours, `kind = 'call'`)) + ` GROUP BY Stage ORDER BY Stage`,
		}},
	}
}
