-- `token` is the name of the token that sent the event, and `verified` says that it fixed `user` and `host`.
-- Both are empty in rows stored before, whatever those have in `extra`.

ALTER TABLE event_log ADD COLUMN IF NOT EXISTS token LowCardinality(String), ADD COLUMN IF NOT EXISTS verified Bool;

ALTER TABLE finding_log ADD COLUMN IF NOT EXISTS token LowCardinality(String), ADD COLUMN IF NOT EXISTS verified Bool;

ALTER TABLE alert_log ADD COLUMN IF NOT EXISTS token LowCardinality(String), ADD COLUMN IF NOT EXISTS verified Bool;

CREATE OR REPLACE VIEW events AS
SELECT * EXCEPT listed FROM event_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE OR REPLACE VIEW findings AS
SELECT * FROM finding_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

CREATE OR REPLACE VIEW steps AS
SELECT * EXCEPT (block, stored) FROM findings WHERE `index` > 0;

CREATE OR REPLACE VIEW alerts AS
SELECT * FROM alert_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 0;
