-- What a search offered in brief, as JSON lists: tools that may do the text's job, and those that a hit depends on.
ALTER TABLE learning_acts ADD COLUMN alternatives TEXT NOT NULL DEFAULT '[]';
ALTER TABLE learning_acts ADD COLUMN prerequisites TEXT NOT NULL DEFAULT '[]';

-- The other tool of the same server that was called just before, if there was one.
ALTER TABLE learning_examples ADD COLUMN previous_id TEXT;
