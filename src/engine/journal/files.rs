//! The table of data files.

use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::Journal;
use crate::engine::Result;
use crate::model::{Draft, layout};

const COLUMNS: &str = "id, name, request, place, attempt, size, digest, entries, kept, changed_run";

/// A data file, as the journal has it.
#[derive(Clone, Debug)]
pub struct StoredFile {
    /// Its number in the journal, which grows as files are stored.
    pub id: i64,
    /// Its own name.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its XXH3-128, unless it was found missing or damaged.
    pub digest: Option<u128>,
    /// How many entries it holds.
    pub entries: u64,
    /// Whether it holds entries that an update no longer found at the source.
    pub kept: bool,
    /// The run that last changed it.
    pub changed_run: u64,
    pub(in crate::engine) request: i64,
    pub(in crate::engine) place: String,
    pub(in crate::engine) attempt: i64,
}

/// Whose a file is.
#[derive(Clone, Copy)]
pub struct Origin {
    pub request: i64,
    pub attempt: i64,
    pub run: u64,
}

impl StoredFile {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            name: row.get(1)?,
            request: row.get(2)?,
            place: row.get(3)?,
            attempt: row.get(4)?,
            size: row.get(5)?,
            digest: row.get::<_, Option<[u8; 16]>>(6)?.map(u128::from_be_bytes),
            entries: row.get(7)?,
            kept: row.get(8)?,
            changed_run: row.get(9)?,
        })
    }
}

impl Journal {
    /// Where the data file of that name is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(layout::data_path(name))
    }

    /// Every data file after the one numbered `after`, in the order stored. It holds few in memory at a time.
    pub fn files_after(&self, after: i64) -> impl Iterator<Item = Result<StoredFile>> {
        self.files_where("id > ?1", after, 0)
    }

    /// Whether the crawl has a data file of that name.
    pub fn has_file(&self, name: &str) -> Result<bool> {
        Ok(self.read(|tables| named(tables, name))?.is_some())
    }

    /// The URL that a file came from.
    pub fn url_of(&self, file: &StoredFile) -> Result<String> {
        self.read(|tables| {
            let mut select = tables.prepare_cached("SELECT request ->> 'url' FROM requests WHERE id = ?")?;
            Ok(select.query_row([file.request], |row| row.get(0))?)
        })
    }

    /// The files that meet `condition`, in which `?1` is the last number seen and `?2` is `value`.
    pub(in crate::engine) fn files_where(
        &self,
        condition: &str,
        mut after: i64,
        value: u64,
    ) -> impl Iterator<Item = Result<StoredFile>> + use<'_> {
        let sql = format!("SELECT {COLUMNS} FROM files WHERE {condition} AND ?2 = ?2 ORDER BY id LIMIT 512");
        let mut batch = Vec::new().into_iter();
        std::iter::from_fn(move || {
            if batch.len() == 0 {
                match self.read(|tables| select(tables, &sql, (after, value))) {
                    Ok(files) => batch = files.into_iter(),
                    Err(error) => {
                        after = i64::MAX;
                        return Some(Err(error));
                    }
                }
            }
            batch.next().inspect(|file| after = file.id).map(Ok)
        })
    }
}

fn select(tables: &Connection, sql: &str, values: impl rusqlite::Params) -> Result<Vec<StoredFile>> {
    Ok(tables.prepare_cached(sql)?.query_map(values, StoredFile::from_row)?.collect::<Result<_, _>>()?)
}

/// Takes `name` for a draft, and says whether it was free.
pub fn insert(tables: &Connection, name: &str, draft: &Draft, origin: Origin, kept: bool) -> Result<bool> {
    let mut insert = tables.prepare_cached(
        "INSERT OR IGNORE INTO files (name, request, place, attempt, size, digest, entries, time, created_run, changed_run, kept)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, unixepoch(), ?8, ?8, ?9)",
    )?;
    let Draft { place, size, digest, entries, .. } = draft;
    let values =
        params![name, origin.request, place, origin.attempt, size, digest.to_be_bytes(), entries, origin.run, kept];
    Ok(insert.execute(values)? == 1)
}

/// Records that a file's request has made it again.
pub fn replace(tables: &Connection, id: i64, draft: &Draft, origin: Origin) -> Result<()> {
    tables
        .prepare_cached(
            "UPDATE files SET attempt = ?2, size = ?3, entries = ?4, time = unixepoch(),
                 changed_run = iif(digest IS ?5, changed_run, ?6), digest = ?5
             WHERE id = ?1",
        )?
        .execute((id, origin.attempt, draft.size, draft.entries, draft.digest.to_be_bytes(), origin.run))?;
    Ok(())
}

/// Records a second name for a file's present content, as kept, and says whether that name was free.
pub fn copy_as_kept(tables: &Connection, id: i64, name: &str, run: u64) -> Result<bool> {
    let mut insert = tables.prepare_cached(
        "INSERT OR IGNORE INTO files (name, request, place, attempt, size, digest, entries, time, created_run, changed_run, kept)
         SELECT ?2, request, place, attempt, size, digest, entries, time, ?3, ?3, 1 FROM files WHERE id = ?1",
    )?;
    Ok(insert.execute((id, name, run))? == 1)
}

pub fn named(tables: &Connection, name: &str) -> Result<Option<StoredFile>> {
    let mut select = tables.prepare_cached(&format!("SELECT {COLUMNS} FROM files WHERE name = ?"))?;
    Ok(select.query_row([name], StoredFile::from_row).optional()?)
}

/// Some of the files that a request made before, and that this attempt hasn't.
pub fn stale(tables: &Connection, origin: Origin, after: i64) -> Result<Vec<StoredFile>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM files WHERE request = ? AND id > ? AND attempt <> ? AND NOT kept ORDER BY id LIMIT 512"
    );
    select(tables, &sql, (origin.request, after, origin.attempt))
}

pub fn remove(tables: &Connection, id: i64) -> Result<()> {
    tables.prepare_cached("DELETE FROM files WHERE id = ?")?.execute([id])?;
    Ok(())
}
