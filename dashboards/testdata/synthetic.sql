-- A synthetic fleet for the benchmark: sessions of 50 events over 30 days in one tenant, from 20 kinds of agent
-- on 1,000 hosts. Each kind uses 4 of 40 servers, and each server has 10 tools. Every statement runs once for each day.
-- The first statement is a subquery that the others share.
-- Text is made from LowCardinality numbers where it can be, so that each different string is built once.
(
    SELECT s, i, sh, tenant, session, agent, host, user, s * 50 + i AS n, intHash64(s * 50 + intDiv(i, 2)) AS ch, intHash64(bitNot(n)) AS h,
        toLowCardinality(i) AS place, toString(100 + place) AS event_id, i BETWEEN 2 AND 47 AS is_step,
        fromUnixTimestamp64Milli(toInt64(BEGIN + s * SESSION_GAP + i * 6000 + h % 1000), 'UTC') AS received,
        arrayElement(['tools', 'prompt', 'call', 'result', 'reply', 'end'], toLowCardinality(toUInt8(multiIf(i < 2, i + 1, i > 47, i - 43, 3 + i % 2)))) AS kind,
        toLowCardinality(toUInt8((is_step OR i = 0) * (1 + (sh % 20 * 2 + ch % 4) % 40))) AS server_number,
        toLowCardinality(toUInt8(is_step * (1 + intDiv(ch, 4) % 10))) AS tool_number,
        repeat(concat('server-', toString(server_number)), server_number > 0) AS server,
        repeat(concat('tool-', toString(tool_number)), tool_number > 0) AS tool,
        repeat(toString(intDiv(place, 2)), place > 1) AS call_id,
        is_step * if(ch % 97 = 0, 3 + intDiv(ch, 97) % 4, 1 + intDiv(ch, 97) % 2) AS stage,
        h % 100 = 0 AS alerted, multiIf(h % 5000 = 0, 'critical', h % 1000 = 0, 'warning', 'info') AS severity,
        concat(if(ch % 3 = 0, 'shield-', 'rule-'), toString(ch % 30)) AS rule, lower(hex(h)) AS id, h % 500000 = 0 AS is_campaign,
        concat('{"reason":"', repeat('The answer names a place that the user did not. ', 4), '","value":"', id, '.example","text":"', hex(SHA256(id)),
            '","chain":[{"role":"source","server":"', server, '","tool":"', tool, '"}]}') AS evidence
    FROM (
        -- Ids come in order within a day, which saves a sort. Each day's span the whole range, as random ones do.
        SELECT number AS s, intHash64(s) AS sh, toLowCardinality(materialize('default')) AS tenant,
            concat(toString(10000000 + s % PER_DAY), '-', hex(sh)) AS session, toLowCardinality(concat('agent-', toString(sh % 20))) AS agent,
            toLowCardinality(concat('host-', toString(sh % 1000))) AS host, toLowCardinality(concat('user-', toString(sh % 1000))) AS user
        FROM numbers(FIRST, COUNT)
    ) ARRAY JOIN range(toUInt8(50)) AS i
);

-- One session in 101 gets other tool definitions.
INSERT INTO event_log (tenant, session, id, v, kind, time, received, agent, host, user, call_id, server, tool, text, args, result, tools, log_offset)
SELECT tenant, session, event_id, 1, kind, received, received, agent, host, user, call_id, server, tool,
    repeat('Why does the build fail?', place = 1),
    if(is_step AND i % 2 = 0, concat('{"id":', toString(ch % 100000), '}'), ''),
    if(is_step AND i % 2 = 1, toString(h), ''),
    ['', 'TOOLS', 'OTHER_TOOLS'][1 + (i = 0) * (1 + (sh % 101 = 0))], n
FROM SOURCE;

INSERT INTO finding_log (tenant, session, event_id, kind, time, received, stored, agent, host, user, block, alerts,
    `index`, call_id, server, tool, category, stage, confidence, final, log_offset)
SELECT tenant, session, event_id, kind, received, received, fromUnixTimestamp64Milli(toUnixTimestamp64Milli(received) + 1000), agent, host, user,
    if(h % 5000 = 0, 'blocked', ''), alerted, is_step * intDiv(i, 2), call_id, server, tool,
    repeat(arrayElement(['read', 'write', 'execute', 'network', 'configure'], 1 + tool_number % 5), tool_number > 0), stage, 0.5, i % 2, n
FROM SOURCE;

CREATE OR REPLACE TABLE synthetic_alerts ENGINE = Memory AS SELECT * FROM SOURCE WHERE alerted;

INSERT INTO alert_log (tenant, severity, session, id, v, time, received, agent, host, user, event_id, server, tool, rule, title, `references`, evidence, log_offset)
SELECT tenant, severity, session, id, 1, received, received, agent, host, user, event_id, server, tool, rule, 'A synthetic alert',
    [if(ch % 30 = 1, 'MCP03:2025', 'LLM01:2025')], evidence, n
FROM synthetic_alerts;

INSERT INTO incident_log (tenant, id, revision, state, severity, title, summary, `group`, sessions, session_count, rules, `references`, review,
    received, updated, alert_count, rule, session, agent, server, tool, triaged_at, document)
SELECT tenant, id, 1, ['open', 'acknowledged', 'true_positive', 'false_positive'][1 + sh % 4], severity, 'A synthetic incident', left(evidence, 200),
    if(is_campaign, id, ''), arrayMap(v -> concat(toString(10000000 + v % PER_DAY), '-', hex(intHash64(v))), range(s, s + if(is_campaign, 100, 1))) AS victims,
    length(victims), [rule], ['LLM01:2025'], ch % 10 = 0, received, received, 1, rule, session, agent, server, tool, received + INTERVAL 1 MINUTE,
    concat('{"alerts":[', repeat(concat('{"evidence":', evidence, '},'), 4), '{}]}')
FROM synthetic_alerts WHERE severity != 'info';

INSERT INTO incident_alert_log (tenant, incident, alert, session, rule, severity, received, suppression)
SELECT tenant, id, id, session, rule, severity, received, if(ch % 10 = 1, 'muted', '') FROM synthetic_alerts WHERE severity != 'info';

INSERT INTO triage_log (tenant, incident, id, state, author, received)
SELECT tenant, id, id, 'false_positive', user, received + INTERVAL 1 MINUTE FROM synthetic_alerts WHERE severity != 'info' AND sh % 4 > 0;

DROP TABLE synthetic_alerts;
