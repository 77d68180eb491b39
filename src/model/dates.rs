//! What a source can do with dates, and the range that a crawl covers.

use jiff::civil::DateTime;
use jiff::{Span, ToSpan};
use serde::{Deserialize, Serialize};

use super::Period;

/// The finest unit by which a source can be asked.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Granularity {
    /// `2020`
    Year,
    /// `2020-01`
    #[serde(alias = "month")]
    YearMonth,
    /// `2020-01-31`
    #[serde(alias = "day")]
    Date,
    /// `2020-01-31T12:00:00`
    #[serde(alias = "time")]
    Datetime,
}

impl Granularity {
    /// The first second of the unit that holds `instant`.
    pub fn floor(self, instant: DateTime) -> DateTime {
        match self {
            Self::Year => instant.first_of_year().start_of_day(),
            Self::YearMonth => instant.first_of_month().start_of_day(),
            Self::Date => instant.start_of_day(),
            Self::Datetime => instant.date().at(instant.hour(), instant.minute(), instant.second(), 0),
        }
    }

    /// The last second of the unit that holds `instant`.
    pub fn ceil(self, instant: DateTime) -> DateTime {
        let day = match self {
            Self::Year => instant.last_of_year(),
            Self::YearMonth => instant.last_of_month(),
            Self::Date => instant,
            Self::Datetime => return self.floor(instant),
        };
        day.date().at(23, 59, 59, 0)
    }

    /// `instant`, written to this unit.
    pub fn format(self, instant: DateTime) -> String {
        let form = match self {
            Self::Year => "%Y",
            Self::YearMonth => "%Y-%m",
            Self::Date => "%Y-%m-%d",
            Self::Datetime => "%Y-%m-%dT%H:%M:%S",
        };
        instant.strftime(form).to_string()
    }

    /// The unit, as a word.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::YearMonth => "month",
            Self::Date => "day",
            Self::Datetime => "second",
        }
    }

    fn one(self) -> Span {
        match self {
            Self::Year => 1.year(),
            Self::YearMonth => 1.month(),
            Self::Date => 1.day(),
            Self::Datetime => 1.second(),
        }
    }
}

/// Whether a source needs a range.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum RangeUse {
    /// A range is required: a crawl without dates gets the widest.
    #[default]
    Always,
    /// A crawl without dates filters nothing.
    Optional,
}

/// The query parameters that carry the range on a spider's first requests.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct RangeQuery {
    /// The parameter for the start.
    pub from: String,
    /// The parameter for the end, if the source has one.
    pub until: Option<String>,
}

/// What a source can do with dates.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Dates {
    /// The finest unit that it can be asked by.
    pub by: Granularity,
    /// Where a range starts by default. With none, it starts in 1970.
    pub first: Option<Period>,
    /// Where a range ends by default, if the source has stopped. With none, it ends now.
    pub last: Option<Period>,
    /// Whether it needs a range.
    #[serde(default)]
    pub range: RangeUse,
    /// Puts the range in the query of the first requests, written to the unit of `by`.
    pub query: Option<RangeQuery>,
}

/// A span of time in UTC. Both ends count.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct DateRange {
    /// Its first second.
    pub from: DateTime,
    /// Its last second.
    pub until: DateTime,
}

impl DateRange {
    /// The smallest range of whole units that holds this one.
    pub fn widened(self, to: Granularity) -> Self {
        Self { from: to.floor(self.from), until: to.ceil(self.until) }
    }

    /// Whether the two share any second.
    pub fn overlaps(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        self.from <= other.until && other.from <= self.until
    }

    /// The part that the two share.
    pub fn clipped(self, other: impl Into<Self>) -> Option<Self> {
        let other = other.into();
        self.overlaps(other).then(|| Self { from: self.from.max(other.from), until: self.until.min(other.until) })
    }

    /// Each year, month or day that the range touches, newest first.
    pub fn periods(self, by: Granularity) -> impl Iterator<Item = Period> + Send + use<> {
        std::iter::successors(Some(by.floor(self.until)), move |start| start.checked_sub(by.one()).ok())
            .map(move |start| Period::holding(start, by))
            .take_while(move |period| period.end() >= self.from)
    }

    /// The range in words, written to the given unit.
    pub fn describe(self, by: Granularity) -> String {
        let (from, until) = (by.format(self.from), by.format(self.until));
        if from == until { from } else { format!("{from} to {until}") }
    }
}

impl From<Period> for DateRange {
    fn from(period: Period) -> Self {
        Self { from: period.start(), until: period.end() }
    }
}
