//! Reads a file's entries, and does to each whatever needs no other: it trims, compacts and digests it.

use std::ops::{Range, RangeInclusive};
use std::{io, mem};

use crossbeam_channel::Sender;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

use super::compact::compact;
use super::files::DataFile;
use super::{Form, Selection};
use crate::json::{self, Walker};
use crate::model::settings::Limits;
use crate::model::{Body, Granularity};
use crate::ocds::compile::{instant, pick};
use crate::ocds::upgrade::upgrade_entry;
use crate::ocds::{List, Version};
use crate::pipelines::{Found, read_entries};

/// How much of a large file is handed on at a time.
const PART_BYTES: usize = 512 << 10;

/// How much of a value a warning quotes.
const QUOTED_BYTES: usize = 60;

/// The entries of a file, or of a part of one.
#[derive(Default)]
pub(super) struct Batch {
    pub file: String,
    pub text: String,
    pub entries: Vec<Entry>,
    pub problems: Vec<String>,
    pub records: u64,
    pub trimmed: u64,
    pub undated: u64,
}

pub(super) struct Entry {
    /// Where it is in the batch's text.
    pub span: Range<usize>,
    pub digest: u128,
    pub list: List,
    pub version: Version,
}

pub(super) struct Reader {
    selection: Selection,
    /// The instants that are kept, unless all are.
    dates: Option<RangeInclusive<u128>>,
    limits: Limits,
}

impl Reader {
    pub fn new(selection: Selection, limits: Limits) -> Self {
        let at = |time| instant(&Granularity::Datetime.format(time));
        let first = selection.from.and_then(|period| at(period.start()));
        let last = selection.until.and_then(|period| at(period.end())).map(|second| second + 999_999_999);
        let dates = first.or(last).map(|_| first.unwrap_or(0)..=last.unwrap_or(u128::MAX));
        Self { selection, dates, limits }
    }

    /// Reads a small file whole.
    pub fn read(&self, file: &DataFile) -> Batch {
        let mut batch = Batch::of(file, file.size as usize);
        if let Err(error) = self.fill(file, &mut batch, |_| Ok(())) {
            batch.problems.push(super::files::unreadable(error));
        }
        batch
    }

    /// Reads a file of any size, for as long as its parts are taken.
    pub fn read_in_parts(&self, file: &DataFile, parts: &Sender<Batch>) {
        let empty = || Batch::of(file, 2 * PART_BYTES);
        let mut batch = empty();
        let hand_on = |batch: &mut Batch| {
            let is_full = batch.text.len() + 100 * batch.problems.len() >= PART_BYTES;
            if is_full {
                parts.send(mem::replace(batch, empty())).map_err(|_| io::ErrorKind::Other.into())
            } else {
                Ok(())
            }
        };
        if let Err(error) = self.fill(file, &mut batch, hand_on) {
            batch.problems.push(super::files::unreadable(error));
        }
        parts.send(batch).ok();
    }

    fn fill(
        &self,
        file: &DataFile,
        batch: &mut Batch,
        mut after_each: impl FnMut(&mut Batch) -> io::Result<()>,
    ) -> io::Result<()> {
        let body = match file.open() {
            Ok(body) => body,
            Err(problem) => {
                batch.problems.push(problem);
                return Ok(());
            }
        };
        if file.is_listed() && !file.is_small() && !self.needs_versions() {
            return self.fill_in_one_pass(&body, batch, after_each);
        }
        let mut version = Version::default();
        read_entries(&body, self.limits, |found| {
            match found {
                Found::Package(package) => {
                    let [declared] = pick(&package.metadata, ["version"]);
                    version = Version::of_package(declared.map(|json| json.trim_matches('"')));
                }
                Found::Release(entry) => self.add(batch, entry.text, List::Releases, version),
                Found::Record(entry) => self.add_record(batch, entry.text, version),
                Found::Other(entry) => batch.leave_out(entry.text),
                Found::Unreadable(error) => batch.problems.push(format!("left out: {error}")),
            }
            after_each(batch)
        })
    }

    fn needs_versions(&self) -> bool {
        self.selection.version.is_none() && (self.selection.upgrade || self.selection.form == Form::Compiled)
    }

    /// Reads what is known to be one valid package, without first looking through it for its version.
    fn fill_in_one_pass(
        &self,
        package: &Body,
        batch: &mut Batch,
        mut after_each: impl FnMut(&mut Batch) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut walk = || {
            let mut walker = Walker::of(package, self.limits.max_value)?;
            let mut members = walker.object()?;
            while let Some(key) = members.next(&mut walker)? {
                let list = [List::Releases, List::Records].into_iter().find(|list| list.key() == key.name());
                let (Some(list), Some(b'[')) = (list, walker.peek()?) else {
                    walker.skip()?;
                    continue;
                };
                let mut items = walker.array()?;
                while items.next(&mut walker)? {
                    match (walker.value()?, list) {
                        (other, _) if !other.starts_with('{') => batch.leave_out(other),
                        (release, List::Releases) => self.add(batch, release, list, Version::default()),
                        (record, List::Records) => self.add_record(batch, record, Version::default()),
                    }
                    after_each(batch)?;
                }
            }
            Ok(())
        };
        walk().map_err(io::Error::other::<json::Error>)
    }

    fn add_record(&self, batch: &mut Batch, record: &str, version: Version) {
        batch.records += 1;
        if self.selection.form != Form::Releases {
            return self.add(batch, record, List::Records, version);
        }
        let mut releases = releases_of(record);
        releases
            .retain(|release| release.starts_with('{') && !matches!(pick(release, ["url", "ocid"]), [Some(_), None]));
        if releases.is_empty() {
            let [ocid] = pick(record, ["ocid"]);
            let ocid = ocid.unwrap_or("with no ocid");
            batch.problems.push(format!("the record {ocid} is left out: it has no compiled or embedded release"));
        }
        releases.into_iter().for_each(|release| self.add(batch, release, List::Releases, version));
    }

    fn add(&self, batch: &mut Batch, json: &str, list: List, version: Version) {
        if let Some(dates) = &self.dates {
            let date = match list {
                List::Releases => date_of(json),
                List::Records => releases_of(json).into_iter().filter_map(date_of).max(),
            };
            match date {
                None => return batch.undated += 1,
                Some(date) if !dates.contains(&date) => return batch.trimmed += 1,
                Some(_) => {}
            }
        }
        let (start, mut version) = (batch.text.len(), self.selection.version.unwrap_or(version));
        match (self.selection.upgrade && version == Version::V1_0).then(|| upgrade_entry(json, list)) {
            None => compact(json, &mut batch.text),
            Some(Ok(upgraded)) => {
                upgraded.warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", batch.file));
                batch.text.push_str(&upgraded.json);
                version = Version::V1_1;
            }
            Some(Err(error)) => return batch.problems.push(format!("left out, because it can't be upgraded: {error}")),
        }
        let span = start..batch.text.len();
        batch.entries.push(Entry { digest: xxh3_128(&batch.text.as_bytes()[start..]), span, list, version });
    }
}

impl Batch {
    fn of(file: &DataFile, capacity: usize) -> Self {
        Self { file: file.path.display().to_string(), text: String::with_capacity(capacity), ..Self::default() }
    }

    /// Notes a value that is no release or record, unless it is null.
    fn leave_out(&mut self, json: &str) {
        if json != "null" {
            let start = json[..json.floor_char_boundary(QUOTED_BYTES)].replace(char::is_control, " ");
            self.problems.push(format!("left out, because it is no release or record: {start}"));
        }
    }
}

/// A record's compiled release, or else the items of its `releases`.
fn releases_of(record: &str) -> Vec<&str> {
    match pick(record, ["compiledRelease", "releases"]) {
        [Some(compiled), _] => vec![compiled],
        [None, list] => {
            let items: Vec<&RawValue> = list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default();
            items.into_iter().map(RawValue::get).collect()
        }
    }
}

fn date_of(release: &str) -> Option<u128> {
    let [date] = pick(release, ["date"]);
    instant(&serde_json::from_str::<String>(date?).ok()?)
}
