-- Hourly summaries of `findings`, for queries over long ranges. The store counts an hour anew whenever it has
-- gained rows, where a materialized view would count a replay twice. Counts only grow, so the highest is the newest.
-- `received` is the start of the hour.

ALTER TABLE finding_log ADD INDEX IF NOT EXISTS by_stored stored TYPE minmax GRANULARITY 1;

CREATE TABLE IF NOT EXISTS hourly_activity_log (
    tenant LowCardinality(String),
    received DateTime('UTC'),
    agent LowCardinality(String),
    server LowCardinality(String),
    tool LowCardinality(String),
    kind LowCardinality(String),
    category LowCardinality(String),
    stage UInt8,
    events UInt64,
    blocked UInt64,
    alerts UInt64
)
ENGINE = {{.Replicated}}ReplacingMergeTree(events)
PARTITION BY toDate(received)
ORDER BY (tenant, received, agent, server, tool, kind, category, stage)
SETTINGS ttl_only_drop_parts = 1, fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

CREATE VIEW IF NOT EXISTS hourly_activity AS
SELECT * FROM hourly_activity_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

CREATE TABLE IF NOT EXISTS hourly_session_log (
    tenant LowCardinality(String),
    received DateTime('UTC'),
    session String CODEC(ZSTD),
    agent LowCardinality(String),
    host LowCardinality(String),
    user LowCardinality(String),
    events UInt64,
    calls UInt64,
    alerts UInt64,
    highest_stage UInt8,
    -- The longest that one of its events took from the collector to ClickHouse.
    delay_seconds Float32
)
ENGINE = {{.Replicated}}ReplacingMergeTree(events)
PARTITION BY toDate(received)
ORDER BY (tenant, received, session)
SETTINGS ttl_only_drop_parts = 1, fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

CREATE VIEW IF NOT EXISTS hourly_sessions AS
SELECT * FROM hourly_session_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

-- When the last complete count began.
CREATE TABLE IF NOT EXISTS summary_runs (name LowCardinality(String), started DateTime('UTC'))
ENGINE = {{.Replicated}}ReplacingMergeTree(started) ORDER BY name;
