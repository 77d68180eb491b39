//! What a crawl is: its spider, its frozen plan, and how far its first requests have been queued.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Journal, document, set_document};
use crate::engine::{Error, Result};
use crate::model::{DateRange, Kind, OcdsVersion, Plan};

/// The journal's own description of its crawl. It holds no secrets.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Header {
    /// The spider's name.
    pub spider: String,
    /// What its files hold.
    pub kind: Kind,
    /// The version of the standard that they follow, if they follow one.
    pub ocds_version: OcdsVersion,
    /// The words of the command that carries it on, less the directory and `--resume`.
    pub command: Vec<String>,
    /// The URLs or files that the user named, if any, and where their next links are.
    pub targets: Vec<String>,
    /// The current pass: the number of the run that began it.
    pub pass: u64,
    /// The current pass's plan.
    pub plan: Plan,
    /// The range that the user chose for it, which an update narrows.
    pub chosen: Option<DateRange>,
    /// Whether it is an update: it asks conditionally, and keeps what the source has dropped.
    pub updating: bool,
    /// How many of its first requests have been queued.
    pub started: usize,
    /// Whether that is all of them.
    pub all_started: bool,
    /// The dates that earlier passes have asked for.
    pub covered: Option<DateRange>,
    /// The range by which requests left over from earlier passes are parsed. With none, they take everything.
    pub backlog_range: Option<DateRange>,
    /// The last run whose new files have been compared with the kept ones.
    pub reconciled_run: u64,
    /// Whether its files were made from another crawl's.
    pub derived: bool,
}

impl Header {
    pub(in crate::engine) fn read(tables: &Connection) -> Result<Option<Self>> {
        document(tables, "header")
    }

    pub(in crate::engine) fn write(&self, tables: &Connection) -> Result<()> {
        set_document(tables, "header", self)
    }

    pub(in crate::engine) fn update(tables: &Connection, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut header = Self::read(tables)?.unwrap_or_default();
        change(&mut header);
        header.write(tables)
    }
}

impl Journal {
    /// What the crawl is.
    pub fn header(&self) -> Result<Header> {
        let empty = || Error::Usage(format!("The crawl in {} never began. Run it again.", self.directory.display()));
        self.read(Header::read)?.ok_or_else(empty)
    }
}
