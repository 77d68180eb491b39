//! What a run is to do in a directory that may hold a crawl already: begin a pass over the source, or carry one on.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::journal::Header;
use super::{Error, Result};
use crate::model::{DateRange, Description, Keys, Period, Plan};

/// What to do about the crawl that a directory holds. In an empty one, they all start a crawl.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Mode {
    /// Walk the source again, replacing each request's files.
    #[default]
    Start,
    /// Carry on, retrying what failed.
    Resume,
    /// Add what is new, and lose nothing that is there.
    Update,
}

/// What the user asked of one spider.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// What to do about an existing crawl.
    pub mode: Mode,
    /// The plan, if this were a new crawl.
    pub plan: Plan,
    /// The dates as they were given.
    pub dates: (Option<Period>, Option<Period>),
    /// The plan's arguments, with secrets masked.
    pub arguments: BTreeMap<String, Vec<String>>,
    /// The names of those that were given, rather than defaults.
    pub given: Vec<String>,
    /// The URLs or files that the user named, with secrets masked, and where their next links are.
    pub targets: Vec<String>,
    /// See [`Header::command`].
    pub command: Vec<String>,
}

impl Order {
    /// Whether a crawl is of the same things, whatever its dates.
    pub fn asks_as(&self, header: &Header) -> bool {
        self.targets == header.targets && self.arguments == header.plan.arguments
    }

    /// Refuses to resume with other dates or arguments. What isn't given is taken from the crawl.
    pub(super) fn check_resumes(&self, header: &Header) -> Result<()> {
        let ranges = [header.chosen, header.plan.range];
        let agrees = |given: Option<Period>, end: fn(&DateRange) -> DateTime| {
            let wanted = given.and(self.plan.range).map(|range| end(&range));
            wanted.is_none_or(|wanted| ranges.iter().flatten().any(|range| end(range) == wanted))
        };
        let newly_recent = header.plan.parts.is_empty() && !self.plan.parts.is_empty();
        let difference = if newly_recent
            || !agrees(self.dates.0, |range| range.from)
            || !agrees(self.dates.1, |range| range.until)
        {
            "dates"
        } else if self.given.iter().any(|name| self.arguments.get(name) != header.plan.arguments.get(name)) {
            "arguments"
        } else if self.targets != header.targets {
            "URLs, files or --follow"
        } else if !self.asks_for_keys_of(header) {
            "records to fetch"
        } else if self.plan.sample != header.plan.sample {
            "sample size"
        } else {
            return Ok(());
        };
        let command = header.command.join(" ");
        Err(Error::Usage(format!(
            "That crawl began with other {difference}: {command}\nResume it with those, or leave out --resume to start another."
        )))
    }

    /// A refresh chooses its keys afresh each time, so only its being one can be compared.
    fn asks_for_keys_of(&self, header: &Header) -> bool {
        match (&self.plan.keys, &header.plan.keys) {
            (None, _) | (Some(Keys::Stale(_)), Some(Keys::Stale(_))) => true,
            (ours, theirs) => ours == theirs,
        }
    }

    /// The frozen plan, with the secrets that the user has given again.
    pub(super) fn live_plan(&self, header: &Header) -> Plan {
        let mut plan = header.plan.clone();
        for name in &self.given {
            plan.arguments.insert(name.clone(), self.plan.values(name).to_vec());
        }
        plan
    }

    /// The header of a new pass. `backlog` is whether the `earlier` ones left anything undone.
    pub(super) fn begin(&self, description: &Description, run: u64, earlier: Option<&Header>, backlog: bool) -> Header {
        let mut header = Header {
            spider: description.name.clone(),
            kind: description.format.kind.clone(),
            ocds_version: description.format.ocds_version,
            command: self.command.clone(),
            targets: self.targets.clone(),
            pass: run,
            plan: Plan { arguments: self.arguments.clone(), ..self.plan.clone() },
            chosen: self.plan.range,
            backlog_range: self.plan.range,
            ..Header::default()
        };
        let Some(earlier) = earlier else { return header };
        header.updating = self.mode == Mode::Update;
        header.reconciled_run = earlier.reconciled_run;
        if description.dates.is_some() {
            header.covered = covered(earlier);
            if header.updating && !header.plan.parts.is_empty() {
                close_gap(&mut header, description);
            } else if header.updating {
                header.plan.range = self.range_to_update(description, earlier, header.covered);
                header.plan.dated |= header.plan.range.is_some();
            }
        }
        header.backlog_range = match (backlog, earlier.backlog_range, header.plan.range) {
            (true, Some(older), Some(range)) => Some(hull(older, range)),
            (true, ..) => None,
            (false, _, range) => range,
        };
        header
    }

    /// From the start of the last period that was covered, unless the user wants dates that weren't.
    fn range_to_update(&self, spider: &Description, earlier: &Header, covered: Option<DateRange>) -> Option<DateRange> {
        let (dates, now) = (spider.dates.as_ref()?, TimeZone::UTC.to_datetime(self.plan.now));
        let until = self.plan.range.map_or(dates.last.map_or(now, Period::end), |range| range.until);
        let from = match (covered, self.dates.0.map(Period::start)) {
            (Some(covered), Some(from)) if from < covered.from || from > covered.until => from,
            (Some(covered), _) => covered.until,
            (None, from) => from.or(earlier.plan.range.map(|range| range.from))?,
        };
        Some(DateRange { from: from.min(until), until }.widened(dates.by))
    }
}

/// Takes an update of recent days back to where the crawl's coverage ends, if it hasn't run since before them.
fn close_gap(header: &mut Header, spider: &Description) {
    if let (Some(covered), Some(range), Some(dates)) = (header.covered, header.plan.range, &spider.dates)
        && covered.until < range.from
    {
        let whole = DateRange { from: covered.until, ..range }.widened(dates.by);
        (header.plan.range, header.plan.parts) = (Some(whole), vec![whole]);
    }
}

/// The dates that a crawl has asked for, as one unbroken range. What it then failed to get is still in its queue.
fn covered(header: &Header) -> Option<DateRange> {
    if !header.all_started {
        return header.covered;
    }
    // The rest of the period in which a pass began wasn't published yet.
    let began = TimeZone::UTC.to_datetime(header.plan.now);
    let unbroken = header.plan.parts.first().copied().or(header.plan.range);
    let asked = unbroken.unwrap_or(DateRange { from: DateTime::MIN, until: began });
    let asked = DateRange { from: asked.from.min(began), until: asked.until.min(began) };
    Some(match header.covered {
        // Coverage goes no further than a gap, so that a later update fills it.
        Some(before) if asked.from > before.until.saturating_add(std::time::Duration::from_secs(1)) => before,
        Some(before) if before.overlaps(asked) || asked.from > before.until => hull(before, asked),
        _ => asked,
    })
}

fn hull(one: DateRange, other: DateRange) -> DateRange {
    DateRange { from: one.from.min(other.from), until: one.until.max(other.until) }
}
