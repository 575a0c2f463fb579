package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

func session(toConsole column) board {
	ours := and(ofTenant, `session = `+value("session"))
	// A call has a provisional step, and later ones that revise it.
	latestSteps := `(SELECT * FROM steps WHERE ` + ours + ` ORDER BY "index" DESC, log_offset DESC LIMIT 1 BY "index" LIMIT 1000)`
	return board{
		name: "session", title: "Session", about: "One session from start to end, whatever the time range.",
		variables: []variable{tenantVariable(), dashboard.NewTextBoxVariableBuilder("session").Label("Session").
			DefaultValue(dashboard.StringOrMap{String: new("")}).Current(option(""))},
		panels: []panel{{
			title: "Session", about: "Follow a link from another dashboard, or paste a session's id above.", look: words(),
			columns: []column{inUnit("Duration", "s")},
			sql: `SELECT max(agent) AS Agent, max(host) AS Host, max(user) AS User, min(time) AS Started,
					dateDiff('second', min(time), max(time)) AS Duration, count() AS Events, countIf(kind = 'call') AS Calls
				FROM findings WHERE ` + ours + ` HAVING Events > 0`,
		}, {
			title: "Kill-chain stage of each call", about: "The last 1,000 calls, each as judged at its result.", look: stageBars(),
			columns: []column{stage()},
			sql:     `SELECT toString("index") AS Call, stage AS Stage FROM ` + latestSteps + ` ORDER BY "index"`,
		}, {
			title: "Alerts", about: "The 500 gravest, with the value that travelled and the text that asked for it.", look: rows(),
			columns: []column{severity(), toRule(), wide("Reason"), wide("Text")},
			sql: `SELECT time AS Time, severity AS Severity, rule AS Rule, tool AS Tool, ` + evidence("reason") + ` AS Reason,
					` + evidence("value") + ` AS Value, ` + evidence("text") + ` AS Text, shadow AS Shadow
				FROM alerts WHERE ` + ours + ` ORDER BY ` + gravestFirst + `, time, id LIMIT 500`,
		}, {
			title: "Calls", about: "The last 1,000. Time is that of the result, where one came.", look: rows(),
			columns: []column{coloredText(stage()), toServer(), inUnit("Confidence", "percentunit"), wide("Summary")},
			sql: `SELECT "index" AS Call, time AS Time, stage AS Stage, confidence AS Confidence, category AS Category,
					server AS Server, tool AS Tool, ` + shown("summary") + ` AS Summary
				FROM ` + latestSteps + ` ORDER BY Call`,
		}, {
			title: "Timeline", about: "The last 2,000 events in the order in which the detectors saw them, with secrets redacted.", look: rows(),
			columns: []column{wide("Content")},
			sql: `SELECT Time, Kind, Server, Tool, Content FROM (
					SELECT log_offset, time AS Time, kind AS Kind, server AS Server, tool AS Tool, ` + shown("concat(text, args, result, tools)") + ` AS Content
					FROM events WHERE ` + ours + ` ORDER BY log_offset DESC LIMIT 2000
				) ORDER BY log_offset`,
		}, {
			title: "Incidents", about: "Up to 100: the session's own, and the campaigns that reached it.", look: rows(), columns: incidentColumns(toConsole),
			sql: listIncidents(ofTenant+` AND id IN (
				SELECT incident FROM incident_alert_log WHERE `+ours+`
				UNION ALL SELECT id FROM incident_log WHERE `+ofTenant+` AND has(sessions, `+value("session")+`))`, 100),
		}},
	}
}
