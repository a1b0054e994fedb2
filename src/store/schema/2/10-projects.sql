-- Whose a row is: see store_project. It is '' in rows from format 1, which every project goes on seeing.
ALTER TABLE telemetry_searches ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE telemetry_invokes ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE telemetry_routes ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE learning_acts ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE learning_examples ADD COLUMN project TEXT NOT NULL DEFAULT '';
CREATE INDEX learning_examples_by_project ON learning_examples (user_id, project, id);

-- Until then, by its own project's `retention_days`, no other project deletes the row for its age.
ALTER TABLE telemetry_searches ADD COLUMN kept_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE telemetry_invokes ADD COLUMN kept_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE telemetry_routes ADD COLUMN kept_until INTEGER NOT NULL DEFAULT 0;

-- Takes over from learning_tenants, whose key has no room for a project.
CREATE TABLE learning_extents (
    project TEXT NOT NULL,
    user_id TEXT NOT NULL,
    first_id INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    examples INTEGER NOT NULL,
    PRIMARY KEY (user_id, project)
);
INSERT INTO learning_extents SELECT '', user_id, first_id, last_id, examples FROM learning_tenants;

-- The hashes of the config files, and of the sets of servers, that each project's replicas have run with.
CREATE TABLE replica_projects (
    hash TEXT PRIMARY KEY,
    project TEXT NOT NULL
);
