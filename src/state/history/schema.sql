-- One for each spider, and each way in which it has read its key.
CREATE TABLE IF NOT EXISTS histories (id INTEGER PRIMARY KEY, spider TEXT NOT NULL, key TEXT NOT NULL, UNIQUE (spider, key));

-- Each run of a crawl, numbered from 1 within its history. Times are microseconds since 1970.
CREATE TABLE IF NOT EXISTS runs (
    history INTEGER NOT NULL,
    number INTEGER NOT NULL,
    crawl TEXT NOT NULL,
    time INTEGER NOT NULL,
    -- When its pass over the source began. The runs that resume a pass share it.
    pass INTEGER NOT NULL,
    scope TEXT NOT NULL,
    -- Whether its pass had then seen all that the source has.
    complete INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (history, number),
    UNIQUE (history, crawl, time)
);

-- Each distinct raw record. Its text is apart, so that a sighting rewrites little.
CREATE TABLE IF NOT EXISTS versions (
    history INTEGER NOT NULL,
    key TEXT NOT NULL,
    digest INTEGER NOT NULL,
    raw INTEGER NOT NULL,
    -- Where it was last seen.
    url INTEGER NOT NULL,
    -- The runs that saw it, as JSON: pairs of a first number and the one after the last.
    runs TEXT NOT NULL,
    -- Whether each of them set it aside. A later mapping may accept it.
    set_aside INTEGER NOT NULL,
    PRIMARY KEY (history, key, digest)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS raws (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS urls (id INTEGER PRIMARY KEY, url TEXT NOT NULL UNIQUE);

-- When a refresh last asked for a key, whatever the answer.
CREATE TABLE IF NOT EXISTS asked (
    history INTEGER NOT NULL, key TEXT NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (history, key)
) WITHOUT ROWID;

-- A digest of each interval as `export --changed` last gave it.
CREATE TABLE IF NOT EXISTS exported (
    history INTEGER NOT NULL, key TEXT NOT NULL, interval INTEGER NOT NULL, digest INTEGER NOT NULL,
    PRIMARY KEY (history, key, interval)
) WITHOUT ROWID;
