//! What a spider's earlier crawls mean for this one: whether it is due, what it asks for, and whether it got too little.

use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::{Portion, Prepared, recent};
use crate::engine::journal::{Header, Journal};
use crate::engine::{Error, Summary, directory};
use crate::model::{Frequency, Plan, Settings};
use crate::state::State;

/// A scheduled run starts a little earlier or later each time, and an hour earlier when the clocks change.
const SLACK_HOURS: i64 = 2;

impl Prepared {
    /// When the spider's frequency will have passed since its last complete crawl with these arguments, if it hasn't.
    pub fn next_due(&self) -> Option<Timestamp> {
        let plan = &self.order.plan;
        let counts = |header: &Header| {
            // A crawl of older dates says nothing about newer ones.
            let began = TimeZone::UTC.to_datetime(header.plan.now);
            let wanted = plan.range.map_or(began, |range| range.until.min(began)).date();
            let is_current = header.plan.range.is_none_or(|range| range.until.date() >= wanted);
            self.order.asks_as(header) && is_current && header.plan.keys.is_some() == plan.keys.is_some()
        };
        let crawls = self.settings.paths.output.join(&self.description().name);
        let last = complete_crawls(&crawls, counts).find(Summary::is_finished)?;
        next_due(last.header.plan.now, self.description().frequency).filter(|due| *due > plan.now)
    }

    /// Whether earlier crawls bear on it. A sample or a replay is the same each time.
    pub(super) fn has_state(&self) -> bool {
        self.crawls == self.settings.paths.output.join(&self.description().name)
    }

    /// As much of its header as tells which crawls are like it.
    pub(super) fn like(&self) -> Header {
        let (spider, targets) = (self.description().name.clone(), self.order.targets.clone());
        let plan = Plan { arguments: self.order.arguments.clone(), ..Plan::default() };
        Header { spider, targets, plan, ..Header::default() }
    }

    /// Puts in the plan what it needs from the state.
    pub(super) fn recall(&mut self) -> Result<(), Error> {
        let (description, output) = (self.spider.describe(), &self.settings.paths.output);
        let has_records = description.format.kind.keyed().is_some() || !description.incrementers.is_empty();
        if !self.has_state() || !(self.options.recent.is_some() || description.cycles || has_records) {
            return Ok(());
        }
        let (like, order) = (self.like(), &mut self.order);
        Portion::check(description, &self.crawls, &like, &order.plan)?;
        let state = State::caught_up(output, &description.name)?;
        self.options.portion.recall(description, &state, &like, &mut order.plan)?;
        if description.cycles {
            order.plan.turn = Some(state.next_turn(&like)?);
        }
        if let Some(days) = self.options.recent {
            recent::rotate(&*self.spider, &mut order.plan, days, self.settings.recent, &state.days_covered(&like)?);
        }
        Ok(())
    }
}

fn next_due(last: Timestamp, frequency: Frequency) -> Option<Timestamp> {
    let period = match frequency {
        Frequency::Daily => 1.day(),
        Frequency::Weekly => 1.week(),
        Frequency::Monthly => 1.month(),
        Frequency::Yearly => 1.year(),
    };
    let due = TimeZone::UTC.to_datetime(last).checked_add(period).ok()?;
    TimeZone::UTC.to_timestamp(due.saturating_sub(SLACK_HOURS.hours())).ok()
}

/// A spider's complete crawls that are `wanted`, newest first. One that can't be read is passed over.
fn complete_crawls(crawls: &Path, wanted: impl Fn(&Header) -> bool) -> impl Iterator<Item = Summary> {
    let is_wanted = move |crawl: &Path| Journal::open(crawl).and_then(|it| it.header()).is_ok_and(|it| wanted(&it));
    let chosen = directory::journalled(crawls).filter(move |crawl| is_wanted(crawl));
    chosen.filter_map(|crawl| Summary::read(&crawl).ok()).filter(Summary::is_complete)
}

/// Takes a crawl that has run into the state, and warns of what is surprising about it.
pub(super) fn review(mut summary: Summary, settings: &Settings) -> Summary {
    let (output, spider) = (&settings.paths.output, &summary.spider);
    if let Err(error) = State::fold(output, &summary.directory) {
        tracing::warn!("the next crawl will have to take this one into the state: {error}");
    }
    if summary.complete && settings.quality.expected_to_fail.contains(spider) {
        tracing::warn!("it is expected to fail, but it works: take it out of quality.expected_to_fail");
    }
    if let Some(warning) = shortfall(&summary, settings.quality.min_entries_percent) {
        tracing::warn!("{warning}");
        summary.warnings +=
            u64::from(Journal::open(&summary.directory).and_then(|it| it.set_warning(&warning)).is_ok());
    }
    summary
}

/// A warning, if a whole crawl has far fewer entries than the last one that asked for the same.
fn shortfall(now: &Summary, percent: f64) -> Option<String> {
    let is_whole = |header: &Header| {
        header.plan.sample.is_none() && header.plan.parts.is_empty() && !header.plan.is_partial() && !header.updating
    };
    let (ours, plan) = (&now.header, &now.header.plan);
    let is_comparable = |other: &Header| {
        let same_dates = match (plan.range, other.plan.range) {
            (Some(range), Some(older)) => range.from <= older.from && range.until >= older.until,
            (range, _) => range.is_none(),
        };
        let same_things = other.targets == ours.targets && other.plan.arguments == plan.arguments;
        is_whole(other) && same_dates && same_things && other.plan.now < plan.now
    };
    let crawls = now.directory.parent().filter(|_| now.complete && is_whole(ours))?;
    let before = complete_crawls(crawls, is_comparable).next()?;
    ((now.entries as f64) < before.entries as f64 * percent / 100.0).then(|| {
        let (count, kind, older) = (now.entries, now.entry_kind, before.directory.display());
        format!("far fewer {kind} than in the last complete crawl: {count}, where {older} has {}", before.entries)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheduled_run_that_starts_a_little_early_is_still_due() {
        let time = |text: &str| format!("{text}Z").parse::<Timestamp>().unwrap();
        let last = time("2024-01-31T03:00:05");
        assert_eq!(next_due(last, Frequency::Daily), Some(time("2024-02-01T01:00:05")));
        assert_eq!(next_due(last, Frequency::Monthly), Some(time("2024-02-29T01:00:05")));
    }
}
