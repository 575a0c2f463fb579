-- Tells tool lists apart without reading them, to find the sessions that got a definition. For older rows it is computed when read.
-- It must not depend on a column that its queries filter by, such as kind: after PREWHERE, ClickHouse computes it as if that were empty.
ALTER TABLE event_log ADD COLUMN IF NOT EXISTS list_hash UInt64 MATERIALIZED cityHash64(server_id, tools, instructions) CODEC(ZSTD);
