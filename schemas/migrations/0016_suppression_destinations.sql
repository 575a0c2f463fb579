-- `server`, `tool` and the other fields to match are empty where any will do. `destinations` are all that a call may reach.
CREATE OR REPLACE VIEW suppressions AS
SELECT s.tenant AS tenant, s.id AS id, s.rule AS rule, s.agent AS agent, s.server AS server, s.tool AS tool, s.value AS value,
    s.reason AS reason, s.`by` AS author, s.ended_by AS ended_by,
    parseDateTime64BestEffortOrZero(s.created, 9, 'UTC') AS created, parseDateTime64BestEffortOrZero(s.expires, 9, 'UTC') AS expires,
    s.destinations AS destinations
FROM (
    SELECT JSONExtract(value, 'Tuple(tenant String, id String, rule String, agent String, server String, tool String, value String,
        reason String, `by` String, ended_by String, created String, expires String, destinations String)') AS s
    FROM control WHERE name = 'suppressions'
);
