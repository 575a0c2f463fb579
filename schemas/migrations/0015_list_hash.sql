-- Tells tool lists apart without reading them, to find the sessions that got a definition. For older rows it is computed when read.
ALTER TABLE event_log ADD COLUMN IF NOT EXISTS list_hash UInt64 MATERIALIZED if(kind = 'tools', cityHash64(server_id, tools, instructions), 0) CODEC(ZSTD);
