CREATE TABLE registrations (
    number ROW_ID,
    tier TEXT NOT NULL CHECK (tier IN ('org', 'channel', 'user')),
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    project TEXT NOT NULL,
    entry BLOB NOT NULL,
    folder TEXT,
    expand_variables INTEGER NOT NULL,
    allow_private INTEGER NOT NULL,
    definition TEXT,
    created_at INTEGER NOT NULL,
    UNIQUE (tier, owner, id, project)
);

-- Who uses a definition: a registration's number, or 0 for any config file.
CREATE TABLE claims (
    definition TEXT NOT NULL,
    registration INTEGER NOT NULL,
    used_at INTEGER NOT NULL,
    PRIMARY KEY (definition, registration)
);

CREATE TABLE listings (
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    instructions TEXT,
    capabilities TEXT,
    era TEXT,
    content_hash TEXT NOT NULL,
    listed_at INTEGER NOT NULL,
    tools BLOB NOT NULL,
    PRIMARY KEY (definition, user_id)
);

CREATE TABLE listing_statuses (
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    state TEXT NOT NULL,
    error TEXT,
    stderr_tail BLOB,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (definition, user_id)
);

CREATE TABLE vectors (
    model TEXT NOT NULL,
    hash TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (model, hash)
);

CREATE TABLE listing_vectors (
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    model TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (definition, user_id, model, hash)
);
CREATE INDEX listing_vectors_by_hash ON listing_vectors (model, hash);

CREATE TABLE credentials (
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (definition, user_id, kind)
);
