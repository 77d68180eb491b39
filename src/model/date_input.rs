//! Dates as people type them.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::Granularity;

const FORMS: &str = "Write a year (2020), a month (2020-01), a day (2020-01-31) or a time (2020-01-31T12:00:00).";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A year, month, day or second, in UTC. It stands for all of itself: `2021-06` ends with 30 June.
#[derive(Clone, Copy, Debug, Eq, PartialEq, serde::Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Period {
    start: DateTime,
    granularity: Granularity,
}

/// Why some text isn't a date.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum DateError {
    /// It has no accepted form, or names no real day.
    #[error("{0:?} isn't a date. {FORMS}")]
    Unreadable(String),
    /// Its day and month could be swapped.
    #[error("{0:?} is ambiguous: it could be {1} or {2}. Write the one that you mean.")]
    Ambiguous(String, Date, Date),
}

impl Period {
    /// The period of that length which holds `instant`.
    pub fn holding(instant: DateTime, granularity: Granularity) -> Self {
        Self { start: granularity.floor(instant), granularity }
    }

    /// Its first second.
    pub fn start(self) -> DateTime {
        self.start
    }

    /// Its last second.
    pub fn end(self) -> DateTime {
        self.granularity.ceil(self.start)
    }

    /// How long it is.
    pub fn granularity(self) -> Granularity {
        self.granularity
    }
}

impl std::fmt::Display for Period {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.granularity.format(self.start))
    }
}

impl FromStr for Period {
    type Err = DateError;

    fn from_str(text: &str) -> Result<Self, DateError> {
        let text = text.trim();
        let unreadable = || DateError::Unreadable(text.to_owned());
        if text.contains(':') {
            let in_utc = text.parse::<Timestamp>().map(|instant| TimeZone::UTC.to_datetime(instant));
            let instant = in_utc.or_else(|_| text.parse()).map_err(|_| unreadable())?;
            return Ok(Self::holding(instant, Granularity::Datetime));
        }
        let fields: Option<Vec<_>> =
            text.split(['-', '/', '.', ' ', ',']).filter(|f| !f.is_empty()).map(field).collect();
        let day = |year, month: i32, day: i32| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
        let fields = fields.filter(|_| !text.starts_with('-')).ok_or_else(unreadable)?;
        use Field::{Compact, Month, Number, Year};
        let (date, granularity) = match fields[..] {
            [Year(y)] => (day(y, 1, 1), Granularity::Year),
            [Year(y), Number(m) | Month(m)] | [Number(m) | Month(m), Year(y)] => (day(y, m, 1), Granularity::YearMonth),
            [Compact(y, m, d)]
            | [Year(y), Number(m) | Month(m), Number(d)]
            | [Number(d), Month(m), Year(y)]
            | [Month(m), Number(d), Year(y)] => (day(y, m, d), Granularity::Date),
            [Number(a), Number(b), Year(y)] => match (day(y, b, a), day(y, a, b)) {
                (Some(one), Some(other)) if one != other => {
                    return Err(DateError::Ambiguous(text.to_owned(), one, other));
                }
                (one, other) => (one.or(other), Granularity::Date),
            },
            _ => return Err(unreadable()),
        };
        Ok(Self::holding(date.ok_or_else(unreadable)?.into(), granularity))
    }
}

/// TOML has its own spellings for a year and a day, without quotes.
impl TryFrom<toml::Value> for Period {
    type Error = DateError;

    fn try_from(value: toml::Value) -> Result<Self, DateError> {
        match value {
            toml::Value::String(text) => text.parse(),
            toml::Value::Datetime(date) => date.to_string().parse(),
            other => other.to_string().parse(),
        }
    }
}

#[derive(Clone, Copy)]
enum Field {
    Year(i16),
    Number(i32),
    Month(i32),
    Compact(i16, i32, i32),
}

fn field(text: &str) -> Option<Field> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        let word = text.to_lowercase();
        let month = (1..).zip(MONTHS).find(|(_, month)| word.len() >= 3 && month.starts_with(&word))?;
        return Some(Field::Month(month.0));
    }
    Some(match text.len() {
        1 | 2 => Field::Number(text.parse().ok()?),
        4 => Field::Year(text.parse().ok()?),
        8 => Field::Compact(text[..4].parse().ok()?, text[4..6].parse().ok()?, text[6..].parse().ok()?),
        _ => return None,
    })
}
