//! Works out when each statement about a key held, from the runs that saw it and the complete ones that didn't.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rusqlite::Connection;

use crate::model::Ranges;
use crate::state::Result;

/// A history's runs, by number, and the passes that they make up, oldest first.
#[derive(Debug, Default)]
pub(super) struct Runs {
    runs: BTreeMap<u64, Run>,
    passes: Vec<Pass>,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    time: Timestamp,
    day: Date,
    pass: usize,
}

#[derive(Debug)]
struct Pass {
    began: Timestamp,
    scope: String,
    /// The run in which it had seen everything, if it did.
    completed: Option<Run>,
}

/// One raw version of a record, as a mapping reads it.
pub(super) struct Statement<'a> {
    /// The digest of what it states. With none, it is invalid or skipped: it is there, but says nothing.
    pub content: Option<u128>,
    /// The day on which it says that it held.
    pub stated_day: Option<Date>,
    pub runs: &'a Ranges,
}

/// A time during which a key had one content.
#[derive(Debug)]
pub(super) struct Interval {
    content: u128,
    /// Which statement was seen last.
    pub latest: usize,
    pub samples: BTreeSet<Date>,
    /// The day of the first complete crawl that lacked it.
    pub gone_by: Option<Date>,
    /// Whether the key has since been seen without this content.
    pub superseded: bool,
    last_seen: Timestamp,
    /// For each scope in which it was seen, one such pass.
    scopes: Vec<usize>,
}

/// A statement's sighting, or with no statement, the end of a complete pass.
type Event = (Run, Option<usize>);

impl Runs {
    /// The runs that began by `until`.
    pub fn read(tables: &Connection, history: i64, until: Timestamp) -> Result<Self> {
        let mut select = tables.prepare(
            "SELECT number, time, pass, scope, complete FROM runs WHERE history = ? AND time <= ? ORDER BY 3, 2",
        )?;
        let mut all = Self::default();
        for row in select.query_map((history, until.as_microsecond()), |row| row.try_into())? {
            let (number, time, began, scope, complete): (u64, i64, i64, String, bool) = row?;
            let instant = |time| Timestamp::from_microsecond(time).map_err(std::io::Error::other);
            all.add(number, instant(time)?, instant(began)?, scope, complete);
        }
        Ok(all)
    }

    fn add(&mut self, number: u64, time: Timestamp, began: Timestamp, scope: String, complete: bool) {
        if self.passes.last().is_none_or(|pass| pass.began != began) {
            self.passes.push(Pass { began, scope, completed: None });
        }
        let run = Run { time, day: TimeZone::UTC.to_datetime(time).date(), pass: self.passes.len() - 1 };
        self.runs.insert(number, run);
        if complete {
            self.passes[run.pass].completed.get_or_insert(run);
        }
    }

    /// Whether it has any of the runs with these numbers.
    pub fn include(&self, numbers: &Ranges) -> bool {
        numbers.runs().any(|numbers| self.runs.range(numbers).next().is_some())
    }

    /// One key's intervals, in the order that they began.
    pub fn intervals(&self, statements: &[Statement<'_>]) -> Vec<Interval> {
        let mut events: Vec<Event> = self.passes.iter().filter_map(|pass| Some((pass.completed?, None))).collect();
        for (index, statement) in statements.iter().enumerate() {
            let runs = statement.runs.runs().flat_map(|numbers| self.runs.range(numbers));
            events.extend(runs.map(|(_, run)| (*run, Some(index))));
        }
        events.sort_by_key(|(run, statement)| (run.time, statement.is_none()));
        // A source may give one key twice, with different content. Neither then replaces the other.
        let seen: BTreeSet<_> =
            events.iter().filter_map(|(run, at)| Some((run.pass, statements[(*at)?].content))).collect();
        let mut intervals = Vec::<Interval>::new();
        for (run, statement) in events {
            let pass = &self.passes[run.pass];
            for interval in intervals.iter_mut().filter(|it| it.gone_by.is_none() && it.last_seen < pass.began) {
                let is_lacking = !seen.contains(&(run.pass, Some(interval.content)));
                if statement.is_some() {
                    interval.superseded |= is_lacking;
                } else if (is_lacking || interval.superseded) && self.covers(pass, interval) {
                    interval.gone_by = Some(run.day);
                }
            }
            if let Some((index, content)) = statement.and_then(|index| Some((index, statements[index].content?))) {
                self.extend(&mut intervals, content, run, index)
                    .samples
                    .insert(statements[index].stated_day.unwrap_or(run.day));
            }
        }
        intervals
    }

    /// When a key was last seen, unless a complete crawl has since lacked it.
    pub fn last_seen_if_current(&self, versions: &[Ranges]) -> Option<Timestamp> {
        let statements: Vec<_> =
            versions.iter().map(|runs| Statement { content: Some(0), stated_day: None, runs }).collect();
        self.intervals(&statements).pop().filter(Interval::is_open).map(|interval| interval.last_seen)
    }

    /// A crawl with other arguments may never have been due to see the record.
    fn covers(&self, pass: &Pass, interval: &Interval) -> bool {
        interval.scopes.iter().any(|other| self.passes[*other].scope == pass.scope)
    }

    /// The interval that a sighting belongs to, which may be a new one.
    fn extend<'a>(&self, intervals: &'a mut Vec<Interval>, content: u128, run: Run, latest: usize) -> &'a mut Interval {
        let open = intervals.iter().rposition(|it| it.content == content && it.is_open()).unwrap_or_else(|| {
            let (samples, scopes, last_seen) = (BTreeSet::new(), Vec::new(), run.time);
            intervals.push(Interval { content, latest, samples, gone_by: None, superseded: false, last_seen, scopes });
            intervals.len() - 1
        });
        let interval = &mut intervals[open];
        (interval.latest, interval.last_seen) = (latest, run.time);
        if !self.covers(&self.passes[run.pass], interval) {
            interval.scopes.push(run.pass);
        }
        interval
    }
}

impl Interval {
    /// Whether it held at the last look.
    pub fn is_open(&self) -> bool {
        self.gone_by.is_none() && !self.superseded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The intervals after a crawl on each day from the 1st. A crawl is the contents that it saw, then `.` if it was
    /// complete, or `:` if it was complete with other arguments. Each interval is its content, its days, and its end.
    fn after(crawls: &[&str]) -> Vec<String> {
        let (mut runs, mut seen) = (Runs::default(), BTreeMap::<char, Ranges>::new());
        for (crawl, day) in crawls.iter().zip(1..) {
            let time = format!("2020-01-{day:02}T00:00:00Z").parse().unwrap();
            runs.add(day, time, time, crawl.ends_with(':').to_string(), crawl.ends_with(['.', ':']));
            crawl.chars().filter(char::is_ascii_alphabetic).for_each(|it| seen.entry(it).or_default().insert(day));
        }
        let statement =
            |(content, runs): (&char, _)| Statement { content: Some((*content).into()), stated_day: None, runs };
        let describe = |interval: Interval| {
            let days: String = interval.samples.iter().map(|day| day.day().to_string()).collect();
            let end = interval.gone_by.map_or(">".to_owned(), |day| format!("<{}", day.day()));
            format!("{}{days}{end}", seen.keys().nth(interval.latest).unwrap())
        };
        runs.intervals(&seen.iter().map(statement).collect::<Vec<_>>()).into_iter().map(describe).collect()
    }

    #[test]
    fn only_a_complete_crawl_of_the_same_things_ends_an_interval() {
        assert_eq!(after(&["a.", "", ":", "a"]), ["a14>"]);
        assert_eq!(after(&["a.", "", ".", "."]), ["a1<3"]);
        assert_eq!(after(&["a.", "a:", "."]), ["a12<3"]);
    }

    #[test]
    fn a_change_or_a_return_opens_a_new_interval() {
        assert_eq!(after(&["a.", ".", "a."]), ["a1<2", "a3>"]);
        assert_eq!(after(&["a.", "b.", "b."]), ["a1<2", "b23>"]);
        assert_eq!(after(&["a", "b", "a"]), ["a1>", "b2>", "a3>"]);
        assert_eq!(after(&["a", "b", "a", "a."]), ["a1<4", "b2<4", "a34>"]);
    }

    #[test]
    fn two_records_with_one_key_are_both_kept() {
        assert_eq!(after(&["ab.", "ab.", "b."]), ["a12<3", "b123>"]);
    }
}
