//! The cache's database, which any number of processes can share. `schema.sql` is its format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use url::Url;

use super::bodies::Stored;
use super::key::Key;
use crate::model::{Body, Conditions, Response};

const NAME: &str = "cache.sqlite";
const FORMAT: u32 = 1;
/// Every write is brief, so a longer lock is somebody else's doing.
const PATIENCE: Duration = Duration::from_secs(2);
pub(super) const ROW: &str = "id, url, final_url, status, headers, checked, reuse, digest, body";

/// The responses in one cache directory.
pub struct Cache {
    pub(super) directory: PathBuf,
    pub(super) connection: Connection,
}

/// Why the cache couldn't be used.
#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    /// It is of a later format.
    #[error("it was written by a newer version of crawl (format {0}), so upgrade crawl")]
    Newer(u32),
    /// An entry isn't what was stored.
    #[error("its entry in the cache is damaged")]
    Damaged,
    /// The database is locked, full or damaged.
    #[error("{}", explain(.0))]
    Database(#[from] rusqlite::Error),
    /// A body's file couldn't be written or removed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn explain(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => "it is damaged, so remove that folder".to_owned(),
        _ => error.to_string(),
    }
}

/// When an entry may stand in for the host.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Reuse {
    Always,
    /// It was true only at the time: a "no results" status, or a page whose links expire.
    Offline,
    /// A later crawl rejected it.
    Never,
}

impl Reuse {
    fn name(self) -> &'static str {
        match self {
            Self::Always => "always",
            Self::Offline => "offline",
            Self::Never => "never",
        }
    }
}

/// An entry, not yet checked.
pub(super) struct Row {
    pub url: String,
    fields: Option<Fields>,
}

type Fields = (i64, String, String, u16, String, String, String, String, Option<Vec<u8>>);

/// An entry that is whole.
pub(super) struct Held {
    pub id: i64,
    pub url: Url,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Body,
    pub version: Conditions,
    pub checked: Timestamp,
    pub reuse: Reuse,
}

impl Row {
    /// Reads the columns in [`ROW`].
    pub(super) fn read(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { url: row.get(1).unwrap_or_default(), fields: row.try_into().ok() })
    }

    pub(super) fn verify(self, directory: &Path) -> Result<Held, CacheError> {
        let held = || {
            let (id, _, url, status, headers, checked, reuse, digest, inline) = self.fields?;
            let mut named: BTreeMap<String, String> = serde_json::from_str(&headers).ok()?;
            let header = |(name, value): (&String, &String)| Some((name.parse().ok()?, value.parse().ok()?));
            Some(Held {
                id,
                url: url.parse().ok()?,
                status,
                headers: named
                    .iter()
                    .map(header)
                    .collect::<Option<Vec<(http::HeaderName, _)>>>()?
                    .into_iter()
                    .collect(),
                body: Stored { digest, inline }.read(directory)?,
                version: Conditions { etag: named.remove("etag"), last_modified: named.remove("last-modified") },
                checked: checked.parse().ok()?,
                reuse: [Reuse::Always, Reuse::Offline, Reuse::Never].into_iter().find(|one| one.name() == reuse)?,
            })
        };
        held().ok_or(CacheError::Damaged)
    }
}

impl Cache {
    /// The cache in `directory`, if there is one.
    pub fn open(directory: &Path) -> Result<Option<Self>, CacheError> {
        directory.join(NAME).exists().then(|| Self::create(directory)).transpose()
    }

    pub(super) fn create(directory: &Path) -> Result<Self, CacheError> {
        std::fs::create_dir_all(directory)?;
        let connection = Connection::open(directory.join(NAME))?;
        connection.busy_timeout(PATIENCE)?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => begin(&connection)?,
            FORMAT => {}
            newer => return Err(CacheError::Newer(newer)),
        }
        // Each spider has a connection, and the system caches the pages for them all.
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256")?;
        Ok(Self { directory: directory.to_owned(), connection })
    }

    pub(super) fn newest(&self, key: u128) -> Result<Option<Row>, CacheError> {
        let sql = format!("SELECT {ROW} FROM responses WHERE key = ? ORDER BY id DESC LIMIT 1");
        Ok(self.connection.prepare_cached(&sql)?.query_row([key.to_be_bytes()], Row::read).optional()?)
    }

    pub(super) fn add(
        &self,
        key: &Key,
        spider: &str,
        response: &Response,
        headers: &BTreeMap<String, String>,
        reuse: Reuse,
    ) -> Result<(), CacheError> {
        let (Stored { digest, inline }, now) =
            (Stored::write(&self.directory, &response.body)?, time(Timestamp::now()));
        let sql = "INSERT INTO responses VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.connection.prepare_cached(sql)?.execute(params![
            key.hash.to_be_bytes(),
            key.method,
            key.url.as_str(),
            response.request.host(),
            key.url.path(),
            spider,
            key.mirror,
            response.status,
            response.url.as_str(),
            serde_json::json!(headers).to_string(),
            now,
            now,
            reuse.name(),
            response.body.len(),
            digest,
            inline,
        ])?;
        Ok(())
    }

    /// Notes that the host says an entry is still current.
    pub(super) fn confirm(&self, id: i64) -> Result<usize, CacheError> {
        Ok(self.connection.execute("UPDATE responses SET checked = ? WHERE id = ?", (time(Timestamp::now()), id))?)
    }

    pub(super) fn disown(&self, id: i64) -> Result<usize, CacheError> {
        Ok(self.connection.execute("UPDATE responses SET reuse = ? WHERE id = ?", (Reuse::Never.name(), id))?)
    }
}

/// Makes the tables. SQLite doesn't wait for another connection that is turning on the log at the same moment.
fn begin(connection: &Connection) -> rusqlite::Result<()> {
    let started = std::time::Instant::now();
    while let Err(error) = connection.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > PATIENCE {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let schema = include_str!("schema.sql");
    connection.execute_batch(&format!("BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT}; COMMIT"))
}

/// Times are of one width, so that they sort as text.
pub(super) fn time(time: Timestamp) -> String {
    format!("{time:.6}")
}
