//! A crawl's entries, as JSON, each once.
//!
//! Files are read on every core, in the order that they were stored. Repeats are dropped on the calling thread.

mod batch;
mod compact;
pub(super) mod files;
mod in_order;
mod seen;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Step, Watch};
use crate::engine::{self, Summary, journal};
use crate::model::settings::Limits;
use crate::model::{Kind, Period};
use crate::ocds::compile::{self, Releases};
use crate::ocds::flatten::Subject;
use crate::ocds::schema::Schema;
use crate::ocds::{Package, Part, Version, Visit};
use crate::state::{Choice, History};
use batch::Reader;
use in_order::each_batch;
pub(super) use seen::Seen;

/// What an exported entry is.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Form {
    /// A release or a record, as it is stored.
    #[default]
    Stored,
    /// A release. A record gives its `compiledRelease`, or if it has none, the releases that it embeds.
    Releases,
    /// A compiled release for each contracting process.
    Compiled,
}

/// Which entries to export, and in what form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    /// What an entry is.
    pub form: Form,
    /// Leaves out the entries dated before this.
    pub from: Option<Period>,
    /// Leaves out the entries dated after this.
    pub until: Option<Period>,
    /// The version to take every release for, whatever its package says.
    pub version: Option<Version>,
    /// Upgrades OCDS 1.0 to 1.1.
    pub upgrade: bool,
}

/// What came of reading a source.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Tally {
    /// The entries given.
    pub entries: u64,
    /// The records among the stored entries that were read.
    pub records: u64,
    /// Exact repeats, which were dropped.
    pub repeats: u64,
    /// Entries outside the selection's dates.
    pub trimmed: u64,
    /// Entries that were left out because dates were selected, and they have no readable one.
    pub undated: u64,
    /// Files and entries that are missing, damaged or unusable. A warning names each.
    pub lost: u64,
}

/// The entries of one crawl.
#[derive(Clone)]
pub struct Source {
    directory: PathBuf,
    summary: Option<Summary>,
    selection: Selection,
    limits: Limits,
    /// What is read in place of its files, if they hold keyed records.
    history: Option<Arc<Mutex<History>>>,
}

impl Source {
    /// Opens a crawl directory. If it has no journal, as when another tool made it, its `.json` files are the data.
    pub fn open(directory: &Path, selection: Selection, limits: Limits) -> Result<Self, engine::Error> {
        Self::choosing(directory, selection, Choice::default(), limits)
    }

    /// As [`Source::open`]. A crawl of keyed records gives the intervals of its spider's history, as `choice` says.
    pub fn choosing(
        directory: &Path,
        selection: Selection,
        choice: Choice,
        limits: Limits,
    ) -> Result<Self, engine::Error> {
        let summary = journal::exists(directory).then(|| Summary::read(directory)).transpose()?;
        if summary.as_ref().is_some_and(|summary| summary.header.kind == Kind::Files) {
            let directory = directory.display();
            return Err(engine::Error::Usage(format!("{directory} holds plain files, which have no entries.")));
        }
        let refusal = |why| Err(engine::Error::Usage(format!("{} holds {why}.", directory.display())));
        let history = match summary.as_ref().filter(|summary| summary.header.kind.keyed().is_some()) {
            Some(_) if selection.form == Form::Compiled => {
                return refusal("keyed records, and only OCDS can be compiled");
            }
            Some(summary) => {
                let days = (selection.from.map(|from| from.start().date()), selection.until.map(|it| it.end().date()));
                Some(Arc::new(History::open(summary, choice, days)?.into()))
            }
            None if choice.changed || !choice.keys.is_empty() => {
                return refusal("no keyed records, which --identifier and --changed are for");
            }
            None => None,
        };
        Ok(Self { directory: directory.to_owned(), summary, selection, limits, history })
    }

    /// Whether its entries are the intervals of keyed records.
    pub(super) fn is_keyed(&self) -> bool {
        self.history.is_some()
    }

    /// Notes that what was read has reached its target, so that it no longer counts as changed.
    pub(super) fn note_exported(&self) -> Result<(), engine::Error> {
        self.history.iter().try_for_each(|history| history.lock().note_exported())
    }

    /// The same crawl, with its entries as [`Form::Releases`] unless they are compiled.
    pub fn of_releases(&self) -> Self {
        let form = if self.selection.form == Form::Compiled { Form::Compiled } else { Form::Releases };
        Self { selection: Selection { form, ..self.selection }, ..self.clone() }
    }

    /// Which entries it gives.
    pub fn selection(&self) -> Selection {
        self.selection
    }

    /// The crawl directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// What the journal says, if there is one.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// Whether the crawl is known to lack something that was due.
    pub fn is_incomplete(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| !summary.complete)
    }

    /// What the entries are, for making tables of them.
    pub(super) fn subject(&self) -> Subject<'static> {
        if self.is_keyed() {
            return Subject { name: "records", keys: &["key", "interval"], schema: None };
        }
        Subject { name: "releases", keys: &["ocid", "id"], schema: Some(Schema::builtin(Version::V1_1)) }
    }

    /// What the entries are called, in the plural, once they have been read.
    pub(super) fn noun(&self, tally: &Tally) -> &'static str {
        match self.selection.form {
            _ if self.is_keyed() => "records",
            Form::Compiled => "compiled releases",
            Form::Stored if tally.records > 0 => "records",
            Form::Stored | Form::Releases => "releases",
        }
    }

    /// Gives `each` every entry, as a JSON object on one line, and logs a warning for whatever can't be read.
    pub fn read(&self, watch: Watch<'_>, mut each: impl FnMut(&str) -> io::Result<()>) -> io::Result<Tally> {
        if let Some(history) = &self.history {
            let counts = history.lock().read(|keys| watch(Step::Read(keys)), each)?;
            return Ok(Tally { entries: counts.given, trimmed: counts.trimmed, lost: counts.lost, ..Tally::default() });
        }
        if self.selection.form != Form::Compiled {
            return self.read_distinct(watch, |json, _, _| each(json));
        }
        let warn = |warning: &str| tracing::warn!("{warning}");
        let mut tally = Tally::default();
        let distinct = |visit: Visit| {
            let read = self.read_distinct(watch, |json, entry, file| {
                visit(Part::Package(Package {
                    name: file.into(),
                    list: entry.list,
                    version: entry.version,
                    shell: None,
                }))?;
                visit(Part::Entry(json))
            });
            read.map(|read| tally = read)
        };
        let releases = Releases::gather(distinct, warn)?;
        let emit = |compiled: compile::Compiled| watch(Step::Compiled).and_then(|()| each(&compiled.json));
        let outcome = releases.compile(compile::Form::Compiled, None, emit, warn)?;
        Ok(Tally { entries: outcome.processes, lost: tally.lost + outcome.left_out, ..tally })
    }

    fn read_distinct(
        &self,
        watch: Watch<'_>,
        mut each: impl FnMut(&str, &batch::Entry, &str) -> io::Result<()>,
    ) -> io::Result<Tally> {
        let reader = Reader::new(self.selection, self.limits);
        let (mut tally, mut seen) = (Tally::default(), Seen::new());
        each_batch(&self.directory, &reader, |batch| {
            watch(Step::Read(batch.entries.len() as u64))?;
            batch.problems.iter().for_each(|problem| tracing::warn!("{}: {problem}", batch.file));
            tally.lost += batch.problems.len() as u64;
            tally.records += batch.records;
            tally.trimmed += batch.trimmed;
            tally.undated += batch.undated;
            for entry in &batch.entries {
                if seen.insert(entry.digest).map_err(io::Error::other)? {
                    tally.entries += 1;
                    each(&batch.text[entry.span.clone()], entry, &batch.file)?;
                } else {
                    tally.repeats += 1;
                }
            }
            Ok(())
        })?;
        Ok(tally)
    }
}
