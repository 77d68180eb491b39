//! The truth about a crawl, read from its journal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;

use super::failures::{self, FailureGroup};
use super::journal::{HandOffStatus, Header, Journal};
use super::{Ending, Result, directory};
use crate::model::{Cause, DateRange, Keys};

/// What a crawl has, and what it lacks.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The spider's name.
    pub spider: String,
    /// The crawl directory.
    pub directory: PathBuf,
    /// Whether everything that was due is stored.
    pub complete: bool,
    /// Whether a process is working on it now.
    pub running: bool,
    /// Why its last run ended. `None` if that is still going, or was killed.
    pub ending: Option<Ending>,
    /// When its last run began.
    pub started: Option<Timestamp>,
    /// When its last run ended.
    pub ended: Option<Timestamp>,
    /// The dates that it last asked for.
    pub range: Option<DateRange>,
    /// Requests that are settled.
    pub requests: u64,
    /// Requests that are still to be made.
    pub queued: u64,
    /// Data files.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// The entries in them.
    pub entries: u64,
    /// What the entries are: releases, say.
    pub entry_kind: &'static str,
    /// Things that were due and aren't stored.
    pub failures: u64,
    /// Things that aren't stored, by a known habit of the publisher.
    pub expected: u64,
    /// How many of both kinds have their bytes set aside.
    pub set_aside: u64,
    /// Both kinds, by cause.
    pub groups: Vec<FailureGroup>,
    /// How many warnings there were.
    pub warnings: u64,
    /// The spider's own counts.
    pub counts: BTreeMap<String, u64>,
    /// What its last update did, if it had one.
    pub update: Option<Changes>,
    /// How the work that follows it stands.
    pub hand_offs: Vec<HandOffStatus>,
    /// The journal's description of the crawl.
    #[serde(skip)]
    pub header: Header,
}

/// What an update did to a crawl's files.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub struct Changes {
    /// Files that it added.
    pub new: u64,
    /// Files that it replaced.
    pub changed: u64,
    /// Files that are as they were.
    pub unchanged: u64,
    /// Entries that the source no longer gives, and that extra files keep.
    pub kept_entries: u64,
}

/// How a run went, from best to worst.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Everything that was due is stored.
    Complete,
    /// Something due is missing.
    Incomplete,
    /// Something failed and nothing is stored, or this machine failed.
    Failed,
    /// The user stopped it.
    Interrupted,
}

impl Outcome {
    /// The process's exit status.
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Complete => 0,
            Self::Incomplete => 3,
            Self::Failed => 1,
            Self::Interrupted => 130,
        }
    }
}

impl Summary {
    /// Reads the summary of a crawl, which may be running.
    pub fn read(directory: &Path) -> Result<Self> {
        Ok(Self { running: directory::is_locked(directory), ..Self::of(&Journal::open(directory)?)? })
    }

    pub(super) fn of(journal: &Journal) -> Result<Self> {
        let header = journal.header()?;
        let mut summary = journal.read(|tables| Self::count(tables, journal.directory(), header))?;
        summary.hand_offs = journal.hand_offs()?;
        let drained = summary.header.all_started && summary.queued == 0;
        let damaged = summary.groups.iter().flat_map(|group| &group.examples).any(|one| one.cause == Cause::Damaged);
        summary.complete = match summary.ending {
            Some(Ending::SampleFull) => !damaged,
            None | Some(Ending::Fatal(_)) => false,
            Some(_) => drained && summary.failures == 0 && !summary.found_nothing(),
        };
        Ok(summary)
    }

    fn count(tables: &Connection, directory: &Path, header: Header) -> Result<Self> {
        fn one<T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>>(tables: &Connection, sql: &str) -> Result<T> {
            Ok(tables.query_row(sql, [], |row| row.try_into())?)
        }
        let last_run = "SELECT started, ended, ending FROM runs ORDER BY id DESC LIMIT 1";
        let (started, ended, ending): (Option<String>, Option<String>, Option<String>) =
            tables.query_row(last_run, [], |row| row.try_into()).optional()?.unwrap_or_default();
        let (all, queued): (u64, u64) =
            one(tables, "SELECT (SELECT count(*) FROM requests), (SELECT count(*) FROM requests WHERE state = 0)")?;
        let (files, bytes, entries, new, touched, kept, kept_entries): (u64, u64, u64, u64, u64, u64, u64) = one(
            tables,
            &format!(
                "SELECT count(*), coalesce(sum(size), 0), coalesce(sum(entries), 0),
                     count(*) FILTER (WHERE created_run >= {0} AND NOT kept),
                     count(*) FILTER (WHERE changed_run >= {0} AND NOT kept),
                     count(*) FILTER (WHERE kept), coalesce(sum(entries * kept), 0)
                 FROM files WHERE digest IS NOT NULL",
                header.pass
            ),
        )?;
        let (errors, expected, set_aside): (u64, u64, u64) =
            one(tables, "SELECT count(*), count(*) FILTER (WHERE expected), count(set_aside) FROM errors")?;
        let (warnings,) = one(tables, "SELECT count(*) FROM notes WHERE number IS NULL")?;
        let mut counts = tables.prepare(
            "SELECT text, sum(number) FROM notes WHERE number IS NOT NULL GROUP BY text
             UNION ALL SELECT 'requests that found nothing', count(*) FROM marks WHERE NOT hit HAVING count(*) > 0",
        )?;
        let changes = Changes { new, changed: touched - new, unchanged: files - touched - kept, kept_entries };
        Ok(Self {
            spider: header.spider.clone(),
            directory: directory.to_owned(),
            complete: false,
            running: false,
            ending: ending.as_deref().map(serde_json::from_str).transpose()?,
            started: started.and_then(|time| time.parse().ok()),
            ended: ended.and_then(|time| time.parse().ok()),
            range: header.plan.range,
            requests: all - queued,
            queued,
            files,
            bytes,
            entries,
            entry_kind: header.kind.entries(),
            failures: errors - expected,
            expected,
            set_aside,
            groups: failures::groups(tables)?,
            warnings,
            counts: counts.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?,
            update: header.updating.then_some(changes),
            hand_offs: Vec::new(),
            header,
        })
    }

    /// Whether everything that was due is stored.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether it went through the source and got no data, where that can't be right. Only a chosen range, a
    /// part of an incrementer or a refresh can be truly empty, and not if the publisher's only answers were errors.
    pub fn found_nothing(&self) -> bool {
        let plan = &self.header.plan;
        let may_be_empty = plan.dated || (plan.is_partial() && !matches!(plan.keys, Some(Keys::Named(_))));
        let walked = self.header.all_started && self.queued == 0 && self.failures == 0;
        walked && self.files == 0 && (!may_be_empty || self.expected > 0)
    }

    /// Whether it is complete and its hand-offs are done, so that there is nothing to resume.
    pub fn is_finished(&self) -> bool {
        self.outcome() == Outcome::Complete
    }

    /// How its last run went, with its hand-offs.
    pub fn outcome(&self) -> Outcome {
        self.hand_offs.iter().map(|hand_off| hand_off.state.outcome()).fold(self.crawl_outcome(), Outcome::max)
    }

    fn crawl_outcome(&self) -> Outcome {
        match &self.ending {
            _ if self.complete => Outcome::Complete,
            Some(Ending::Interrupted) => Outcome::Interrupted,
            Some(Ending::Fatal(_)) => Outcome::Failed,
            None | Some(Ending::OutOfTime) => Outcome::Incomplete,
            _ if self.files == 0 => Outcome::Failed,
            _ => Outcome::Incomplete,
        }
    }
}
