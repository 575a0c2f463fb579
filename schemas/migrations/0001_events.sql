-- The *_log tables may hold a record twice, after a resend or a replay. Read the views, which never do.
-- The comment on a table chooses its retention, which counts from the column `received`.

-- Keyed by session, so that one session reads quickly and a resend on another day is still a repeat.
CREATE TABLE IF NOT EXISTS event_log (
    tenant LowCardinality(String),
    session String CODEC(ZSTD),
    id String CODEC(ZSTD),
    v UInt16,
    kind LowCardinality(String),
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    received DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    agent LowCardinality(String),
    host String CODEC(ZSTD),
    user String CODEC(ZSTD),
    cwd String CODEC(ZSTD),
    source LowCardinality(String),
    subagent String CODEC(ZSTD),
    parent_session String CODEC(ZSTD),
    seq Int64 CODEC(ZSTD),
    text String CODEC(ZSTD),
    origin LowCardinality(String),
    call_id String CODEC(ZSTD),
    server LowCardinality(String),
    server_id String CODEC(ZSTD),
    tool LowCardinality(String),
    args String CODEC(ZSTD),
    result String CODEC(ZSTD),
    is_error Bool,
    outcome LowCardinality(String),
    tools String CODEC(ZSTD),
    instructions String CODEC(ZSTD),
    truncated Bool,
    attrs Map(String, String) CODEC(ZSTD),
    extra String CODEC(ZSTD),
    log_partition UInt16 CODEC(ZSTD),
    log_offset UInt64 CODEC(Delta, ZSTD),
    -- The engine keeps the highest version, and the first in the log is the one that detectors saw.
    earliness UInt64 MATERIALIZED bitNot(log_offset) CODEC(Delta, ZSTD)
)
ENGINE = {{.Replicated}}ReplacingMergeTree(earliness)
PARTITION BY toDate(received)
ORDER BY (tenant, session, id)
SETTINGS index_granularity = 2048, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

CREATE VIEW IF NOT EXISTS events AS
SELECT * FROM event_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;

-- Narrow and keyed by time, for dashboards. The worker marks resends, which are not stored here,
-- and a replayed finding has the `received` of its first copy, so repeats never span partitions.
CREATE TABLE IF NOT EXISTS finding_log (
    tenant LowCardinality(String),
    session String CODEC(ZSTD),
    event_id String CODEC(ZSTD),
    kind LowCardinality(String),
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    received DateTime64(9, 'UTC') CODEC(Delta, LZ4),
    stored DateTime64(3, 'UTC') DEFAULT now64(3) CODEC(Delta, LZ4),
    agent LowCardinality(String),
    host LowCardinality(String),
    user LowCardinality(String),
    block String CODEC(ZSTD),
    alerts UInt16,
    `index` UInt32,
    call_id String CODEC(ZSTD),
    server LowCardinality(String),
    tool LowCardinality(String),
    summary String CODEC(ZSTD),
    category LowCardinality(String),
    stage UInt8,
    confidence Float64 CODEC(ZSTD),
    features Array(Float64) CODEC(ZSTD),
    final Bool,
    log_offset UInt64 CODEC(Delta, ZSTD),
    earliness UInt64 MATERIALIZED bitNot(log_offset) CODEC(Delta, LZ4),
    INDEX by_session session TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = {{.Replicated}}ReplacingMergeTree(earliness)
PARTITION BY toDate(received)
ORDER BY (tenant, toStartOfHour(received), session, event_id)
SETTINGS ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

CREATE VIEW IF NOT EXISTS findings AS
SELECT * FROM finding_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

-- A call has a provisional row, and a final one when its result has come.
CREATE VIEW IF NOT EXISTS steps AS
SELECT * EXCEPT (block, stored) FROM findings WHERE `index` > 0;

-- Severity is part of an alert's id. In the key, it lets most queries skip the many info alerts.
CREATE TABLE IF NOT EXISTS alert_log (
    tenant LowCardinality(String),
    severity LowCardinality(String),
    session String CODEC(ZSTD),
    id String,
    v UInt16,
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    received DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    agent LowCardinality(String),
    host String CODEC(ZSTD),
    user String CODEC(ZSTD),
    event_id String CODEC(ZSTD),
    call_id String CODEC(ZSTD),
    server LowCardinality(String),
    tool LowCardinality(String),
    rule LowCardinality(String),
    title String CODEC(ZSTD),
    ruleset LowCardinality(String),
    stage UInt8,
    class LowCardinality(String),
    `references` Array(LowCardinality(String)),
    review Bool,
    shadow Bool,
    `group` String CODEC(ZSTD),
    evidence String CODEC(ZSTD),
    log_offset UInt64 CODEC(Delta, ZSTD),
    earliness UInt64 MATERIALIZED bitNot(log_offset) CODEC(Delta, ZSTD)
)
ENGINE = {{.Replicated}}ReplacingMergeTree(earliness)
PARTITION BY toMonday(received)
ORDER BY (tenant, severity, session, id)
SETTINGS ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with alerts';

CREATE VIEW IF NOT EXISTS alerts AS
SELECT * FROM alert_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;
