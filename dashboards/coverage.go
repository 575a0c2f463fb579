package main

func coverage() board {
	const ours = ` FROM emitters WHERE ` + ofTenant
	return board{
		name: "coverage", title: "Coverage", about: "The machines, and whether their agents are watched.",
		variables: []variable{tenantVariable()},
		panels: []panel{{
			title: "Machines", about: "Each host and user that checked in, enrolled, or sent an event in 30 days.", look: number("short"), width: 6,
			sql: `SELECT count() AS Machines` + ours,
		}, {
			title: "In trouble", about: "Machines in any state but ok, away and events_only.", look: alarm("short", 1, "red"), width: 6,
			sql: `SELECT countIf(trouble) AS Machines` + ours,
		}, {
			title: "By state", about: "A machine counts under the gravest state that holds for it.", look: numberByRow(), width: 12,
			sql: `SELECT state AS State, count() AS Machines` + ours + ` GROUP BY State ORDER BY min(rank)`,
		}, {
			title: "Every machine", about: "Up to 10,000, those in trouble first. Policy is the mode that the policy wants, where it differs.", look: longRows(),
			columns: []column{machineState(), wide("Problems"), wide("Agents"), inUnit("Spool", "bytes")},
			sql: `SELECT ` + shown("host") + ` AS Host, ` + shown("user") + ` AS User, if(verified, 'verified', 'claimed') AS Identity, "group" AS "Group",
					state AS State, ` + shown(`arrayStringConcat(problems, ' ')`) + ` AS Problems, last_seen AS "Last seen",
					` + shown("release") + ` AS Version, ` + shown("mode") + ` AS Mode, policy_mode AS Policy,
					` + shown(`arrayStringConcat(arrayMap(a -> concat(a.name, ': ', a.hooks), agents), ', ')`) + ` AS Agents,
					spool_bytes AS Spool, toUInt64(dropped) + toUInt64(refused) AS Lost
				` + ours + ` ORDER BY rank, host, user LIMIT 10000`,
		}},
	}
}
