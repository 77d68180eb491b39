//! Reads a file's entries, and does to each whatever needs no other: it trims, compacts and digests it.

use std::ops::{Range, RangeInclusive};
use std::{io, mem};

use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

use super::files::DataFile;
use super::{Form, Selection};
use crate::model::Granularity;
use crate::model::settings::Limits;
use crate::ocds::compile::{instant, pick};
use crate::ocds::upgrade::upgrade_entry;
use crate::ocds::{List, Version};
use crate::pipelines::{Found, read_entries};

/// How much of a large file is handed on at a time.
const PART_BYTES: usize = 512 << 10;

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

    /// Reads a file of any size.
    pub fn read_in_parts(&self, file: &DataFile, mut take: impl FnMut(Batch) -> io::Result<()>) -> io::Result<()> {
        let empty = || Batch::of(file, 2 * PART_BYTES);
        let mut batch = empty();
        let hand_on = |batch: &mut Batch| {
            let is_full = batch.text.len() + 100 * batch.problems.len() >= PART_BYTES;
            if is_full { take(mem::replace(batch, empty())) } else { Ok(()) }
        };
        self.fill(file, &mut batch, hand_on)?;
        take(batch)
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
        let mut version = Version::default();
        read_entries(&body, self.limits, |found| {
            match found {
                Found::Package(package) => {
                    let [declared] = pick(&package.metadata, ["version"]);
                    version = Version::of_package(declared.map(|json| json.trim_matches('"')));
                }
                Found::Release(entry) => self.add(batch, entry.text, List::Releases, version),
                Found::Record(entry) => self.add_record(batch, entry.text, version),
                Found::Other(entry) => {
                    batch.problems.push(format!("{}: left out, because it is no release or record", entry.place));
                }
                Found::Unreadable(error) => batch.problems.push(format!("left out: {error}")),
            }
            after_each(batch)
        })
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
        batch.entries.push(Entry { digest: xxh3_128(batch.text[start..].as_bytes()), span, list, version });
    }
}

impl Batch {
    fn of(file: &DataFile, capacity: usize) -> Self {
        Self { file: file.path.display().to_string(), text: String::with_capacity(capacity), ..Self::default() }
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

/// Appends a valid JSON object without the white space between its tokens, so that layout can't hide a repeat.
///
/// An object that is on one line, with no space around its first name, is taken to be compact already.
fn compact(json: &str, out: &mut String) {
    let bytes = json.as_bytes();
    let is_spaced = bytes.iter().skip_while(|byte| **byte != b':').nth(1) == Some(&b' ') || json.starts_with("{ ");
    if !is_spaced && memchr::memchr2(b'\n', b'\r', bytes).is_none() {
        return out.push_str(json);
    }
    let (mut kept_from, mut at) = (0, 0);
    while let Some(byte) = bytes.get(at) {
        if *byte == b'"' {
            at += 1;
            while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'"') {
                at += if *byte == b'\\' { 2 } else { 1 };
            }
            at += 1;
        } else if byte.is_ascii_whitespace() {
            out.push_str(&json[kept_from..at]);
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            kept_from = at;
        } else {
            at += 1;
        }
    }
    out.push_str(&json[kept_from..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_compacts_to_the_same_text() {
        let tight = r#"{"a":"é \" \\","b":[1.50,{}]}"#;
        for json in
            [tight, r#"{"a": "é \" \\", "b": [1.50, { }]}"#, "{\r\n\t\"a\" :\"é \\\" \\\\\",\n\"b\":[1.50,{}]\n}"]
        {
            let mut out = String::new();
            compact(json, &mut out);
            assert_eq!(out, tight);
        }
    }
}
