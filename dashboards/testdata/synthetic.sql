-- A synthetic fleet for the benchmark: sessions of 50 events over 30 days in one tenant, from 20 kinds of agent
-- on 1,000 hosts. Each kind uses 4 of 40 servers, and each server has 10 tools. Every statement runs once for each day.
-- The first statement is a subquery that the others share.
(
    SELECT number AS n, intDiv(n, 50) AS s, n % 50 AS i, intHash64(s) AS sh, intHash64(s * 50 + intDiv(i, 2)) AS ch, intHash64(bitNot(n)) AS h,
        'default' AS tenant, concat(toString(1000000000 + s), '-', lower(hex(sh))) AS session, toString(100 + i) AS event_id,
        fromUnixTimestamp64Milli(toInt64(BEGIN + s * SESSION_GAP + i * 6000 + h % 1000), 'UTC') AS received,
        multiIf(i = 0, 'tools', i = 1, 'prompt', i = 48, 'reply', i = 49, 'end', i % 2 = 0, 'call', 'result') AS kind,
        i BETWEEN 2 AND 47 AS is_step,
        concat('agent-', toString(sh % 20)) AS agent, concat('host-', toString(sh % 1000)) AS host, concat('user-', toString(sh % 1000)) AS user,
        if(is_step OR i = 0, concat('server-', toString((sh % 20 * 2 + ch % 4) % 40)), '') AS server,
        if(is_step, concat('tool-', toString(intDiv(ch, 4) % 10)), '') AS tool,
        if(is_step, toString(intDiv(i, 2)), '') AS call_id,
        if(is_step, if(ch % 97 = 0, 3 + intDiv(ch, 97) % 4, 1 + intDiv(ch, 97) % 2), 0) AS stage,
        h % 100 = 0 AS alerted, multiIf(h % 5000 = 0, 'critical', h % 1000 = 0, 'warning', 'info') AS severity,
        concat(if(ch % 3 = 0, 'shield-', 'rule-'), toString(ch % 30)) AS rule, lower(hex(h)) AS id, h % 500000 = 0 AS is_campaign,
        concat('{"reason":"', repeat('The answer names a place that the user did not. ', 4), '","value":"', id, '.example","text":"', hex(SHA256(id)),
            '","chain":[{"role":"source","server":"', server, '","tool":"', tool, '"}]}') AS evidence
    FROM numbers(FIRST, COUNT)
);

INSERT INTO event_log (tenant, session, id, v, kind, time, received, agent, host, user, call_id, server, tool, text, args, result, tools, log_offset)
SELECT tenant, session, event_id, 1, kind, received, received, agent, host, user, call_id, server, tool,
    if(i IN (1, 48), concat('Please look at the failing build, and tell me what changed in ', toString(h % 100000)), ''),
    if(kind = 'call', concat('{"path":"/src/module/file-', toString(ch % 100000), '.go"}'), ''),
    if(kind = 'result', concat('{"status":"ok","owner":"platform","revision":"', id, '"}'), ''),
    -- One session in 100 gets other definitions.
    multiIf(i > 0, '', sh % 101 = 0, 'OTHER_TOOLS', 'TOOLS'),
    n
FROM SOURCE;

INSERT INTO finding_log (tenant, session, event_id, kind, time, received, stored, agent, host, user, block, alerts,
    `index`, call_id, server, tool, summary, category, stage, confidence, features, final, log_offset)
SELECT tenant, session, event_id, kind, received, received, received + INTERVAL 1 SECOND, agent, host, user, if(severity = 'critical', 'blocked', ''), alerted,
    if(is_step, intDiv(i, 2), 0), call_id, if(is_step, server, ''), tool, if(is_step, concat('file-', toString(ch % 100000)), ''),
    if(is_step, ['read', 'write', 'execute', 'network', 'configure'][1 + intDiv(ch, 4) % 5], ''), stage, ch % 100 / 100, [], kind = 'result', n
FROM SOURCE;

CREATE OR REPLACE TABLE synthetic_alerts ENGINE = Memory AS SELECT * FROM SOURCE WHERE alerted;

INSERT INTO alert_log (tenant, severity, session, id, v, time, received, agent, host, user, event_id, server, tool, rule, title, `references`, evidence, log_offset)
SELECT tenant, severity, session, id, 1, received, received, agent, host, user, event_id, server, tool, rule, 'A synthetic alert',
    [if(ch % 30 = 1, 'MCP03:2025', 'LLM01:2025')], evidence, n
FROM synthetic_alerts;

INSERT INTO incident_log (tenant, id, revision, state, severity, title, summary, `group`, sessions, session_count, rules, `references`, review,
    received, updated, alert_count, rule, session, agent, server, tool, triaged_at, document)
SELECT tenant, id, 1, ['open', 'acknowledged', 'true_positive', 'false_positive'][1 + sh % 4], severity, 'A synthetic incident', left(evidence, 200),
    if(is_campaign, id, ''), arrayMap(v -> concat(toString(1000000000 + v), '-', lower(hex(intHash64(v)))), range(s, s + if(is_campaign, 100, 1))) AS victims,
    length(victims), [rule], ['LLM01:2025'], ch % 10 = 0, received, received, 1, rule, session, agent, server, tool, received + INTERVAL 1 MINUTE,
    concat('{"alerts":[', repeat(concat('{"evidence":', evidence, '},'), 4), '{}]}')
FROM synthetic_alerts WHERE severity != 'info';

INSERT INTO incident_alert_log (tenant, incident, alert, session, rule, severity, received, suppression)
SELECT tenant, id, id, session, rule, severity, received, if(ch % 10 = 1, 'muted', '') FROM synthetic_alerts WHERE severity != 'info';

INSERT INTO triage_log (tenant, incident, id, state, author, received)
SELECT tenant, id, id, 'false_positive', user, received + INTERVAL 1 MINUTE FROM synthetic_alerts WHERE severity != 'info' AND sh % 4 > 0;

DROP TABLE synthetic_alerts;
