//! Merges the releases of each contracting process into one compiled or versioned release.
//!
//! [`Releases::gather`] sorts all the releases by OCID and date, on disk if there are many. [`Releases::compile`] then
//! hands each process to a [`Merger`], on every core.

mod merge;
mod merged;
mod place;
#[cfg(test)]
mod tests;

use std::io;

pub use merge::{Form, Merger};
use place::{Placed, SortKey};
pub(crate) use place::{instant, pick};

use super::input::{Piece, process};
use super::parallel::in_order;
use super::schema::Schema;
use super::sorter::Sorter;
use super::{Source, Version};

/// In each warning that names something as missing from the result.
pub(crate) const LEFT_OUT: &str = "left out, because";

/// A process with more JSON than this is merged as it is read, so that its releases are never all in memory.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// What was compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The compiled or versioned releases written.
    pub processes: u64,
    /// The releases merged into them.
    pub releases: u64,
    /// The releases, or whole records, that couldn't be used. A warning names each.
    pub left_out: u64,
}

/// One contracting process, compiled.
#[derive(Debug)]
pub struct Compiled {
    /// The compiled or versioned release, as JSON on one line.
    pub json: String,
    /// How many releases went into it.
    pub releases: u64,
}

/// Releases, sorted and ready to merge.
pub struct Releases {
    sorter: Sorter,
    count: u64,
    left_out: u64,
}

impl Releases {
    /// Reads the releases of release packages, and those embedded in records.
    pub fn gather(source: impl Source, mut warn: impl FnMut(&str)) -> io::Result<Self> {
        let mut all = Self { sorter: Sorter::new(), count: 0, left_out: 0 };
        let work = |piece| match piece {
            Piece::Package(_) => Vec::new(),
            Piece::Entry(entry) => place::releases_of(entry),
        };
        process(source, work, |placements| {
            for placed in placements {
                match placed {
                    Placed::Release { key, version, json } => {
                        all.count += 1;
                        all.sorter.push(&key.0, &[&[version as u8], json.as_bytes()])?;
                    }
                    Placed::LeftOut(warning) => {
                        all.left_out += 1;
                        warn(&warning);
                    }
                    Placed::Note(warning) => warn(&warning),
                }
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Merges each process, by the rules of `schema` or else of each release's version, and gives it to `emit`.
    pub fn compile(
        self,
        form: Form,
        schema: Option<&Schema>,
        mut emit: impl FnMut(Compiled) -> io::Result<()>,
        mut warn: impl FnMut(&str),
    ) -> io::Result<Outcome> {
        let mut outcome = Outcome { left_out: self.left_out, ..Outcome::default() };
        in_order(
            |workers| {
                let mut submit = |process: Process| {
                    let bytes = process.bytes;
                    workers.submit(process, bytes)
                };
                let mut current: Option<Process> = None;
                self.sorter.drain(|key, value| {
                    let (ocid, dated) = SortKey::read(key)?;
                    current.take_if(|process| process.ocid != ocid).map_or(Ok(()), &mut submit)?;
                    let process = current.get_or_insert_with(|| Process::new(ocid, form));
                    process.add(Waiting::read(value, dated)?, schema);
                    Ok(())
                })?;
                current.map_or(Ok(()), submit)
            },
            |process| process.finish(schema),
            |(compiled, notes)| {
                notes.warnings.iter().for_each(|warning| warn(warning));
                outcome.left_out += notes.left_out;
                let Some(compiled) = compiled else { return Ok(()) };
                outcome.processes += 1;
                outcome.releases += compiled.releases;
                emit(compiled)
            },
        )?;
        Ok(outcome)
    }
}

/// A release that has come out of the sorter.
struct Waiting {
    version: Version,
    dated: bool,
    json: String,
}

impl Waiting {
    fn read(value: &[u8], dated: bool) -> io::Result<Self> {
        let (version, json) = value.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let version = if *version == Version::V1_0 as u8 { Version::V1_0 } else { Version::V1_1 };
        Ok(Self { version, dated, json: simdutf8::basic::from_utf8(json).map_err(io::Error::other)?.into() })
    }
}

#[derive(Default)]
struct Notes {
    warnings: Vec<String>,
    left_out: u64,
}

/// The releases of one OCID, oldest first.
struct Process {
    ocid: String,
    merger: Merger,
    waiting: Vec<Waiting>,
    waiting_bytes: usize,
    bytes: usize,
    seen: u64,
    notes: Notes,
}

impl Process {
    fn new(ocid: &str, form: Form) -> Self {
        let (merger, notes) = (Merger::new(ocid, form), Notes::default());
        Self { ocid: ocid.into(), merger, waiting: Vec::new(), waiting_bytes: 0, bytes: 0, seen: 0, notes }
    }

    fn add(&mut self, release: Waiting, schema: Option<&Schema>) {
        self.seen += 1;
        if self.waiting_bytes > MAX_WAITING_BYTES {
            self.merge_waiting(schema);
        }
        self.bytes += release.json.len();
        self.waiting_bytes += release.json.len();
        self.waiting.push(release);
    }

    fn merge_waiting(&mut self, schema: Option<&Schema>) {
        self.waiting_bytes = 0;
        for release in std::mem::take(&mut self.waiting) {
            if !release.dated && self.seen > 1 {
                self.leave_out(&release, "it has no readable date to order it among the others");
                continue;
            }
            match self.merger.add(&release.json, schema.unwrap_or_else(|| Schema::builtin(release.version))) {
                Ok(warnings) => warnings.iter().for_each(|warning| self.warn(&release, warning)),
                Err(error) => self.leave_out(&release, &error.to_string()),
            }
        }
    }

    fn leave_out(&mut self, release: &Waiting, reason: &str) {
        self.notes.left_out += 1;
        self.warn(release, &format!("{LEFT_OUT} {reason}"));
    }

    fn warn(&mut self, release: &Waiting, what: &str) {
        self.notes.warnings.push(format!("{}, release {}: {what}", self.ocid, place::id_of(&release.json)));
    }

    fn finish(mut self, schema: Option<&Schema>) -> (Option<Compiled>, Notes) {
        self.merge_waiting(schema);
        let releases = self.seen - self.notes.left_out;
        let mut json = String::with_capacity(self.bytes / self.seen as usize);
        self.merger.write(&mut json);
        ((releases > 0).then_some(Compiled { json, releases }), self.notes)
    }
}
