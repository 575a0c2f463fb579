package main

const (
	// delay is the time from the collector, through the detectors, to ClickHouse.
	delay = `toFloat64(stored) - toFloat64(received)`
	// trouble holds for the events by which emitters report their own failures.
	trouble = `kind IN ('dropped', 'unchecked')`
)

func pipeline() board {
	const (
		everyTenant = `true`
		parts       = `system.parts WHERE active AND database = currentDatabase()`
	)
	return board{
		name: "pipeline", title: "Pipeline health", about: "Whether events arrive, are judged and are stored, over all tenants.", since: "3h",
		panels: []panel{{
			title: "Since the last event", about: "The age of the newest judged event, if there was one in the last day.", look: alarm("s", 1800, "orange"), width: 6,
			sql: `SELECT dateDiff('second', maxOrNull(received), now()) AS Seconds FROM finding_log WHERE received > now() - INTERVAL 1 DAY`,
		}, {
			title: "Delay, 95th percentile", about: "From the collector to ClickHouse, for the events of the last 15 minutes.", look: alarm("s", 60, "red"), width: 6,
			sql: `SELECT quantileExactOrNull(0.95)(` + delay + `) AS Seconds FROM findings WHERE received > now() - INTERVAL 15 MINUTE`,
		}, {
			title: "Age of the summaries", about: "Long ranges and the drop-down lists read hourly summaries. They also age while no events arrive.", look: number("s"), width: 6,
			sql: `SELECT dateDiff('second', maxOrNull(started), now()) AS Seconds FROM summary_runs`,
		}, {
			title: "Disk for each event", about: "All tables, over the rows of the event log.", look: number("bytes"), width: 6,
			sql: `SELECT sum(bytes_on_disk) / nullIf(sumIf(rows, table = 'event_log'), 0) AS Bytes FROM ` + parts,
		}, {
			title: "Events by kind", about: "By the time at which they were received.", look: barsBySeries(), width: 12,
			sql: `SELECT ` + bucket + `, if(kind IN ('prompt', 'call', 'result', 'tools', 'reply', 'end'), kind, 'other') AS Series, sum(events) AS Events
				FROM ` + activity(everyTenant) + ` GROUP BY Time, Series ORDER BY Time`,
		}, {
			title: "Longest delay", about: "From the collector to ClickHouse.", look: bars("s"), width: 12,
			sql: `SELECT ` + bucket + `, max(delay_seconds) AS Delay FROM ` + sessions(everyTenant) + ` GROUP BY Time ORDER BY Time`,
		}, {
			title: "Emitter trouble", about: "Reports from emitters. Dropped: a spool overflowed. Unchecked: a call passed because no verdict came in time.", look: bars("short"),
			sql: `SELECT ` + bucket + `, sumIf(events, kind = 'dropped') AS Dropped, sumIf(events, kind = 'unchecked') AS Unchecked
				FROM ` + activity(trouble) + ` GROUP BY Time ORDER BY Time`,
		}, {
			title: "Hosts, longest silent first", about: "Up to 500. On a long range, Last seen may be the start of the hour.", look: rows(), width: 12,
			sql: `SELECT tenant AS Tenant, host AS Host, max(received) AS "Last seen", sum(events) AS Events
				FROM ` + sessions(everyTenant) + ` GROUP BY Tenant, Host ORDER BY "Last seen", Tenant, Host LIMIT 500`,
		}, {
			title: "Storage", about: "Rows include repeats that are not yet merged away. Hundreds of parts mean that merges are behind.", look: rows(), width: 12,
			columns: []column{inUnit("Disk", "bytes")},
			sql:     `SELECT table AS Table, sum(rows) AS Rows, sum(bytes_on_disk) AS Disk, count() AS Parts FROM ` + parts + ` GROUP BY Table ORDER BY Disk DESC`,
		}},
	}
}
