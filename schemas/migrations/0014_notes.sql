-- A row of triage_log without a state is a note that was added alone, and no decision.
CREATE OR REPLACE VIEW triage AS SELECT * FROM triage_log FINAL WHERE state != '';

-- Every note, whether it came with a decision or alone.
CREATE VIEW IF NOT EXISTS notes AS SELECT * FROM triage_log FINAL WHERE note != '';
