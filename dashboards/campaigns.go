package main

func campaigns(toConsole column) board {
	grouped := and(ofTenant, `"group" != ''`, active)
	ours := and(grouped, chosen("id", "campaign"))
	// An incident lists only its first sessions. Its alerts name the later ones.
	victims := `(
		SELECT id AS incident, arrayJoin(sessions) AS session FROM incidents WHERE ` + ours + `
		UNION DISTINCT
		SELECT incident, session FROM incident_alert_log
		WHERE ` + ofTenant + ` AND session != '' AND incident IN (SELECT id FROM incidents WHERE ` + ours + `)
	)`
	return board{
		name: "campaigns", title: "Campaigns", about: "Incidents of the fleet detectors, which span sessions.", since: "7d",
		variables: []variable{tenantVariable(), choiceOrAll("campaign", "Campaign",
			`SELECT id FROM incidents WHERE `+grouped+` ORDER BY updated DESC LIMIT 1000`)},
		panels: []panel{{
			title: "Undecided", about: "Open or acknowledged campaigns with an alert in the range.", look: alarm("short", 1, "red"), width: 12,
			sql: `SELECT count() AS Campaigns FROM incidents WHERE ` + and(ours, undecided),
		}, {
			title: "Sessions reached", about: "A session in two campaigns counts once.", look: number("short"), width: 12,
			sql: `SELECT uniqExact(session) AS Sessions FROM ` + victims,
		}, {
			title: "Campaigns", about: "The 200 gravest and newest. Server and Tool are where the leading alert's content came in, and Sources lists the first 20 such places.", look: rows(),
			columns: []column{severity(), opens("Campaign", "campaigns", "campaign"), toRule(), toServer(), wide("Text"), toConsole},
			sql: `WITH JSONExtractRaw(document, 'alerts', 1, 'evidence') AS evidence,
					arrayFirst(link -> JSONExtractString(link, 'role') = 'source', JSONExtractArrayRaw(evidence, 'chain')) AS source
				SELECT id AS Campaign, severity AS Severity, state AS State, rule AS Rule, ` + shown("title") + ` AS Title, session_count AS Victims,
					if(source = '', server, JSONExtractString(source, 'server')) AS Server,
					if(source = '', tool, JSONExtractString(source, 'tool')) AS Tool,
					` + shown(`arrayStringConcat(JSONExtract(document, 'sources', 'Array(String)'), ', ')`) + ` AS Sources,
					` + shown("value") + ` AS Value, ` + evidence("text") + ` AS Text, received AS Opened, updated AS Updated, id AS Incident
				FROM incidents WHERE ` + ours + ` ORDER BY ` + gravestFirst + `, updated DESC, id LIMIT 200`,
		}, {
			title: "Spread", about: "Sessions, at their first alert in a campaign.", look: bars("short"),
			sql: `SELECT ` + bucket + `, count() AS Sessions FROM (
					SELECT min(received) AS received FROM incident_alert_log
					WHERE ` + ofTenant + ` AND session != '' AND incident IN (SELECT id FROM incidents WHERE ` + ours + `) GROUP BY session
				) WHERE ` + inRange + ` GROUP BY Time ORDER BY Time`,
		}, {
			title: "Victims", about: "Up to 1,000 sessions. Choose one campaign to narrow the list.", look: rows(),
			columns: []column{opens("Campaign", "campaigns", "campaign"), toSession()},
			sql: `SELECT incident AS Campaign, session AS Session, Agent, Host, User FROM ` + victims + ` AS victim
				LEFT JOIN (
					SELECT session, max(agent) AS Agent, max(host) AS Host, max(user) AS User FROM hourly_session_log
					WHERE ` + ofTenant + ` AND session IN (SELECT session FROM ` + victims + `) GROUP BY session
				) AS who USING session
				ORDER BY Campaign, Session LIMIT 1000`,
		}},
	}
}
