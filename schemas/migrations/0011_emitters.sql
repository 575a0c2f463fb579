-- Who has sent events in the last 30 days. The summaries know only the hour, so the latest two are read from the findings.
-- Repeats change no maximum, so both are read without FINAL. An emitter chooses the names, and so their length.
CREATE VIEW IF NOT EXISTS event_hosts AS
SELECT toString(tenant) AS tenant, toValidUTF8(left(toString(a_host), 255)) AS host, toValidUTF8(left(toString(a_user), 255)) AS user,
    arraySort(groupUniqArrayIf(16)(toValidUTF8(left(toString(an_agent), 64)), an_agent != '')) AS agents, max(at) AS last_event
FROM (
    SELECT tenant, host AS a_host, user AS a_user, agent AS an_agent, toDateTime64(max(received), 9, 'UTC') AS at
    FROM hourly_session_log WHERE received > now() - INTERVAL 30 DAY GROUP BY tenant, host, user, agent
    UNION ALL
    SELECT tenant, max(host), max(user), max(agent), max(received)
    FROM finding_log WHERE received >= toStartOfHour(now()) - INTERVAL 1 HOUR GROUP BY tenant, session
)
GROUP BY tenant, host, user;

-- Every machine, as GET /v1/emitters lists it. `rank` orders the states, the gravest first. A time that is not known is NULL.
CREATE VIEW IF NOT EXISTS emitters AS
SELECT tenant, host, user, if(m.state = '', 'events_only', m.state) AS state, if(m.state = '', 10, m.rank) AS rank, m.trouble AS trouble,
    m.problems AS problems, m.verified AS verified, m.token AS token, m.group AS `group`,
    parseDateTime64BestEffortOrNull(m.last_check_in, 9, 'UTC') AS last_check_in, last_event,
    if(last_event IS NULL OR last_check_in > last_event, last_check_in, last_event) AS last_seen,
    m.release AS release, m.managed AS managed, m.mode AS mode, m.policy_mode AS policy_mode,
    if(m.last_check_in = '', arrayMap(name -> (name, 'unknown'), senders), m.agents)::Array(Tuple(name String, hooks String)) AS agents,
    m.spool_bytes AS spool_bytes, m.dropped AS dropped, m.refused AS refused
FROM (
    SELECT tenant, host, user, max(at) AS last_event, max(names) AS senders,
        JSONExtract(max(document), 'Tuple(state String, rank UInt8, trouble Bool, problems Array(String), verified Bool, token String,
            `group` String, last_check_in String, release String, managed Bool, mode String, policy_mode String,
            agents Array(Tuple(name String, hooks String)), spool_bytes Int64, dropped Int64, refused Int64, forgotten String)') AS m
    FROM (
        SELECT JSONExtractString(value, 'tenant') AS tenant, JSONExtractString(value, 'host') AS host, JSONExtractString(value, 'user') AS user,
            value AS document, CAST(NULL, 'Nullable(DateTime64(9, \'UTC\'))') AS at, emptyArrayString() AS names
        FROM control WHERE name = 'emitters'
        UNION ALL
        SELECT tenant, host, user, '', toNullable(last_event), agents FROM event_hosts
    )
    GROUP BY tenant, host, user
)
WHERE m.forgotten = '' OR last_event > parseDateTime64BestEffortOrZero(m.forgotten, 9, 'UTC');
