-- Who read what, who changed what, and who signed in. It holds no content.
-- `tenant` is `*` for an act that concerns all tenants, or no known one.
CREATE TABLE IF NOT EXISTS audit_log (
    tenant LowCardinality(String),
    received DateTime64(9, 'UTC'),
    id String CODEC(ZSTD),
    actor String CODEC(ZSTD),
    actor_id String CODEC(ZSTD),
    role LowCardinality(String),
    action LowCardinality(String),
    subject String CODEC(ZSTD),
    detail String CODEC(ZSTD)
)
ENGINE = {{.Replicated}}ReplacingMergeTree
PARTITION BY toMonday(received)
ORDER BY (tenant, received, id)
SETTINGS ttl_only_drop_parts = 1,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
COMMENT 'expires with alerts';

CREATE VIEW IF NOT EXISTS audit AS SELECT * FROM audit_log FINAL;
