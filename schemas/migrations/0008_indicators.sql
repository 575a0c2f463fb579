-- The indicators in force. Those of earlier releases have no status, and block.
-- `incident` is that of the session in which the attack was seen: a verdict on it confirms or withdraws the indicator.
CREATE OR REPLACE VIEW indicators AS
SELECT c.*, i.incident AS incident
FROM (
    SELECT JSONExtractString(value, 'tenant') AS tenant,
        if(JSONExtractString(value, 'status') = 'unconfirmed', 'unconfirmed', 'confirmed') AS status,
        JSONExtractString(value, 'confirmed_by') AS confirmed_by,
        JSONExtractString(value, 'destination') AS destination, JSONExtractString(value, 'text') AS text,
        JSONExtractString(value, 'session') AS session, JSONExtractString(value, 'group') AS `group`,
        parseDateTime64BestEffortOrZero(JSONExtractString(value, 'expires'), 9, 'UTC') AS expires
    FROM control WHERE name = 'indicators' AND expires > now()
) AS c
LEFT JOIN (SELECT tenant, session, argMax(id, received) AS incident FROM incident_log WHERE `group` = '' GROUP BY tenant, session) AS i
    ON i.tenant = c.tenant AND i.session = c.session;
