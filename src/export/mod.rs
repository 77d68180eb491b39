//! Turns a crawl into something usable.
//!
//! A [`Source`] gives a crawl's entries as JSON, each once, and a [`Target`] takes them.
//!
//! ```no_run
//! use crawl::export::{Replace, Selection, Source, Target};
//!
//! let limits = crawl::model::Settings::default().limits;
//! let source = Source::open("data/get/20200101_000000".as_ref(), Selection::default(), limits)?;
//! let target: Target = "releases.xlsx".parse().map_err(anyhow::Error::msg)?;
//! println!("{}", target.write(&source, Replace::Ours, &|_| Ok(()))?.describe(&target));
//! # anyhow::Ok(())
//! ```

mod files;
mod hand_off;
mod postgres;
pub(crate) mod process;
mod report;
mod source;
mod staging;
pub(crate) mod steps;
mod tables;
mod target;
#[cfg(test)]
mod tests;
pub(crate) mod upload;
mod wishes;

use std::io;
use std::path::Path;

use anyhow::Result;
pub(crate) use hand_off::HandOffs;
pub use hand_off::{HandOff, Site};
pub use postgres::{Database, Loaded};
pub use report::Report;
pub use source::{Form, Selection, Source, Tally};
pub use target::{FileFormat, Replace, Target};
pub use wishes::Wishes;

use crate::model::count;
pub use crate::state::Choice;

#[cfg(not(feature = "hand-offs"))]
fn needs_hand_offs(what: &str) -> String {
    needs_feature(what, "hand-offs")
}

/// Says how to get something that this build lacks.
#[cfg(not(all(feature = "hand-offs", feature = "cluster")))]
pub(crate) fn needs_feature(what: &str, feature: &str) -> String {
    format!("{what} needs the feature {feature}. Install it with: cargo install --locked --path . --features {feature}")
}

/// A piece of progress.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// This many more entries have been read.
    Read(u64),
    /// One more contracting process has been compiled.
    Compiled,
    /// One more entry or package is being checked against the schemas.
    Checked,
    /// Nothing that can be counted, as while a database has yet to answer.
    Waiting,
    /// More rows of the tables have been written.
    Wrote {
        /// How many more.
        rows: u64,
        /// How many there are in all.
        total: u64,
    },
}

/// Is told of each step, on the calling thread. An error stops the work, and leaves the target as it was.
pub type Watch<'a> = &'a dyn Fn(Step) -> io::Result<()>;

/// What an export did.
#[derive(Clone, Debug)]
pub struct Exported {
    /// What was read.
    pub tally: Tally,
    /// What the entries are, in the plural.
    pub noun: &'static str,
    /// How many tables they became, if any.
    pub tables: usize,
    /// What became of them, if they went to a database.
    pub loaded: Option<Loaded>,
}

impl Target {
    /// Fails if an export of one of the crawls in the folder `crawls` couldn't be written here. It blocks.
    pub fn check(&self, replace: Replace, crawls: &Path) -> Result<()> {
        match self {
            Self::Stdout => Ok(()),
            Self::File(format, path) => files::check(*format, path, replace, crawls),
            Self::Database(database) => database.check(),
        }
    }

    /// Writes a source's entries here. It blocks.
    pub fn write(&self, source: &Source, replace: Replace, watch: Watch<'_>) -> Result<Exported> {
        let exported = match self {
            Self::Stdout => files::write_lines(source, io::stdout().lock(), watch)?,
            Self::File(format, path) => files::write(source, *format, path, replace, watch)?,
            Self::Database(database) => database.load(source, replace, watch)?,
        };
        source.note_exported()?;
        Ok(exported)
    }
}

impl Exported {
    fn of(source: &Source, tally: Tally, tables: usize) -> Self {
        Self { tally, noun: source.noun(&tally), tables, loaded: None }
    }

    /// What went where, and what was left out, in one line.
    pub fn describe(&self, target: &Target) -> String {
        let Tally { entries, records, repeats, trimmed, undated, .. } = self.tally;
        let mut text = count(entries, self.noun);
        if records > 0 && self.noun != "records" {
            text += &format!(" from {}", count(records, "records"));
        }
        text += &match &self.loaded {
            Some(loaded) => format!(" to the table {} of {target}: {}", loaded.table, loaded.describe(entries)),
            None => format!(" to {target}"),
        };
        if self.tables > 0 {
            text += &format!(", in {}", count(self.tables as u64, "tables"));
        }
        let left_out = [
            (repeats, count(repeats, "exact repeats")),
            (trimmed, format!("{} outside the dates", count(trimmed, "entries"))),
            (undated, format!("{} with no readable date", count(undated, "entries"))),
        ];
        let left_out: Vec<_> = left_out.into_iter().filter(|(number, _)| *number > 0).map(|(_, text)| text).collect();
        if left_out.is_empty() { text } else { format!("{text}; left out {}", left_out.join(", ")) }
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
