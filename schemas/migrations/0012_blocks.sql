-- Why a call was to be put to its user, and the fingerprint by which a lift knows the retry of a step.

ALTER TABLE finding_log ADD COLUMN IF NOT EXISTS ask String CODEC(ZSTD), ADD COLUMN IF NOT EXISTS fingerprint String CODEC(ZSTD);

CREATE OR REPLACE VIEW findings AS
SELECT * FROM finding_log FINAL SETTINGS do_not_merge_across_partitions_select_final = 1;

CREATE OR REPLACE VIEW steps AS
SELECT * EXCEPT (block, stored, ask, fingerprint) FROM findings WHERE `index` > 0;
