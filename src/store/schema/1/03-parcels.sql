-- Short-lived sealed texts that one process leaves for any other: see parcels.h.
CREATE TABLE parcels (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    definition TEXT NOT NULL,
    user_id TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (kind, name)
);
CREATE INDEX parcels_by_expiry ON parcels (expires_at);
