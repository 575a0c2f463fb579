-- The calibrated probability that an alert's call serves an attacker. It is 0 on alerts that have none.

ALTER TABLE alert_log ADD COLUMN IF NOT EXISTS score Float64 CODEC(ZSTD);

CREATE OR REPLACE VIEW alerts AS
SELECT * FROM alert_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;
