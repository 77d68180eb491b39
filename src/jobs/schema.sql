CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job TEXT NOT NULL,
    -- Of the cluster's record that this is a copy of. 0 on one machine.
    revision INTEGER NOT NULL,
    state TEXT NOT NULL AS (job ->> 'state'),
    -- Microseconds since 1970.
    ended INTEGER
);
CREATE INDEX live ON jobs (state, job ->> 'started' IS NULL, job ->> 'priority' DESC) WHERE ended IS NULL;
CREATE INDEX finished ON jobs (ended) WHERE ended IS NOT NULL;

-- How many jobs are in each state, so that no answer has to count them.
CREATE TABLE totals (state TEXT PRIMARY KEY, jobs INTEGER NOT NULL);
CREATE TRIGGER added AFTER INSERT ON jobs BEGIN
    INSERT INTO totals VALUES (new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER moved AFTER UPDATE ON jobs WHEN old.state <> new.state BEGIN
    UPDATE totals SET jobs = jobs - 1 WHERE state = old.state;
    INSERT INTO totals VALUES (new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
