-- What src/learning keeps. The columns from `encoder` to `options` are one searched text (sighting.h), whose
-- `request` is NULL unless request text is kept. Lists of tools are JSON.

-- Each conversation's latest searches and calls, for as long as one may still label another.
CREATE TABLE learning_acts (
    id ROW_ID,
    user_id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    at INTEGER NOT NULL,
    settled INTEGER NOT NULL,
    taught INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    clarified INTEGER NOT NULL,
    tools TEXT NOT NULL,
    excluded TEXT NOT NULL,
    encoder TEXT,
    vector BLOB,
    step_size REAL NOT NULL,
    request TEXT,
    is_step INTEGER NOT NULL,
    options TEXT NOT NULL
);
CREATE INDEX learning_acts_by_conversation ON learning_acts (conversation, at);
CREATE INDEX learning_acts_by_time ON learning_acts (settled, at);

-- `tool_id` is NULL where nothing served the text.
CREATE TABLE learning_examples (
    id ROW_ID,
    user_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    tool_id TEXT,
    rejected TEXT NOT NULL,
    companions TEXT NOT NULL,
    encoder TEXT,
    vector BLOB,
    step_size REAL NOT NULL,
    request TEXT,
    is_step INTEGER NOT NULL,
    options TEXT NOT NULL
);
CREATE INDEX learning_examples_by_tenant ON learning_examples (user_id, id);

-- The extent of each tenant's examples, so that a process sees at a glance whose have changed.
CREATE TABLE learning_tenants (
    user_id TEXT PRIMARY KEY,
    first_id INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    examples INTEGER NOT NULL
);
