package main

func tools() board {
	ours := and(ofTenant, chosen("server", "server"))
	// Definitions are kept by the day, so one that was served on both sides of a short range counts too.
	served := `definitions(tenant = ` + value("tenant") + `, since = $__fromTime_ms, until = $__toTime_ms) WHERE ` + ours
	shield := and(ours, inRange, `startsWith(rule, 'shield-')`)
	return board{
		name: "tools", title: "Servers and tools", about: "What the fleet uses, and which of it has changed.", since: "7d",
		variables: []variable{tenantVariable(), serverVariable()},
		panels: []panel{{
			title: "Inventory", about: "Up to 2,000 tools that were listed, called or alerted on. An agent's built-in tools have no server, and a server's instructions no tool.", look: rows(),
			columns: []column{toServer()},
			sql: `SELECT server AS Server, tool AS Tool, sum(c) AS Calls, sum(a) AS Agents, sum(d) AS Definitions, max(x) AS Change, sum(w) AS Alerts FROM (
					SELECT server, tool, sum(events) AS c, uniqExact(cityHash64(agent)) AS a, 0 AS d, '' AS x, 0 AS w FROM ` + activity(and(ours, `kind = 'call'`)) + ` GROUP BY server, tool
					UNION ALL
					SELECT server, tool, 0, 0, max(versions), max(change), 0 FROM ` + served + ` GROUP BY server, tool
					UNION ALL
					SELECT server, tool, 0, 0, 0, '', count() FROM alerts WHERE ` + and(ours, inRange, serious, `(server != '' OR tool != '')`) + ` GROUP BY server, tool
				) GROUP BY Server, Tool ORDER BY Alerts DESC, Calls DESC, Server, Tool LIMIT 2000`,
		}, {
			title: "Changed and added definitions", look: rows(), columns: []column{toServer(), wide("Definition")},
			about: "Up to 500 definitions. A rollout replaces one with the next; beware of one that only a few sessions got. Sessions is an estimate over whole days.",
			sql: `SELECT server AS Server, server_id AS "Server id", tool AS Tool, change AS Change, first_seen AS "First seen", last_seen AS "Last seen",
					sessions AS Sessions, ` + shown("definition") + ` AS Definition
				FROM ` + served + ` AND change != '' ORDER BY Server, "Server id", Tool, "First seen" LIMIT 500`,
		}, {
			title: "Definition alerts", about: "The latest 200 alerts on a changed or poisoned definition.", look: rows(),
			columns: []column{severity(), toServer(), toRule(), toSession(), wide("Change")},
			sql: `SELECT received AS Time, severity AS Severity, server AS Server, tool AS Tool, rule AS Rule, ` + evidence("reason") + ` AS Reason,
					` + evidence("diff") + ` AS Change, session AS Session
				FROM alerts WHERE ` + and(ours, inRange, `has("references", 'MCP03:2025')`) + ` ORDER BY Time DESC, id LIMIT 200`,
		}, {
			title: "Shield flags", about: "Answers that left a tool's baseline, of every severity.", look: barsBySeries(),
			sql: `SELECT ` + bucket + `, rule AS Series, count() AS Flags FROM alerts WHERE ` + shield + ` GROUP BY Time, Series ORDER BY Time`,
		}, {
			title: "Drifting tools", about: "The 200 tools with the most Shield warnings, and the latest flag on each.", look: rows(),
			columns: []column{toServer(), toSession(), wide("Reason")},
			sql: `SELECT server AS Server, tool AS Tool, countIf(severity != 'info') AS Warnings, count() AS Flags, uniqExact(session) AS Sessions,
					max(received) AS Latest, argMax(session, (received, id)) AS Session,
					` + shown(`JSONExtractString(argMax(evidence, (received, id)), 'reason')`) + ` AS Reason
				FROM alerts WHERE ` + shield + ` GROUP BY Server, Tool ORDER BY Warnings DESC, Flags DESC, Server, Tool LIMIT 200`,
		}},
	}
}
