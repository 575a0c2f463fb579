-- Definitions as the detectors compare them. The store hashes their canonical form, which SQL cannot.
-- A server's instructions are a definition with no name.
-- definition_log stays for the consoles and dashboards of earlier releases.

CREATE TABLE IF NOT EXISTS listing_log (
    tenant LowCardinality(String),
    -- The start of the day.
    received DateTime('UTC'),
    server LowCardinality(String),
    server_id String CODEC(ZSTD),
    tool String CODEC(ZSTD),
    hash UInt64,
    -- A hash of the names that were listed together.
    page UInt64,
    definition SimpleAggregateFunction(any, String) CODEC(ZSTD),
    earliest SimpleAggregateFunction(min, DateTime64(9, 'UTC')),
    latest SimpleAggregateFunction(max, DateTime64(9, 'UTC')),
    session_hashes Array(UInt64) EPHEMERAL,
    served AggregateFunction(uniqCombined(12), UInt64) DEFAULT arrayReduce('uniqCombinedState(12)', session_hashes) CODEC(ZSTD)
)
ENGINE = {{.Replicated}}AggregatingMergeTree
PARTITION BY toDate(received)
ORDER BY (tenant, server, server_id, tool, hash, page, received)
SETTINGS index_granularity = 256, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

-- The days that hold lists which an earlier release stored, before an upgrade or during it. The store reads those again.
ALTER TABLE event_log ADD COLUMN IF NOT EXISTS listed Bool DEFAULT false CODEC(ZSTD);

CREATE TABLE IF NOT EXISTS unlisted_days (
    day Date,
    noted SimpleAggregateFunction(max, DateTime64(3, 'UTC')),
    filled SimpleAggregateFunction(max, DateTime64(3, 'UTC'))
)
ENGINE = {{.Replicated}}AggregatingMergeTree ORDER BY day;

CREATE MATERIALIZED VIEW IF NOT EXISTS unlisted_feed TO unlisted_days AS
SELECT DISTINCT toDate(received) AS day, now64(3, 'UTC') AS noted FROM event_log WHERE kind = 'tools' AND NOT listed;

INSERT INTO unlisted_days (day, noted) SELECT DISTINCT toDate(received), now64(3, 'UTC') - 3600 FROM event_log;

-- Each different definition that was served in a range, to one tenant or, for '', to any.
-- A server is known by its id, or else by its name. Without an id, `namesake` tells apart the servers that list a tool, if their lists
-- were in use at the same time, have no definition in common, and share at most half of their names. It is 0 otherwise.
-- `versions` counts its tool's definitions in the range. `change` is `changed` if there are several, or if one first served in the range
-- follows an older one, and `added` for a tool that was first listed in the range, beside one that its server already had.
-- The days are merged first, since each window sorts all that it is given.
CREATE OR REPLACE VIEW definitions AS
WITH merged AS (
    SELECT tenant, server, server_id, (server_id, if(server_id = '', server, '')) AS identity, tool, hash, page,
        any(definition) AS sample, min(earliest) AS began, max(latest) AS ended,
        max((earliest <= {until:DateTime64(9, 'UTC')} AND latest >= {since:DateTime64(9, 'UTC')}) AS day_in_range) AS in_range,
        uniqCombinedMergeStateIf(12)(served, day_in_range) AS reached
    FROM listing_log WHERE {tenant:String} = '' OR tenant = {tenant:String}
    GROUP BY tenant, server, server_id, tool, hash, page
), compared AS (
    SELECT *, uniqExact(page) OVER (PARTITION BY tenant, identity, tool) > 1 AS shares_name,
        uniqExact(page) OVER (PARTITION BY tenant, identity, tool, hash) > 1 AS shares_text
    FROM merged
), paged AS (
    SELECT *, min(began) OVER one_page AS page_began, max(ended) OVER one_page AS page_ended,
        uniqExactIf(tool, tool != '') OVER one_page AS names,
        names > 0 AND names >= 2 * uniqExactIf(tool, tool != '' AND shares_name) OVER one_page AND NOT max(shares_text) OVER one_page AS is_apart
    FROM compared WINDOW one_page AS (PARTITION BY tenant, identity, page)
), parted AS (
    SELECT *, if(server_id = '' AND shares_name AND min(is_apart) OVER one_name AND max(page_began) OVER one_name <= min(page_ended) OVER one_name,
        page, 0) AS namesake
    FROM paged WINDOW one_name AS (PARTITION BY tenant, identity, tool)
), dated AS (
    SELECT *, min(began) OVER (PARTITION BY tenant, identity, tool, namesake) AS since_tool,
        min(began) OVER (PARTITION BY tenant, identity, tool, hash) AS since_version
    FROM parted
)
SELECT tenant, server, server_id, namesake, tool, hash, text AS definition, first_seen, last_seen, sessions,
    uniqExact(hash) OVER one_tool AS versions,
    multiIf(versions > 1 OR max(first_seen > tool_since AND is_recent) OVER one_tool, 'changed',
        is_added AND first_seen = tool_since AND is_recent, 'added', '') AS change
FROM (
    SELECT tenant, server, server_id, identity, namesake, tool, hash, any(sample) AS text, any(since_tool) AS tool_since,
        any(since_version) AS first_seen, first_seen >= {since:DateTime64(9, 'UTC')} AS is_recent, max(ended) AS last_seen,
        max(since_page < since_tool) AS is_added, uniqCombinedMerge(12)(reached) AS sessions
    FROM (
        SELECT *, min(if(tool = '', toDateTime64('2200-01-01', 9, 'UTC'), since_tool)) OVER (PARTITION BY tenant, identity, page) AS since_page
        FROM dated
    )
    GROUP BY tenant, server, server_id, identity, namesake, tool, hash HAVING max(in_range)
)
WINDOW one_tool AS (PARTITION BY tenant, identity, tool, namesake);
