-- A backend's error may quote its secrets. Format 1 kept it in the clear, in the column `error`, which
-- listing_statuses_seal empties once this has run.
ALTER TABLE listing_statuses ADD COLUMN sealed_error BLOB;
