-- What each call touched, and the secrets in any event. Other events have no row.
-- `keys` holds a hash for each way in which a search may name a destination or a path, such as by a parent domain or a folder.
-- Small granules make a rare value cheap to read, and `effect` in the key keeps the calls that have destinations together.
CREATE TABLE IF NOT EXISTS target_log (
    tenant LowCardinality(String),
    session String CODEC(ZSTD),
    event_id String CODEC(ZSTD),
    kind LowCardinality(String),
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    received DateTime64(9, 'UTC') CODEC(Delta, LZ4),
    agent LowCardinality(String),
    host LowCardinality(String),
    user LowCardinality(String),
    server LowCardinality(String),
    tool LowCardinality(String),
    effect LowCardinality(String),
    destinations Array(String) CODEC(ZSTD),
    paths Array(String) CODEC(ZSTD),
    secrets Array(String) CODEC(ZSTD),
    cut Bool,
    keys Array(UInt64),
    INDEX by_key keys TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_secret secrets TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_session session TYPE bloom_filter(0.0001) GRANULARITY 1,
    INDEX by_cut cut TYPE minmax GRANULARITY 1
)
ENGINE = {{.Replicated}}ReplacingMergeTree
PARTITION BY toDate(received)
ORDER BY (tenant, toStartOfHour(received), effect, session, event_id)
SETTINGS index_granularity = 2048, ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with events';

CREATE VIEW IF NOT EXISTS targets AS
SELECT * EXCEPT keys FROM target_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

-- A search by name or by an alert's value then reads little. Old parts are brought up to date in the background.
ALTER TABLE finding_log ADD INDEX IF NOT EXISTS by_name (session, agent, host, user, server, tool) TYPE bloom_filter(0.0001) GRANULARITY 1;

ALTER TABLE alert_log ADD COLUMN IF NOT EXISTS evidence_value String MATERIALIZED JSONExtractString(evidence, 'value') CODEC(ZSTD);

-- A finding is not `indexed` if the worker or the store of an earlier release handled it. Its day is noted like those with
-- unlisted tools, and the store takes the targets from the day's events. `indexed` is to them what `filled` is to the lists.
ALTER TABLE finding_log ADD COLUMN IF NOT EXISTS indexed Bool DEFAULT false CODEC(ZSTD);

ALTER TABLE unlisted_days ADD COLUMN IF NOT EXISTS indexed SimpleAggregateFunction(max, DateTime64(3, 'UTC'));

CREATE MATERIALIZED VIEW IF NOT EXISTS unindexed_feed TO unlisted_days AS
SELECT DISTINCT toDate(received) AS day, now64(3, 'UTC') AS noted FROM finding_log WHERE NOT indexed;

INSERT INTO unlisted_days (day, noted) SELECT DISTINCT toDate(partition), now64(3, 'UTC') - 3600
FROM system.parts WHERE database = currentDatabase() AND table = 'finding_log' AND active;

CREATE OR REPLACE VIEW findings AS
SELECT * EXCEPT indexed FROM finding_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

CREATE OR REPLACE VIEW steps AS
SELECT * EXCEPT (block, stored, ask, fingerprint) FROM findings WHERE `index` > 0;

-- The embedded engine would by default wait until all old parts are rewritten.
ALTER TABLE finding_log MATERIALIZE INDEX by_name SETTINGS mutations_sync = 0, alter_sync = 0;

ALTER TABLE alert_log MATERIALIZE COLUMN evidence_value SETTINGS mutations_sync = 0, alter_sync = 0;
