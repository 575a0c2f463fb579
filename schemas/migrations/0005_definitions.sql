-- Each different tool definition served on a day, since parsing every stored tool list is too slow for a dashboard.
-- Earliest, latest and distinct are the same after a replay, so a materialized view can keep them.
-- `received` is the start of the day.

CREATE TABLE IF NOT EXISTS definition_log (
    tenant LowCardinality(String),
    received DateTime('UTC'),
    server LowCardinality(String),
    tool String CODEC(ZSTD),
    digest UInt64,
    definition SimpleAggregateFunction(any, String) CODEC(ZSTD),
    first_seen SimpleAggregateFunction(min, DateTime64(9, 'UTC')),
    last_seen SimpleAggregateFunction(max, DateTime64(9, 'UTC')),
    sessions AggregateFunction(uniqCombined(12), UInt64) CODEC(ZSTD)
)
ENGINE = {{.Replicated}}AggregatingMergeTree
PARTITION BY toDate(received)
ORDER BY (tenant, server, tool, digest, received)
SETTINGS index_granularity = 256, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

-- Equal lists are parsed once. Only a list's first 1,000 tools count, so that a hostile one cannot hold up the insert.
CREATE MATERIALIZED VIEW IF NOT EXISTS definition_feed TO definition_log AS
SELECT tenant, day AS received, server, JSONExtractString(listed, 'name') AS tool, sipHash64(listed) AS digest,
    any(leftUTF8(listed, 4000)) AS definition, min(earliest) AS first_seen, max(latest) AS last_seen,
    uniqCombinedMergeState(12)(served) AS sessions
FROM (
    SELECT tenant, toStartOfDay(received) AS day, server, tools, min(received) AS earliest, max(received) AS latest,
        uniqCombinedState(12)(cityHash64(session)) AS served
    FROM event_log WHERE kind = 'tools' GROUP BY tenant, day, server, tools
)
ARRAY JOIN arraySlice(JSONExtractArrayRaw(tools), 1, 1000) AS listed
GROUP BY tenant, day, server, tool, digest;
