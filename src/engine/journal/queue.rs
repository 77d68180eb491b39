//! The table of requests: the queue, and what became of each.

use rusqlite::{Connection, OptionalExtension, params};

use crate::engine::Result;
use crate::model::{Conditions, Request, Task};

/// Data goes before listings, so that the queue stays short and a sample ends soon. Listings go deepest first.
const DATA_PRIORITY: i64 = i32::MAX as i64;

/// A request taken from the queue.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: i64,
    pub request: Request,
    pub step: Option<String>,
    pub priority: i64,
    pub backlog: bool,
    pub failures: u32,
    pub conditions: Conditions,
}

/// What became of a request.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum State {
    Done = 1,
    Failed = 2,
}

/// Queues those tasks that this pass hasn't had yet, and counts them. A perishable request that is still due is
/// replaced by its fresh form.
pub fn push(tables: &Connection, pass: u64, parent: Option<&Job>, tasks: &[Task<String>]) -> Result<u64> {
    let mut insert = tables.prepare_cached(
        "INSERT INTO requests (key, parent, pass, backlog, host, priority, request, step)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
         ON CONFLICT (key) DO UPDATE SET
             parent = ?2, pass = ?3, backlog = ?4 OR (backlog AND state <> 1), priority = ?6, state = 0, failures = 0,
             request = ?7, step = ?8
         WHERE pass < ?3 OR (?9 AND state IN (0, 3))",
    )?;
    let (id, backlog, depth) = parent.map_or((None, false, 0), |job| (Some(job.id), job.backlog, job.priority + 1));
    let mut added = 0;
    for Task { request, step } in tasks {
        let (key, json) = (request.key().to_be_bytes(), serde_json::to_string(request)?);
        let priority = if step.is_some() { depth } else { DATA_PRIORITY };
        added += insert.execute(params![
            key,
            id,
            pass,
            backlog,
            request.host(),
            priority,
            json,
            step,
            request.perishable
        ])?;
    }
    Ok(added as u64)
}

/// The next `count` of a host's queued requests, passing over those that are `taken`.
pub fn next(tables: &Connection, host: &str, count: usize, taken: impl Fn(i64) -> bool) -> Result<Vec<Job>> {
    let mut select = tables.prepare_cached(
        "SELECT id, request, step, priority, backlog, failures, etag, last_modified FROM requests
         WHERE state = 0 AND host = ? ORDER BY priority DESC, id",
    )?;
    let (mut rows, mut jobs) = (select.query([host])?, Vec::new());
    while jobs.len() < count
        && let Some(row) = rows.next()?
    {
        let id = row.get(0)?;
        if !taken(id) {
            jobs.push(Job {
                id,
                request: serde_json::from_str(&row.get::<_, String>(1)?)?,
                step: row.get(2)?,
                priority: row.get(3)?,
                backlog: row.get(4)?,
                failures: row.get(5)?,
                conditions: Conditions { etag: row.get(6)?, last_modified: row.get(7)? },
            });
        }
    }
    Ok(jobs)
}

/// Each host that has queued requests, with how many.
pub fn hosts(tables: &Connection) -> Result<Vec<(String, u64)>> {
    let mut select = tables.prepare("SELECT host, count(*) FROM requests WHERE state = 0 GROUP BY host")?;
    Ok(select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// Notes how many attempts have failed, so that a restart doesn't grant more.
pub fn set_failures(tables: &Connection, id: i64, failures: u32) -> Result<()> {
    tables.prepare_cached("UPDATE requests SET failures = ? WHERE id = ?")?.execute((failures, id))?;
    Ok(())
}

/// Takes a request off the queue. `version` is that of the answer whose files are stored.
pub fn settle(tables: &Connection, id: i64, pass: u64, state: State, version: &Conditions) -> Result<()> {
    tables
        .prepare_cached("UPDATE requests SET state = ?, handled = ?, etag = ?, last_modified = ? WHERE id = ?")?
        .execute((state as u8, pass, &version.etag, &version.last_modified, id))?;
    Ok(())
}

/// Takes a request whose answer hasn't changed off the queue, and queues the children that the answer gave. Returns
/// the host of each, with how many.
pub fn settle_unchanged(tables: &Connection, id: i64, pass: u64) -> Result<Vec<(String, u64)>> {
    const CHILDREN: &str = "parent = ?1 AND pass < ?2 AND pass >= (SELECT handled FROM requests WHERE id = ?1)";
    let mut select =
        tables.prepare_cached(&format!("SELECT host, count(*) FROM requests WHERE {CHILDREN} GROUP BY 1"))?;
    let hosts = select.query_map((id, pass), |row| row.try_into())?.collect::<Result<_, _>>()?;
    let requeue = format!("UPDATE requests SET state = 0, failures = 0, backlog = 0, pass = ?2 WHERE {CHILDREN}");
    tables.prepare_cached(&requeue)?.execute((id, pass))?;
    tables.prepare_cached("UPDATE requests SET state = 1 WHERE id = ?")?.execute([id])?;
    Ok(hosts)
}

/// Queues the parent of a perishable request that failed, once in a run, and returns the parent's host.
pub fn restart_parent(tables: &Connection, id: i64) -> Result<Option<String>> {
    let stale = "UPDATE requests SET state = 3, restarted = 1 WHERE id = ? AND NOT restarted AND parent IS NOT NULL";
    if tables.execute(stale, [id])? == 0 {
        return Ok(None);
    }
    let requeue = "UPDATE requests SET state = 0, failures = 0, etag = NULL, last_modified = NULL
                   WHERE id = (SELECT parent FROM requests WHERE id = ?) RETURNING host";
    Ok(tables.query_row(requeue, [id], |row| row.get(0)).optional()?)
}

/// Queues again whatever failed.
pub fn retry_failed(tables: &Connection) -> Result<()> {
    tables.execute("UPDATE requests SET state = 0, failures = 0, restarted = 0 WHERE state > 1", [])?;
    Ok(())
}

/// Carries what is still due into a new pass, and says whether there is any.
pub fn carry_over(tables: &Connection) -> Result<bool> {
    // Only a later pass looks for a request's children, so a first crawl doesn't pay for this.
    tables.execute("CREATE INDEX IF NOT EXISTS children ON requests (parent)", [])?;
    Ok(tables.execute("UPDATE requests SET backlog = 1 WHERE state <> 1", [])? > 0)
}
