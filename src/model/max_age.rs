//! How old a cached answer may be.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Period;
use super::settings::parse_duration;

/// A smaller bare number is seconds, rather than a year.
const YEARS: std::ops::Range<u64> = 2000..2100;

/// A duration or a date, before which an answer is too old.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(try_from = "String")]
pub enum MaxAge {
    /// No answer is too old.
    Unlimited,
    /// It must be younger than this.
    Within(Duration),
    /// It must be later than this.
    After(Timestamp),
}

impl MaxAge {
    /// The latest time that is too old.
    pub fn limit(self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Unlimited => None,
            Self::Within(age) => now.checked_sub(age).ok(),
            Self::After(time) => Some(time),
        }
    }

    /// Whether something from `time` is young enough.
    pub fn admits(self, time: Timestamp, now: Timestamp) -> bool {
        self.limit(now).is_none_or(|limit| time > limit)
    }
}

impl FromStr for MaxAge {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_date = |number: u64| YEARS.contains(&number) || YEARS.contains(&(number / 10_000));
        let date = text.parse::<Period>().ok().filter(|_| text.trim().parse().map_or(true, is_date));
        match date.and_then(|date| TimeZone::UTC.to_timestamp(date.start()).ok()) {
            Some(time) => Ok(Self::After(time)),
            None if text.trim().is_empty() => Ok(Self::Unlimited),
            None => parse_duration(text)
                .map(Self::Within)
                .map_err(|_| format!("{text:?} isn't a duration (12h, 7d) or a date (2020-01-31)")),
        }
    }
}

impl TryFrom<String> for MaxAge {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_a_duration_or_a_date() {
        let (hour, year) = (MaxAge::Within(Duration::from_hours(1)), "2020-01-01T00:00:00Z".parse().unwrap());
        assert_eq!(["1h", "3600"].map(str::parse), [Ok(hour), Ok(hour)]);
        assert!(["2020", "2020-01-01", "20200101"].iter().all(|text| text.parse() == Ok(MaxAge::After(year))));
        assert!("soon".parse::<MaxAge>().is_err());
        assert!(!MaxAge::After(year).admits(year, Timestamp::MAX));
    }
}
