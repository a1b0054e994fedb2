-- What the backend says that it is: JSON of its name, title, description and websiteUrl.
ALTER TABLE listings ADD COLUMN server_info TEXT;
