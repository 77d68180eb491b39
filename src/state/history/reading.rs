//! A history as mapped records with their intervals.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Date;
use rayon::prelude::*;
use rusqlite::Row;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::intervals::{Interval, Runs, Statement};
use super::{changed_key, find};
use crate::engine::{Error, Summary, directory};
use crate::model::{Keyed, Ranges, Record, Sighting};
use crate::state::{Result, State};

/// The bytes of raw records that are mapped together. The state is free for other processes between pages.
const PAGE: usize = 1 << 20;
const MOST_WARNINGS: u64 = 20;
const VERSIONS: &str = "SELECT key, json, urls.url, runs, set_aside FROM versions
    JOIN raws ON raws.id = raw JOIN urls ON urls.id = versions.url WHERE history = ?1 AND key";
const STAMPS: &str = "CREATE TEMPORARY TABLE stamps (key, interval, digest, PRIMARY KEY (key, interval)) WITHOUT ROWID";

/// Which of a history's intervals to read, and how.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The mapping. By default, it is the one that the crawl was made with.
    pub mapping: Option<Keyed>,
    /// Only these keys, if any are given.
    pub keys: Vec<String>,
    /// Only what differs from when it was last noted as exported.
    pub changed: bool,
}

/// The first and last days that an interval must touch.
type Days = (Option<Date>, Option<Date>);

/// What came of reading a history.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// The intervals given.
    pub given: u64,
    /// Those outside the dates.
    pub trimmed: u64,
    /// Records that the mapping finds invalid, and keys that there is no record of. Warnings name them.
    pub lost: u64,
}

/// A spider's keyed records, as they stood after one crawl.
pub struct History {
    state: State,
    id: Option<i64>,
    runs: Runs,
    keyed: Keyed,
    choice: Choice,
    days: Days,
}

struct Version {
    key: String,
    raw: String,
    url: String,
    runs: Ranges,
    set_aside: bool,
}

/// What one key gives.
#[derive(Default)]
struct Mapped {
    lines: Vec<Line>,
    trimmed: u64,
    faults: Vec<String>,
}

struct Line {
    number: usize,
    json: String,
    /// A digest of all but what moves with each sighting.
    stamp: i64,
}

impl History {
    /// Opens the history that a crawl of keyed records is part of. A sample's or a replay's is of that crawl alone.
    pub fn open(summary: &Summary, choice: Choice, days: Days) -> Result<Self> {
        let (spider, crawl) = (&summary.spider, summary.directory.canonicalize()?);
        let stored =
            summary.header.kind.keyed().ok_or_else(|| Error::Usage(format!("{spider} has no keyed records.")))?;
        let keyed = choice.mapping.as_ref().unwrap_or(stored).clone();
        if let Some(message) = changed_key(spider, stored, &keyed) {
            return Err(Error::Usage(message));
        }
        let crawls = crawl.parent().filter(|crawls| crawls.ends_with(spider));
        let state = match crawls.and_then(Path::parent) {
            Some(output) => State::fold(output, &crawl).and_then(|()| State::caught_up(output, spider))?,
            None => State::of_one(&crawl)?,
        };
        // An older crawl may have been resumed since the newest began.
        let is_latest = crawls.and_then(directory::latest).is_none_or(|latest| latest == crawl);
        let until = summary.started.filter(|_| !is_latest).unwrap_or(Timestamp::MAX);
        let id = find(&state.connection, spider, &keyed)?;
        let runs = id.map(|id| Runs::read(&state.connection, id, until)).transpose()?.unwrap_or_default();
        state.connection.execute_batch(STAMPS)?;
        Ok(Self { state, id, runs, keyed, choice, days })
    }

    /// Gives `each` every interval, as a JSON object on one line, in order of key. `watch` is told of each page's keys.
    pub fn read(
        &self,
        watch: impl Fn(u64) -> io::Result<()>,
        mut each: impl FnMut(&str) -> io::Result<()>,
    ) -> Result<Counts> {
        let mut counts = Counts::default();
        for key in std::collections::BTreeSet::from_iter(&self.choice.keys) {
            let page = self.page("= ?2", key)?;
            if page.is_empty() {
                counts.lose(&format!("there is no record with the key {key:?}"));
            }
            self.give(&page, &mut counts, &mut each)?;
        }
        let mut after = Some(String::new()).filter(|_| self.choice.keys.is_empty());
        while let Some(key) = after {
            let mut page = self.page("> ?2 ORDER BY key", &key)?;
            watch(self.give(&page, &mut counts, &mut each)?)?;
            after = page.pop().map(|version| version.key);
        }
        Ok(counts)
    }

    /// Notes that what has been read, of what had changed, is safely with its reader.
    pub fn note_exported(&self) -> Result<()> {
        if self.choice.changed {
            self.state.connection.execute("INSERT OR REPLACE INTO exported SELECT ?, * FROM stamps", [self.id])?;
        }
        Ok(())
    }

    /// Every version of some keys that meet the condition.
    fn page(&self, condition: &str, key: &str) -> Result<Vec<Version>> {
        let mut select = self.state.connection.prepare_cached(&format!("{VERSIONS} {condition}"))?;
        let (mut page, mut bytes) = (Vec::<Version>::new(), 0);
        for version in select.query_and_then((self.id, key), Version::from_row)? {
            let version = version?;
            if bytes > PAGE && page.last().is_some_and(|last| last.key != version.key) {
                break;
            }
            bytes += version.raw.len() + version.url.len();
            page.push(version);
        }
        Ok(page)
    }

    /// Returns how many keys the page has.
    fn give(&self, page: &[Version], counts: &mut Counts, each: &mut dyn FnMut(&str) -> io::Result<()>) -> Result<u64> {
        let (runs, keyed, days) = (&self.runs, &self.keyed, self.days);
        let keys = page.par_chunk_by(|one, other| one.key == other.key);
        let all: Vec<_> = keys.map(|versions| (&versions[0].key, map(versions, runs, keyed, days))).collect();
        for (key, mapped) in &all {
            counts.trimmed += mapped.trimmed;
            mapped.faults.iter().for_each(|fault| counts.lose(&format!("left out: {fault}")));
            for line in &mapped.lines {
                if !self.choice.changed || self.has_changed(key, line)? {
                    counts.given += 1;
                    each(&line.json)?;
                }
            }
        }
        Ok(all.len() as u64)
    }

    fn has_changed(&self, key: &str, line: &Line) -> Result<bool> {
        let mut stamp = self.state.connection.prepare_cached(
            "INSERT OR REPLACE INTO stamps SELECT ?2, ?3, ?4
             WHERE ?4 IS NOT (SELECT digest FROM exported WHERE history = ?1 AND key = ?2 AND interval = ?3)",
        )?;
        Ok(stamp.execute((self.id, key, line.number, line.stamp))? > 0)
    }
}

impl Counts {
    fn lose(&mut self, why: &str) {
        self.lost += 1;
        match self.lost {
            ..=MOST_WARNINGS => tracing::warn!("{why}"),
            lost if lost == MOST_WARNINGS + 1 => tracing::warn!("more records are left out: -v names them"),
            _ => tracing::debug!("{why}"),
        }
    }
}

impl Version {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        let (key, raw, url, runs, set_aside): (_, _, _, String, _) = row.try_into()?;
        Ok(Self { key, raw, url, runs: serde_json::from_str(&runs)?, set_aside })
    }
}

/// The lines of one key.
fn map(versions: &[Version], runs: &Runs, keyed: &Keyed, (from, until): Days) -> Mapped {
    let mut mapped = Mapped::default();
    let read = |version: &Version| {
        // One that was set aside has been reported already.
        let is_news = !version.set_aside && runs.include(&version.runs);
        let record = keyed.map(&version.raw, Sighting::ANY);
        record.map_err(|fault| mapped.faults.extend(is_news.then_some(fault))).ok().flatten()
    };
    let records: Vec<_> = versions.iter().map(read).collect();
    let statements = versions.iter().zip(&records).map(|(version, record)| Statement {
        content: record.as_ref().map(Record::digest),
        stated_day: record.as_ref().and_then(Record::stated_day),
        runs: &version.runs,
    });
    let statements: Vec<_> = statements.collect();
    for (interval, number) in runs.intervals(&statements).iter().zip(1..) {
        let (version, content) = (&versions[interval.latest], statements[interval.latest].content);
        let Some(record) = &records[interval.latest] else { continue };
        let Some([(start, start_type), (end, end_type)]) = ends(interval, record) else { continue };
        if from.is_some_and(|from| end < from) || until.is_some_and(|until| start > until) {
            mapped.trimmed += 1;
            continue;
        }
        let day = interval.samples.last().copied().unwrap_or(end);
        let (key, current) = (Value::from(&*version.key), interval.is_open());
        let samples: Vec<_> = interval.samples.iter().map(|day| format!("\"{day}\"")).collect();
        let json = format!(
            "{{\"key\":{key},\"interval\":{number},\"record\":{},\"start_date\":\"{start}\",\
             \"start_date_type\":\"{start_type}\",\"end_date\":\"{end}\",\"end_date_type\":\"{end_type}\",\
             \"current\":{current},\"sample_dates\":[{}]}}",
            record.to_json_as_seen(Sighting { url: &version.url, day }),
            samples.join(","),
        );
        let lasting = format!("{content:?} {start} {:?} {current}", (end_type != '>').then_some(end));
        mapped.lines.push(Line { number, json, stamp: xxh3_64(lasting.as_bytes()).cast_signed() });
    }
    mapped
}

/// An interval's start and end, each with how the true day compares with it. Stated dates win.
fn ends(interval: &Interval, record: &Record) -> Option<[(Date, char); 2]> {
    let (first, last) = (*interval.samples.first()?, *interval.samples.last()?);
    let stated = |name| record.date(name).map(|day| (day, '='));
    let inferred_end = interval.gone_by.map_or((last, '>'), |day| (day, '<'));
    Some([stated("start_date").unwrap_or((first, '<')), stated("end_date").unwrap_or(inferred_end)])
}
