-- Processes of the release before go on reading an upgraded store until they are restarted. So a format adds
-- tables and columns, and neither drops nor renames what the one before it has.

-- Random, and made with the store. It travels with backups, and tells this store from one that took its place.
ALTER TABLE store_header ADD COLUMN store_id TEXT NOT NULL DEFAULT '';
