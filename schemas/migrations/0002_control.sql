-- Copies of the bus's tables of control data, such as the tokens. The bus holds the truth.
CREATE TABLE IF NOT EXISTS control_log (
    name LowCardinality(String),
    key String,
    -- A JSON object, or empty once the row is deleted.
    value String CODEC(ZSTD),
    copied DateTime64(9, 'UTC') DEFAULT now64(9)
)
ENGINE = {{.Replicated}}ReplacingMergeTree(copied)
ORDER BY (name, key);

CREATE VIEW IF NOT EXISTS control AS
SELECT * FROM control_log FINAL WHERE value != '';
