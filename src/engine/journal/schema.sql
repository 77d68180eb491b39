-- Named JSON documents: 'header' (see header.rs), and the outcomes of steps that follow a crawl.
CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT NOT NULL);

-- One row each time that a process works on the crawl. A run with no ending was killed, or is still going.
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL, ended TEXT, ending TEXT);

-- The queue, and what has left it. A pass is one walk of the source, numbered by the run that began it.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    parent INTEGER,
    pass INTEGER NOT NULL,
    -- Whether it is left over from an earlier pass, and so is parsed with that pass's dates too.
    backlog INTEGER NOT NULL,
    host TEXT NOT NULL,
    priority INTEGER NOT NULL,
    -- 0 queued, 1 done, 2 failed, 3 failed and waiting for its parent to give it afresh.
    state INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    restarted INTEGER NOT NULL DEFAULT 0,
    request TEXT NOT NULL,
    step TEXT,
    -- The pass in which its answer was last handled, and that answer's version.
    handled INTEGER,
    etag TEXT,
    last_modified TEXT
);
CREATE INDEX queue ON requests (host, priority DESC) WHERE state = 0;
CREATE INDEX failed ON requests (state) WHERE state > 1;

-- Data files. A file is pending while its request is queued.
CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    request INTEGER NOT NULL,
    place TEXT NOT NULL,
    -- The attempt that last made it. Rows of other attempts go when a request is done.
    attempt INTEGER NOT NULL,
    size INTEGER NOT NULL,
    -- XXH3-128, big-endian. NULL if the file was found missing or damaged.
    digest BLOB,
    entries INTEGER NOT NULL,
    time INTEGER NOT NULL,
    created_run INTEGER NOT NULL,
    changed_run INTEGER NOT NULL,
    -- 1 if it holds entries that an update no longer found at the source.
    kept INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX files_of_request ON files (request);

CREATE TABLE errors (
    id INTEGER PRIMARY KEY,
    request INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    cause TEXT NOT NULL,
    status INTEGER,
    place TEXT NOT NULL,
    message TEXT NOT NULL,
    expected INTEGER NOT NULL,
    -- Where its bytes are, within the crawl directory.
    set_aside TEXT
);
CREATE INDEX errors_of_request ON errors (request);

-- Counts, and warnings, which have no number.
CREATE TABLE notes (request INTEGER NOT NULL, attempt INTEGER NOT NULL, text TEXT NOT NULL, number INTEGER);
CREATE INDEX notes_of_request ON notes (request);

-- Each value of an incrementer that has been answered, and whether the answer had anything.
CREATE TABLE marks (
    lane TEXT NOT NULL, ordinal INTEGER NOT NULL, hit INTEGER NOT NULL, request INTEGER NOT NULL,
    PRIMARY KEY (lane, ordinal)
) WITHOUT ROWID;

-- Each version of a file that has been announced to another system (see outbox.rs).
CREATE TABLE outbox (
    name TEXT NOT NULL,
    digest BLOB NOT NULL,
    path TEXT NOT NULL,
    url TEXT NOT NULL,
    confirmed INTEGER NOT NULL DEFAULT 0,
    UNIQUE (name, digest)
);
CREATE INDEX unconfirmed ON outbox (confirmed) WHERE NOT confirmed;
