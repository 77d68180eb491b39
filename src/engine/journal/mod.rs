//! The journal: one SQLite file that holds a crawl's plan, queue, files and failures. `schema.sql` is its format.

pub(super) mod errors;
pub(super) mod files;
mod hand_offs;
mod header;
mod outbox;
pub(super) mod queue;

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

pub use files::StoredFile;
pub use hand_offs::{HandOffState, HandOffStatus};
pub use header::Header;
pub use outbox::{Announcement, Readiness};

use super::{Error, Result};

const NAME: &str = ".crawl-journal";
const FORMAT: u32 = 1;

/// A crawl's journal. Any number of processes can read it while one writes.
pub struct Journal {
    directory: PathBuf,
    connection: Mutex<Connection>,
}

/// Whether the directory has a journal.
pub fn exists(directory: &Path) -> bool {
    directory.join(NAME).is_file()
}

impl Journal {
    /// Opens the journal of a crawl that has one.
    pub fn open(directory: &Path) -> Result<Self> {
        let journal = exists(directory).then(|| Self::connect(directory, OpenFlags::empty())).transpose()?;
        match journal {
            Some((journal, FORMAT)) => Ok(journal),
            _ => Err(Error::Usage(format!("{} has no journal: crawl never ran there.", directory.display()))),
        }
    }

    /// Opens the journal, or starts one. The caller holds the directory's lock.
    pub(super) fn create(directory: &Path) -> Result<Self> {
        let (journal, format) = Self::connect(directory, OpenFlags::SQLITE_OPEN_CREATE)?;
        if format == 0 {
            // A commit writes each page that it touches, and most touch a few rows.
            journal.connection.lock().execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;
            let schema = format!("{} PRAGMA user_version = {FORMAT}", include_str!("schema.sql"));
            journal.write(|tables| Ok(tables.execute_batch(&schema)?))?;
        }
        Ok(journal)
    }

    fn connect(directory: &Path, flags: OpenFlags) -> Result<(Self, u32)> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let path = directory.join(NAME);
        let open = |path: &Path, flags| {
            let connection = Connection::open_with_flags(path, flags)?;
            connection.pragma_query_value(None, "user_version", |row| row.get(0)).map(|format| (connection, format))
        };
        let (connection, format) = open(&path, flags).or_else(|error| {
            let is_forbidden = matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen));
            let uri = uri_at_rest(&path).filter(|_| is_forbidden).ok_or(error)?;
            open(uri.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
        })?;
        if format > FORMAT {
            return Err(Error::Newer(path, format));
        }
        // A power cut can then lose the last commits, but not damage the file. Each checkpoint syncs, so they are rare.
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 16000")?;
        connection.set_prepared_statement_cache_capacity(48);
        Ok((Self { directory: directory.to_owned(), connection: Mutex::new(connection) }, format))
    }

    /// The crawl directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Runs `work` in one transaction, and commits it.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN IMMEDIATE", work)
    }

    /// Runs `work` on one consistent view.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN", work)
    }

    fn transaction<T>(&self, begin: &str, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let connection = self.connection.lock();
        connection.prepare_cached(begin)?.execute([])?;
        let outcome = work(&connection).and_then(|value| {
            connection.prepare_cached("COMMIT")?.execute([])?;
            Ok(value)
        });
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK")?;
        }
        outcome
    }

    /// The document of that name, if there is one.
    pub fn document<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read(|tables| document(tables, name))
    }

    /// Keeps a document with the crawl, such as the outcome of a step that followed it.
    pub fn set_document(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(|tables| set_document(tables, name, value))
    }
}

/// Even to read, SQLite makes a log beside the file, which another user's folder or a read-only disk forbids. A journal
/// that has no log is whole in its one file, and this URI reads it so.
fn uri_at_rest(path: &Path) -> Option<String> {
    let has_log = path.with_file_name(format!("{NAME}-wal")).exists();
    let url = Url::from_file_path(path.canonicalize().ok()?).ok()?;
    (!has_log).then(|| format!("{url}?immutable=1"))
}

fn document<T: DeserializeOwned>(tables: &Connection, name: &str) -> Result<Option<T>> {
    let mut select = tables.prepare_cached("SELECT json FROM documents WHERE name = ?")?;
    let json: Option<String> = select.query_row([name], |row| row.get(0)).optional()?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

fn set_document(tables: &Connection, name: &str, value: &impl Serialize) -> Result<()> {
    let mut insert = tables.prepare_cached("INSERT OR REPLACE INTO documents VALUES (?, ?)")?;
    Ok(insert.execute((name, serde_json::to_string(value)?)).map(drop)?)
}
