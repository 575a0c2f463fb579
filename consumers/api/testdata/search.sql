-- One day of a synthetic fleet: sessions of 50 events, 23 of them calls, from 20 kinds of agent and 1,000 people.
-- Each call takes its targets from the table `pool`. The chance of the nth falls as 1/n, so a few are everywhere and most are rare.
-- The first statement is a subquery that the others share. Text is made from LowCardinality numbers where it can be, which is cheaper.
(
    SELECT i, tenant, session, agent, host, user, s * 50 + i AS n, intHash64(s * 50 + intDiv(i, 2)) AS h, toLowCardinality(i) AS place,
        toString(100 + place) AS event_id, i BETWEEN 2 AND 47 AS is_step, is_step AND i % 2 = 0 AS is_call,
        fromUnixTimestamp64Milli(toInt64(BEGIN + (s % PER_DAY) * SESSION_GAP + i * 6000), 'UTC') AS received,
        arrayElement(['tools', 'prompt', 'call', 'result', 'reply', 'end'], toLowCardinality(toUInt8(multiIf(i < 2, i + 1, i > 47, i - 43, 3 + i % 2)))) AS kind,
        toLowCardinality(toUInt8(is_step * (1 + h % 40))) AS server_number, toLowCardinality(toUInt8(is_step * (1 + intDiv(h, 40) % 200))) AS tool_number,
        repeat(concat('server-', toString(server_number)), server_number > 0) AS server, repeat(concat('tool-', toString(tool_number)), tool_number > 0) AS tool,
        toUInt32(exp(log(POOL) * bitShiftRight(h, 32) / 0x100000000)) AS pick, is_call AND h % 47 = 0 AS alerted
    FROM (
        -- Ids come in order within a day, which saves a sort. Each day's span the whole range, as random ones do.
        SELECT number AS s, intHash64(s) AS sh, toLowCardinality(materialize('default')) AS tenant,
            concat(toString(10000000 + s % PER_DAY), '-', hex(sh)) AS session, toLowCardinality(concat('agent-', toString(sh % 20))) AS agent,
            toLowCardinality(concat('host-', toString(sh % 1000), '.corp.example')) AS host, toLowCardinality(concat('user-', toString(sh % 1000))) AS user
        FROM numbers(FIRST, PER_DAY)
    ) ARRAY JOIN range(toUInt8(50)) AS i
);

INSERT INTO target_log (tenant, session, event_id, kind, time, received, agent, host, user, server, tool, effect, destinations, paths, secrets, keys)
SELECT tenant, session, event_id, kind, received, received, agent, host, user, server, tool, effect, destinations, paths, secrets, keys
FROM (SELECT * FROM SOURCE WHERE is_call) AS calls ANY LEFT JOIN pool USING pick;

INSERT INTO finding_log (tenant, session, event_id, kind, time, received, stored, agent, host, user, server, tool, log_offset, indexed)
SELECT tenant, session, event_id, kind, received, received, received, agent, host, user, server, tool, n, true FROM SOURCE;

INSERT INTO alert_log (tenant, severity, session, id, v, time, received, agent, host, user, event_id, server, tool, rule, title, evidence, log_offset)
SELECT tenant, multiIf(h % 50 = 0, 'critical', h % 10 = 0, 'warning', 'info'), session, lower(hex(MD5(toString(n)))), 1, received, received,
    agent, host, user, event_id, server, tool, 'R3', 'A synthetic alert', concat('{"reason":"A page named it.","value":"', hex(h), '.example"}'), n
FROM SOURCE WHERE alerted;

-- The events come last, since a day that has them counts as done.
INSERT INTO event_log (tenant, session, id, v, kind, time, received, agent, host, user, server, tool, text, args, result, log_offset, listed)
SELECT tenant, session, event_id, 1, kind, received, received, agent, host, user, server, tool, repeat('Why does the build fail?', place = 1),
    if(is_call, joinGet(pool, 'args', pick), ''), repeat('"ok: 12 tests passed, and none failed"', place % 2 = 1 AND place > 2), n, true
FROM SOURCE;
