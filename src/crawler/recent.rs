//! Crawls of recent days: the newest every time, and older ones in rotation.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU16;
use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::middlewares::{DateRangeLayer, Rewrite};
use crate::model::settings::Recent;
use crate::model::{AnySpider, DateRange, Description, Emit, Granularity, ParseError, Period, Plan, PlanError};
use crate::model::{Response, Task, Tasks, Verdict};

/// `plan`, for the last `days` days, all of them due.
pub(super) fn window(spider: &Description, days: NonZeroU16, plan: Plan) -> Result<Plan, PlanError> {
    let name = &spider.name;
    let dates = spider.dates.as_ref();
    let dates =
        dates.ok_or_else(|| PlanError(format!("{name} has no dates, so it can't be asked for recent days.")))?;
    let now = TimeZone::UTC.to_datetime(plan.now);
    let from = now.start_of_day().saturating_sub((i32::from(days.get()) - 1).days());
    let source =
        DateRange { from: dates.first.map_or(from, Period::start), until: dates.last.map_or(now, Period::end) };
    let range = DateRange { from, until: now }.clipped(source).map(|range| range.widened(dates.by));
    let range = range.ok_or_else(|| PlanError(format!("{name} has no recent days: its dates end before them.")))?;
    Ok(Plan { range: Some(range), parts: vec![range], dated: true, ..plan })
}

/// Narrows a [`window`] of `days` to those that are due, given when each was last `covered`.
pub(super) fn rotate(
    spider: &dyn AnySpider,
    plan: &mut Plan,
    days: NonZeroU16,
    rule: Recent,
    covered: &BTreeMap<Date, Date>,
) {
    let Some((window, dates)) = plan.range.zip(spider.describe().dates.as_ref()) else { return };
    let mut parts = Vec::<DateRange>::new();
    for day in due_days(TimeZone::UTC.to_datetime(plan.now).date(), days, rule, covered) {
        let Some(range) = window.clipped(Period::holding(day.into(), Granularity::Date)) else { continue };
        let range = range.widened(dates.by);
        match parts.last_mut() {
            Some(newer) if range.until.saturating_add(1.second()) >= newer.from => newer.from = range.from,
            _ => parts.push(range),
        }
    }
    let (Some(&newest), Some(&oldest)) = (parts.first(), parts.last()) else { return };
    let whole = DateRange { from: oldest.from, until: newest.until };
    // A feed that takes only a start, or an index of everything, would be walked once for each part.
    let starts = |range| part_starts(spider, plan, range).map(|task| task.request.key()).collect::<HashSet<_>>();
    plan.parts = if parts.len() > 1 && starts(oldest) == starts(whole) { vec![whole] } else { parts };
    plan.range = Some(whole);
}

/// The days to ask for, newest first.
///
/// The calendar is cut into blocks that take turns, so that what is due is a few unbroken ranges. A day whose turn
/// was missed is due as well.
fn due_days(today: Date, days: NonZeroU16, rule: Recent, covered: &BTreeMap<Date, Date>) -> Vec<Date> {
    let number = |day: Date| day.duration_since(Date::ZERO).as_hours() / 24;
    let (always, gap) = (i64::from(rule.always.get()), i64::from(rule.max_gap.get()));
    let block = i64::from(days.get().saturating_sub(rule.always.get()).div_ceil(rule.max_gap.get()).max(1));
    let is_due = |day: &Date| {
        let waited = covered.get(day).map_or(i64::MAX, |last| number(today) - number(*last));
        let has_turn = (number(*day).div_euclid(block) - number(today)) % gap == 0;
        number(today) - number(*day) < always || waited >= gap || (has_turn && waited != 0)
    };
    today.series((-1).day()).take(days.get().into()).filter(is_due).collect()
}

/// The first tasks for one range, with that range in their queries.
fn part_starts(spider: &dyn AnySpider, plan: &Plan, range: DateRange) -> impl Iterator<Item = Task<String>> + use<> {
    try_part_starts(spider, plan, range).unwrap_or_default().into_iter()
}

fn try_part_starts(spider: &dyn AnySpider, plan: &Plan, range: DateRange) -> Result<Vec<Task<String>>, PlanError> {
    let layer = DateRangeLayer::new(spider.describe().dates.as_ref(), Some(range));
    let plan = Plan { range: Some(range), parts: Vec::new(), ..plan.clone() };
    let tasks = spider.first_tasks(&plan, 0)?.map(|mut task| {
        task.request.handling.first = true;
        Task { request: layer.rewrite(task.request), step: task.step }
    });
    Ok(tasks.collect())
}

/// A spider that starts once for each of its plan's parts. Answers are read by the whole plan, so a listing that two
/// parts share is fetched once, and gives what is due in either.
pub(super) struct InParts(pub Arc<dyn AnySpider>);

impl AnySpider for InParts {
    fn describe(&self) -> &Description {
        self.0.describe()
    }

    fn first_tasks<'a>(&'a self, plan: &'a Plan, taken: usize) -> Result<Tasks<'a, String>, PlanError> {
        let parts: Result<Vec<_>, _> = plan.parts.iter().map(|part| try_part_starts(&*self.0, plan, *part)).collect();
        Ok(Box::new(parts?.into_iter().flatten().skip(taken)))
    }

    fn handle(&self, plan: &Plan, step: &str, response: &Response, emit: &mut dyn Emit) -> Result<Verdict, ParseError> {
        self.0.handle(plan, step, response, emit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Settings;

    const DAYS: NonZeroU16 = NonZeroU16::new(33).unwrap();

    /// A year of daily runs, less those that are `missed`. Gives the share of days asked for, and checks after each
    /// run that no day in the window has waited as long as the gap, and that the newest were covered.
    fn year(rule: Recent, missed: impl Fn(usize) -> bool) -> f64 {
        let (mut covered, mut asked, mut runs) = (BTreeMap::new(), 0, 0);
        for (_, today) in
            jiff::civil::date(2024, 1, 1).series(1.day()).take(366).enumerate().filter(|(n, _)| !missed(*n))
        {
            let due = due_days(today, DAYS, rule, &covered);
            (asked, runs) = (asked + due.len(), runs + 1);
            covered.extend(due.into_iter().map(|day| (day, today)));
            for (age, day) in today.series((-1).day()).take(33).enumerate() {
                let longest = if age < rule.always.get().into() { 1 } else { rule.max_gap.get().into() };
                assert!((today - covered[&day]).get_days() < longest, "{day} on {today}");
            }
        }
        asked as f64 / f64::from(runs * 33)
    }

    #[test]
    fn a_year_of_33_days_asks_for_under_40_percent_and_keeps_the_gap() {
        let share = year(Settings::default().recent, |_| false);
        println!("{:.1}% of the days were saved", 100.0 - share * 100.0);
        assert!(share < 0.4, "{share}");
    }

    #[test]
    fn missed_runs_are_made_up_for_under_any_settings() {
        for (always, gap) in [(1, 1), (4, 2), (4, 4), (2, 7), (40, 3), (1, 50)] {
            let rule = Recent { always: always.try_into().unwrap(), max_gap: gap.try_into().unwrap() };
            year(rule, |day| day % 7 >= 5 || (100..145).contains(&day));
        }
    }

    #[test]
    fn a_second_run_on_one_day_asks_only_for_the_newest() {
        let (today, rule) = (jiff::civil::date(2024, 3, 1), Settings::default().recent);
        let covered = due_days(today, DAYS, rule, &BTreeMap::new()).into_iter().map(|day| (day, today)).collect();
        assert_eq!(due_days(today, DAYS, rule, &covered).len(), 4);
    }
}
