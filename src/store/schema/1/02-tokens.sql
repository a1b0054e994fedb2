-- One of `user_id` and `service` is ''.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    service TEXT NOT NULL,
    hash TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);

-- Apart from `tokens`, because a revocation outlives both its user's removal and a restore.
CREATE TABLE revocations (
    token_id TEXT PRIMARY KEY,
    revoked_at INTEGER NOT NULL
);
