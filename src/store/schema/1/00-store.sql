-- One row. Every later format keeps these columns: an older build reads them to learn that it is old.
CREATE TABLE store_header (
    version INTEGER NOT NULL,
    key_check TEXT NOT NULL,
    tokens_created INTEGER NOT NULL
);

-- A stamp is random rather than counted, so that a restored or replaced store never repeats one.
CREATE TABLE store_topics (
    topic TEXT PRIMARY KEY,
    stamp INTEGER NOT NULL
);

-- Exactly one of `plain` and `sealed` is set.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    plain TEXT,
    sealed BLOB
);
