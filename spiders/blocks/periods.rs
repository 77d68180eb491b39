//! A crawl's range, cut into the pieces that a source is asked for, newest first.

use std::str::FromStr;

use jiff::civil::{DateTime, Time};
use jiff::{Span, ToSpan};
use serde::Deserialize;

use super::Values;
use crate::model::{DateRange, Granularity, Period, Plan};

/// Each year, month or day of the crawl's range.
pub fn calendar(plan: &Plan, by: Granularity) -> impl Iterator<Item = Period> + Send + use<> {
    plan.range.into_iter().flat_map(move |range| range.periods(by))
}

/// The number of each year of the crawl's range.
pub fn years(plan: &Plan) -> impl Iterator<Item = i16> + Send + use<> {
    calendar(plan, Granularity::Year).map(|year| year.start().year())
}

/// Windows of one length, counted back in whole units from the end of the range. Each ends where the one before it
/// started, and the last is cut at the start of the range. A range of one instant is one window.
pub fn windows(range: DateRange, length: Span, unit: Granularity) -> impl Iterator<Item = DateRange> + Send + use<> {
    let first = unit.floor(range.from);
    let ending = move |until: DateTime| DateRange { from: unit.floor(until.saturating_sub(length)).max(first), until };
    std::iter::successors(Some(ending(unit.floor(range.until))), move |window| {
        (window.from > first).then(|| ending(window.from))
    })
}

/// Whether something that a listing dates with this text is due. What has no readable date is.
pub fn is_due(plan: &Plan, date: &str) -> bool {
    date.parse::<Period>().map_or(true, |period| plan.covers(period))
}

/// Whether a feed whose dates ascend has passed the end of the range at this one.
pub fn is_past(plan: &Plan, date: &str) -> bool {
    plan.range.zip(date.parse::<Period>().ok()).is_some_and(|(range, date)| date.start() > range.until)
}

/// How a range is cut: `"year"`, `"month"`, `"day"`, or a window's length, such as `"7 days"` or `"6 hours"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Cut {
    /// See [`calendar`].
    Calendar(Granularity),
    /// See [`windows`].
    Windows(Span),
}

impl FromStr for Cut {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let units = [Granularity::Year, Granularity::YearMonth, Granularity::Date];
        let unit = units.into_iter().find(|unit| unit.unit() == text).map(Self::Calendar);
        let length = || text.parse::<Span>().ok().filter(|length| length.is_positive()).map(Self::Windows);
        unit.or_else(length)
            .ok_or_else(|| format!(r#"{text:?} isn't "year", "month", "day" or a length like "7 days""#))
    }
}

impl TryFrom<String> for Cut {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Cut {
    /// The names of the values that each piece has.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Calendar(_) => &["from", "until", "period", "previous", "next", "year", "month", "day"],
            Self::Windows(_) => &["from", "until", "from_day", "until_day"],
        }
    }

    /// The values of each piece of `range`, for a source that is asked by `unit`.
    pub fn values(self, range: DateRange, unit: Granularity) -> Box<dyn Iterator<Item = Values> + Send> {
        let named = move |values: Vec<String>| self.names().iter().map(|name| name.to_string()).zip(values).collect();
        match self {
            Self::Calendar(by) => Box::new(range.periods(by).map(move |period| {
                let (start, end) = (period.start(), period.end());
                let mut values = vec![unit.format(start.max(range.from)), unit.format(end.min(range.until))];
                let neighbours = [start, start.saturating_sub(1.second()), end.saturating_add(1.second())];
                values.extend(neighbours.map(|instant| by.format(instant)));
                values.extend(["%Y", "%m", "%d"].map(|form| start.strftime(form).to_string()));
                named(values)
            })),
            Self::Windows(length) => Box::new(windows(range, length, unit).enumerate().map(move |(index, window)| {
                // A server may read a bare day as its midnight, which the newest window must not stop short at.
                let falls_short = index == 0 && window.until.time() != Time::midnight();
                let reach = window.until.saturating_add(i32::from(falls_short).days());
                let ends = [window.from, window.until].map(|instant| unit.format(instant));
                named([ends, [window.from, reach].map(|instant| Granularity::Date.format(instant))].concat())
            })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(how: &str, [from, until]: [&str; 2], unit: Granularity, names: [&str; 2]) -> Vec<String> {
        let range =
            DateRange { from: from.parse::<Period>().unwrap().start(), until: until.parse::<Period>().unwrap().end() };
        let pieces = how.parse::<Cut>().unwrap().values(range, unit);
        pieces.map(|values| names.map(|name| &*values[name]).join(" ")).collect()
    }

    #[test]
    fn windows_go_back_from_the_end_and_share_their_ends() {
        let windows = cut("7 days", ["2020-03-01", "2020-03-15"], Granularity::Date, ["from", "until"]);
        assert_eq!(windows, ["2020-03-08 2020-03-15", "2020-03-01 2020-03-08"]);
    }

    #[test]
    fn equal_ends_are_one_window() {
        let windows = cut("7 days", ["2020-03-01", "2020-03-01"], Granularity::Date, ["from", "until"]);
        assert_eq!(windows, ["2020-03-01 2020-03-01"]);
    }

    #[test]
    fn the_newest_window_in_days_reaches_a_time_after_midnight() {
        let range = ["2020-03-01", "2020-03-21T10:00:00"];
        let windows = cut("15 days", range, Granularity::Datetime, ["from_day", "until_day"]);
        assert_eq!(windows, ["2020-03-06 2020-03-22", "2020-03-01 2020-03-06"]);
    }

    #[test]
    fn a_period_knows_its_neighbours() {
        let days = cut("day", ["2020-02-29", "2020-03-01"], Granularity::Date, ["previous", "next"]);
        assert_eq!(days, ["2020-02-29 2020-03-02", "2020-02-28 2020-03-01"]);
    }
}
