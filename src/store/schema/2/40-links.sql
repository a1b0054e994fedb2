-- For finding a user's oldest rows of one kind, which give way at EphemeralOptions.max_rows.
CREATE INDEX parcels_by_user ON parcels (kind, user_id, expires_at);
