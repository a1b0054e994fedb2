-- Processes of the release before go on reading an upgraded store until they are restarted. So a format adds
-- tables and columns, and neither drops nor renames what the one before it has.

-- Random, and made with the store. It travels with backups, and tells this store from one that took its place.
ALTER TABLE store_header ADD COLUMN store_id TEXT NOT NULL DEFAULT '';
-- How many registrations and tokens Switchboard left there. Fewer means that something else deleted some.
ALTER TABLE store_header ADD COLUMN originals INTEGER NOT NULL DEFAULT 0;
UPDATE store_header SET originals = (SELECT COUNT(*) FROM registrations) + (SELECT COUNT(*) FROM tokens);
-- Changed only to learn whether a write reaches the disk.
ALTER TABLE store_header ADD COLUMN probed_at INTEGER NOT NULL DEFAULT 0;

-- The stores that this one has taken the place of: see losses.h. A settled row stays, so that a process which
-- still remembers that store does not report it anew.
CREATE TABLE store_losses (
    store_id TEXT PRIMARY KEY,
    emptied INTEGER NOT NULL,
    noticed_at INTEGER NOT NULL,
    settled INTEGER NOT NULL
);
