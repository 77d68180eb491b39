//! The outbox: which files have been announced to another system.
//!
//! A file is entered before its message is sent, and confirmed afterwards, so a kill can repeat a message but not lose
//! one. Entries go by name and digest, as a file's number may be reused once it is removed.

use super::{Journal, StoredFile};
use crate::engine::Result;

const IS_NEW: &str = "id > ?1 AND digest IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.name = files.name AND outbox.digest = files.digest)";
/// Until its request is done, a file may yet be replaced or removed. So may a kept file, until the run ends.
const IS_SETTLED: &str = "NOT kept AND (SELECT state FROM requests WHERE requests.id = files.request) = 1";

/// A message about one version of a file.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Announcement {
    /// Where that version is, within the crawl directory.
    pub path: String,
    /// The URL that it came from.
    pub url: String,
}

/// Which files may be announced.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Readiness {
    /// Those that the running crawl won't change.
    Settled,
    /// All of them, as the crawl has ended.
    All,
}

impl Journal {
    /// The files whose present content isn't in the outbox.
    pub fn unannounced(&self, readiness: Readiness, after: i64) -> impl Iterator<Item = Result<StoredFile>> {
        let ready = if readiness == Readiness::Settled { IS_SETTLED } else { "1" };
        self.files_where(&format!("{IS_NEW} AND {ready}"), after, 0)
    }

    /// Whether the outbox has another version of this file.
    pub fn is_revision(&self, file: &StoredFile) -> Result<bool> {
        self.read(|tables| Ok(tables.prepare_cached("SELECT 1 FROM outbox WHERE name = ?")?.exists([&file.name])?))
    }

    /// Enters files in the outbox, unconfirmed.
    pub fn enter_in_outbox(&self, files: &[(StoredFile, Announcement)]) -> Result<()> {
        self.write(|tables| {
            let mut insert =
                tables.prepare_cached("INSERT INTO outbox (name, digest, path, url) VALUES (?, ?, ?, ?)")?;
            files.iter().try_for_each(|(file, Announcement { path, url })| {
                Ok(insert.execute((&file.name, file.digest.map(u128::to_be_bytes), path, url)).map(drop)?)
            })
        })
    }

    /// The announcements that may not have arrived.
    pub fn unconfirmed(&self) -> Result<Vec<Announcement>> {
        self.read(|tables| {
            let mut select = tables.prepare_cached("SELECT path, url FROM outbox WHERE NOT confirmed")?;
            let rows = select.query_map([], |row| Ok(Announcement { path: row.get(0)?, url: row.get(1)? }))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Records that every announcement in the outbox has arrived.
    pub fn confirm_outbox(&self) -> Result<()> {
        self.write(|tables| Ok(tables.execute("UPDATE outbox SET confirmed = 1 WHERE NOT confirmed", []).map(drop)?))
    }

    /// How many announcements have arrived.
    pub fn announced(&self) -> Result<u64> {
        self.read(|tables| Ok(tables.query_row("SELECT count(*) FROM outbox WHERE confirmed", [], |row| row.get(0))?))
    }

    /// Forgets every announcement, for a new receiver.
    pub fn empty_outbox(&self) -> Result<()> {
        self.write(|tables| Ok(tables.execute("DELETE FROM outbox", []).map(drop)?))
    }
}
