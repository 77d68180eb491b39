//! The server's jobs, in one SQLite file. `schema.sql` is its format.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params};

use super::{Job, State};

const FORMAT: u32 = 1;

/// Every job of one server. No question takes longer for the number of finished jobs.
pub struct Store {
    connection: Mutex<Connection>,
    _lock: File,
}

impl Store {
    /// Opens the store, or starts one, and keeps any other process from it.
    pub fn open(path: &Path) -> Result<Self> {
        let cant_write = || format!("can't write {}", path.display());
        path.parent().map_or(Ok(()), fs::create_dir_all).with_context(cant_write)?;
        let lock = File::create(path.with_extension("lock")).with_context(cant_write)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another server is using {}. Stop it, or give this one another --output.", path.display())
            }
            outcome => outcome?,
        }
        let connection = Connection::open(path).with_context(cant_write)?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0));
        match format.with_context(|| format!("can't read {}", path.display()))? {
            0 => connection.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT",
                include_str!("schema.sql")
            ))?,
            FORMAT => {}
            newer => {
                bail!("{} was written by a newer version of crawl (format {newer}). Upgrade crawl.", path.display())
            }
        }
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        Ok(Self { connection: Mutex::new(connection), _lock: lock })
    }

    /// Adds a job, unless its id is taken.
    pub fn add(&self, job: &Job) -> Result<()> {
        let connection = self.connection.lock();
        if find(&connection, &job.id)?.is_some() {
            bail!("job '{}' already exists", job.id);
        }
        write(&connection, job, 0)
    }

    /// Keeps a copy of the cluster's record of a job, unless it has a later revision. Revision 0 replaces any.
    #[cfg(any(feature = "cluster", test))]
    pub fn copy(&self, job: &Job, revision: u64) -> Result<()> {
        write(&self.connection.lock(), job, revision)
    }

    /// Changes a job, and gives it as it then is.
    pub fn change(&self, id: &str, change: impl FnOnce(&mut Job)) -> Result<Job> {
        let connection = self.connection.lock();
        let before = find(&connection, id)?.with_context(|| format!("job '{id}' not found"))?;
        let mut job = before.clone();
        change(&mut job);
        if job != before {
            write(&connection, &job, 0)?;
        }
        Ok(job)
    }

    /// The job with this id.
    pub fn get(&self, id: &str) -> Result<Option<Job>> {
        find(&self.connection.lock(), id)
    }

    /// Up to `most` pending or running jobs, in their order: those that resume, then by priority, then the oldest.
    pub fn live(&self, state: State, most: u32) -> Result<Vec<Job>> {
        self.select(
            "SELECT job FROM jobs WHERE ended IS NULL AND state = ?
             ORDER BY job ->> 'started' IS NULL, job ->> 'priority' DESC, number LIMIT ?",
            (state.name(), most),
        )
    }

    /// The last `most` jobs to finish, newest first.
    pub fn finished(&self, most: u32) -> Result<Vec<Job>> {
        self.select("SELECT job FROM jobs WHERE ended IS NOT NULL ORDER BY ended DESC LIMIT ?", [most])
    }

    /// How many jobs are in any of these states.
    pub fn count(&self, states: &[State]) -> Result<u64> {
        let connection = self.connection.lock();
        let mut select = connection.prepare_cached("SELECT coalesce(sum(jobs), 0) FROM totals WHERE state = ?")?;
        states.iter().map(|state| Ok(select.query_row([state.name()], |row| row.get::<_, u64>(0))?)).sum()
    }

    fn select(&self, sql: &str, values: impl Params) -> Result<Vec<Job>> {
        let connection = self.connection.lock();
        let mut select = connection.prepare_cached(sql)?;
        select.query_and_then(values, |row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?))?.collect()
    }
}

fn find(connection: &Connection, id: &str) -> Result<Option<Job>> {
    let mut select = connection.prepare_cached("SELECT job FROM jobs WHERE id = ?")?;
    let json: Option<String> = select.query_row([id], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

fn write(connection: &Connection, job: &Job, revision: u64) -> Result<()> {
    let mut upsert = connection.prepare_cached(
        "INSERT INTO jobs (id, job, revision, ended) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (id) DO UPDATE SET job = ?2, revision = ?3, ended = ?4 WHERE revision < ?3 OR ?3 = 0",
    )?;
    upsert.execute((&job.id, serde_json::to_string(job)?, revision, job.ended.map(|time| time.as_microsecond())))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(id: &str, priority: f64) -> Job {
        Job { id: id.into(), priority, ..Job::default() }
    }

    #[test]
    fn pending_jobs_go_by_resuming_then_priority_then_age() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("jobs.db")).unwrap();
        let resuming = Job { started: Some(jiff::Timestamp::now()), ..job("resuming", -1.0) };
        for job in [job("old", 0.0), job("new", 0.0), job("urgent", 2.5), resuming] {
            store.add(&job).unwrap();
        }
        let order: Vec<_> = store.live(State::Pending, 9).unwrap().into_iter().map(|job| job.id).collect();
        assert_eq!(order, ["resuming", "urgent", "old", "new"]);
    }

    #[test]
    fn a_late_copy_of_an_earlier_revision_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("jobs.db")).unwrap();
        store.copy(&job("a", 0.0), 1).unwrap();
        store.copy(&Job { state: State::Running, ..job("a", 0.0) }, 3).unwrap();
        store.copy(&job("a", 0.0), 2).unwrap();
        assert_eq!([State::Pending, State::Running].map(|state| store.count(&[state]).unwrap()), [0, 1]);
    }

    #[test]
    fn a_store_from_a_newer_version_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("jobs.db");
        Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
        let before = fs::read(&path).unwrap();
        assert!(Store::open(&path).err().unwrap().to_string().contains("newer version"));
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}
