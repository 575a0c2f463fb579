package main

import "strconv"

func incidents(toConsole column) board {
	ours := and(ofTenant, chosen("agent", "agent"), `(`+value("rule")+` = '`+all+`' OR has(rules, `+value("rule")+`))`)
	return board{
		name: "incidents", title: "Incidents", about: "Incidents with an alert in the range, and what was decided.", since: "7d",
		variables: []variable{tenantVariable(), agentVariable(), ruleVariable()},
		panels: []panel{{
			title: "By state", about: "Warnings and criticals.", look: number("short"), width: 16,
			sql: `SELECT countIf(state = 'open') AS Open, countIf(state = 'acknowledged') AS Acknowledged,
					countIf(state = 'true_positive') AS "True positive", countIf(state = 'false_positive') AS "False positive",
					countIf(state = 'suppressed') AS Suppressed
				FROM incidents WHERE ` + and(ours, active, `severity != 'info'`),
		}, {
			title: "Review queue", about: "Undecided incidents that the detectors could not settle, of any age.", look: number("short"), width: 4,
			sql: `SELECT count() AS Incidents FROM incidents WHERE ` + and(ours, undecided, `review`),
		}, {
			title: "Time to a verdict", about: "The median, from the first alert to the latest verdict.", look: number("s"), width: 4,
			sql: `SELECT medianExactOrNull(dateDiff('second', received, triaged_at)) AS Seconds
				FROM incidents WHERE ` + and(ours, active, `state IN ('true_positive', 'false_positive')`),
		}, {
			title: "Opened", about: "By the severity that each has now.", look: bars("short"), columns: severitySeries(),
			sql: `SELECT ` + bucket + `, countIf(severity = 'critical') AS Critical, countIf(severity = 'warning') AS Warning
				FROM incidents WHERE ` + and(ours, inRange) + ` GROUP BY Time ORDER BY Time`,
		}, {
			title: "Incidents", about: "The 500 gravest and newest.", look: rows(), columns: incidentColumns(toConsole),
			sql: listIncidents(and(ours, active), 500),
		}, {
			title: "Decisions", about: "The latest 200 made in the range.", look: rows(), width: 16, columns: []column{toConsole},
			sql: `SELECT received AS Time, incident AS Incident, state AS State, author AS Author, ` + shown("note") + ` AS Note
				FROM triage WHERE ` + and(ofTenant, inRange) + ` AND incident IN (SELECT id FROM incidents WHERE ` + ours + `)
				ORDER BY Time DESC LIMIT 200`,
		}, {
			title: "References", about: "Incidents for each OWASP and MITRE ATLAS entry, up to 200.", look: rows(), width: 8,
			sql: `SELECT arrayJoin("references") AS Reference, count() AS Incidents
				FROM incidents WHERE ` + and(ours, active) + ` GROUP BY Reference ORDER BY Incidents DESC, Reference LIMIT 200`,
		}},
	}
}

func listIncidents(where string, limit int) string {
	return `SELECT received AS Opened, severity AS Severity, state AS State, ` + shown("summary") + ` AS Summary, session AS Session,
			agent AS Agent, rule AS Rule, alert_count AS Alerts, id AS Incident
		FROM incidents WHERE ` + where + ` ORDER BY ` + gravestFirst + `, received DESC, id LIMIT ` + strconv.Itoa(limit)
}

func incidentColumns(toConsole column) []column {
	return []column{severity(), wide("Summary"), toSession(), toRule(), toConsole}
}
