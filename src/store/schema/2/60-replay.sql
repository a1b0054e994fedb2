-- What it takes to run a search again as it was sent. The first two are NULL unless request text is kept.
ALTER TABLE telemetry_searches ADD COLUMN excluded TEXT;
ALTER TABLE telemetry_searches ADD COLUMN caller_groups TEXT;
ALTER TABLE telemetry_searches ADD COLUMN widened INTEGER NOT NULL DEFAULT 0;
-- Whether its request or a step was too long to be recorded whole.
ALTER TABLE telemetry_searches ADD COLUMN is_cut INTEGER NOT NULL DEFAULT 0;
-- What would have been offered but could not be used: see Event.blocked. NULL if there was nothing.
ALTER TABLE telemetry_searches ADD COLUMN blocked TEXT;
-- For a caller's next search, which tells whether they asked again.
CREATE INDEX telemetry_searches_by_caller ON telemetry_searches (caller, at);

-- A call to a server that has never listed names no known tool.
ALTER TABLE telemetry_invokes ADD COLUMN server_id TEXT;
