-- Every tool that a backend has ever listed, so that one cannot shed its history by leaving for a while.
-- The row whose name is '' stands for the server's instructions.
CREATE TABLE tool_reviews (
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    name TEXT NOT NULL,
    server_id TEXT NOT NULL,
    hash TEXT NOT NULL,
    rules TEXT NOT NULL,
    unlisted_at INTEGER NOT NULL DEFAULT 0,
    traits INTEGER NOT NULL,
    admission INTEGER NOT NULL,
    reason TEXT,
    findings TEXT,
    approved INTEGER NOT NULL,
    -- The last version that was served or, until one has been, the first seen.
    baseline_hash TEXT NOT NULL,
    baseline_traits INTEGER NOT NULL,
    baseline_served INTEGER NOT NULL,
    -- From the catalog-wide pass, and the LLM's. A new hash clears them.
    surveyed INTEGER NOT NULL DEFAULT 0,
    twins INTEGER NOT NULL DEFAULT 0,
    cluster_id INTEGER NOT NULL DEFAULT 0,
    remarks TEXT,
    opinion INTEGER NOT NULL DEFAULT 0,
    opinion_note TEXT,
    body BLOB NOT NULL,
    baseline_body BLOB, -- NULL while it is `body`
    PRIMARY KEY (definition, user_id, name)
);

CREATE TABLE tool_changes (
    number ROW_ID,
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    diff TEXT NOT NULL,
    changed_at INTEGER NOT NULL
);
CREATE INDEX tool_changes_by_backend ON tool_changes (definition, user_id, number);

-- The definitions that one configured server has had. A new one starts from the reviews of the latest.
CREATE TABLE lineages (
    lineage TEXT NOT NULL,
    user_id TEXT NOT NULL,
    definition TEXT NOT NULL,
    joined_at INTEGER NOT NULL,
    PRIMARY KEY (lineage, user_id, definition)
);

CREATE TABLE clusters (
    id ROW_ID,
    label TEXT NOT NULL,
    by_llm INTEGER NOT NULL
);

-- At most one row.
CREATE TABLE survey_state (
    id INTEGER PRIMARY KEY,
    signature TEXT,
    llm_settings TEXT,
    llm_error TEXT,
    llm_failures INTEGER NOT NULL DEFAULT 0,
    llm_retry_at INTEGER NOT NULL DEFAULT 0
);
