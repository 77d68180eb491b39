-- One row for each answer that was accepted. The newest of a key is used, and the others are its history.
CREATE TABLE IF NOT EXISTS responses (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    method TEXT NOT NULL,
    url TEXT NOT NULL,
    host TEXT NOT NULL,
    path TEXT NOT NULL,
    spider TEXT NOT NULL,
    mirror TEXT,
    status INTEGER NOT NULL,
    final_url TEXT NOT NULL,
    headers TEXT NOT NULL,
    fetched TEXT NOT NULL,
    checked TEXT NOT NULL,
    reuse TEXT NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL,
    body BLOB
);
CREATE INDEX IF NOT EXISTS responses_by_key ON responses (key);
CREATE INDEX IF NOT EXISTS responses_by_file ON responses (digest) WHERE body IS NULL;
