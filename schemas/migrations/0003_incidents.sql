-- Copies of what lives on the bus, for lists and dashboards.

-- `received` is when the incident opened, so all its revisions share a partition.
CREATE TABLE IF NOT EXISTS incident_log (
    tenant LowCardinality(String),
    id String,
    revision UInt32,
    state LowCardinality(String),
    severity LowCardinality(String),
    title String CODEC(ZSTD),
    summary String CODEC(ZSTD),
    `group` String CODEC(ZSTD),
    sessions Array(String) CODEC(ZSTD),
    session_count UInt32,
    rules Array(LowCardinality(String)),
    `references` Array(LowCardinality(String)),
    review Bool,
    received DateTime64(9, 'UTC'),
    updated DateTime64(9, 'UTC'),
    alert_count UInt32,
    held_count UInt32,
    -- These are of the leading alert.
    rule LowCardinality(String),
    session String CODEC(ZSTD),
    agent LowCardinality(String),
    server LowCardinality(String),
    tool LowCardinality(String),
    value String CODEC(ZSTD),
    -- These are of the latest triage.
    triaged_by String CODEC(ZSTD),
    triaged_at DateTime64(9, 'UTC'),
    -- The whole incident, as the API gives it.
    document String CODEC(ZSTD)
)
ENGINE = {{.Replicated}}ReplacingMergeTree(revision)
PARTITION BY toMonday(received)
ORDER BY (tenant, id)
SETTINGS index_granularity = 256, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with alerts';

CREATE VIEW IF NOT EXISTS incidents AS
SELECT * FROM incident_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;

-- Which incident each alert joined. `suppression` and `held_reason` are set when it was not delivered.
CREATE TABLE IF NOT EXISTS incident_alert_log (
    tenant LowCardinality(String),
    incident String,
    alert String,
    session String CODEC(ZSTD),
    rule LowCardinality(String),
    severity LowCardinality(String),
    received DateTime64(9, 'UTC'),
    suppression String CODEC(ZSTD),
    held_reason String CODEC(ZSTD)
)
ENGINE = {{.Replicated}}ReplacingMergeTree
PARTITION BY toMonday(received)
ORDER BY (tenant, incident, alert)
SETTINGS ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with alerts';

CREATE VIEW IF NOT EXISTS incident_alerts AS
SELECT * FROM incident_alert_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE TABLE IF NOT EXISTS triage_log (
    tenant LowCardinality(String),
    incident String,
    id String,
    state LowCardinality(String),
    author String CODEC(ZSTD),
    received DateTime64(9, 'UTC'),
    note String CODEC(ZSTD)
)
ENGINE = {{.Replicated}}ReplacingMergeTree
PARTITION BY toMonday(received)
ORDER BY (tenant, incident, id)
SETTINGS ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with alerts';

CREATE VIEW IF NOT EXISTS triage AS SELECT * FROM triage_log FINAL;

-- `server`, `tool` and the other fields to match are empty where any will do.
CREATE VIEW IF NOT EXISTS suppressions AS
SELECT s.tenant AS tenant, s.id AS id, s.rule AS rule, s.agent AS agent, s.server AS server, s.tool AS tool, s.value AS value,
    s.reason AS reason, s.`by` AS author, s.ended_by AS ended_by,
    parseDateTime64BestEffortOrZero(s.created, 9, 'UTC') AS created, parseDateTime64BestEffortOrZero(s.expires, 9, 'UTC') AS expires
FROM (
    SELECT JSONExtract(value, 'Tuple(tenant String, id String, rule String, agent String, server String, tool String, value String,
        reason String, `by` String, ended_by String, created String, expires String)') AS s
    FROM control WHERE name = 'suppressions'
);
