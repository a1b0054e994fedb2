-- A backend's error may quote its secrets. Format 1 kept it in the clear, in the column `error`, which
-- the upgrade empties: see tables/plain_errors.h.
ALTER TABLE listing_statuses ADD COLUMN sealed_error BLOB;
