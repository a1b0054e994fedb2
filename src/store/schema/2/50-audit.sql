-- See audit_log.h. No column is called user_id or definition, since a record outlives what it is about.
CREATE TABLE audit_log (
    id TEXT PRIMARY KEY,
    -- Rises in the order of commits, and is never below `at`. It follows the clock, so that a restore can
    -- merge the records of two stores.
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    micros INTEGER,
    action TEXT NOT NULL,
    outcome TEXT NOT NULL,
    actor TEXT,
    actor_kind TEXT,
    token_id TEXT,
    channel TEXT,
    preset TEXT,
    address TEXT,
    target TEXT,
    reason TEXT,
    details TEXT,
    arguments TEXT,
    -- Whose `arguments` they are: see store_project.
    project TEXT
);
CREATE INDEX audit_log_in_order ON audit_log (seq);
CREATE INDEX audit_log_by_actor ON audit_log (actor, seq);
-- The few changes among very many calls.
CREATE INDEX audit_log_but_calls ON audit_log (seq) WHERE action <> 'call';

-- How long each project that audits wants records kept, and when it last said so.
CREATE TABLE audit_retention (
    project TEXT PRIMARY KEY,
    micros INTEGER NOT NULL,
    stated_at INTEGER NOT NULL
);
