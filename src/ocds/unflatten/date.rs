//! Date cells, which hold a clock time with no zone.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::tz::{AmbiguousOffset, TimeZone};

/// The day from which a workbook counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Epoch {
    Year1900,
    Year1904,
}

/// The date-time of a count of days, to the millisecond, if it is within the years 1 to 9999.
pub fn from_serial(days: f64, epoch: Epoch) -> Option<DateTime> {
    const MILLISECONDS_IN_DAY: f64 = 86_400_000.0;
    let start = match epoch {
        Epoch::Year1904 => date(1904, 1, 1),
        // Day 60 is 29 February 1900, which never was, so the days before it count from a day later.
        Epoch::Year1900 if (0.0..60.0).contains(&days) => date(1899, 12, 31),
        Epoch::Year1900 => date(1899, 12, 30),
    };
    let elapsed = SignedDuration::from_millis((days * MILLISECONDS_IN_DAY).round() as i64);
    DateTime::from(start).checked_add(elapsed).ok().filter(|clock| days.is_finite() && clock.year() > 0)
}

/// The clock time of an ISO 8601 date or date-time, without any zone that it names.
pub fn from_iso(text: &str) -> Option<DateTime> {
    text.trim().trim_end_matches('Z').parse().ok()
}

/// A clock time in RFC 3339, with the offset that the zone had then.
pub fn in_zone(clock: DateTime, zone: &TimeZone) -> String {
    let offset = match zone.to_ambiguous_timestamp(clock).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        // Standard time, since summer time is ahead of it.
        AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => before.min(after),
    };
    let sign = if offset.is_negative() { '-' } else { '+' };
    let minutes = (offset.seconds().abs() + 30) / 60;
    let decimals = if clock.subsec_nanosecond() < 1000 { 0 } else { 6 };
    format!("{clock:.decimals$}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serials_count_from_the_workbooks_epoch() {
        let utc = |days, epoch| from_serial(days, epoch).map(|clock| in_zone(clock, &TimeZone::UTC));
        assert_eq!(utc(44197.5, Epoch::Year1900).unwrap(), "2021-01-01T12:00:00+00:00");
        assert_eq!(utc(42735.5, Epoch::Year1904).unwrap(), "2021-01-01T12:00:00+00:00");
        assert_eq!(utc(1.0, Epoch::Year1900).unwrap(), "1900-01-01T00:00:00+00:00");
        assert_eq!(utc(44_197.999_999_999_9, Epoch::Year1900).unwrap(), "2021-01-02T00:00:00+00:00");
        assert_eq!(utc(44197.0 + 0.25 / 86400.0, Epoch::Year1900).unwrap(), "2021-01-01T00:00:00.250000+00:00");
        assert_eq!(utc(2_958_465.5, Epoch::Year1900).unwrap(), "9999-12-31T12:00:00+00:00");
        assert_eq!([2_958_466.0, 1e300, -1e300, f64::NAN].map(|days| utc(days, Epoch::Year1900)), [const { None }; 4]);
    }

    #[test]
    fn a_repeated_or_skipped_hour_takes_standard_time() {
        let zone = TimeZone::get("America/New_York").unwrap();
        let at = |text| in_zone(from_iso(text).unwrap(), &zone);
        assert_eq!(at("2021-03-14T02:30:00"), "2021-03-14T02:30:00-05:00");
        assert_eq!(at("2021-11-07T01:30:00"), "2021-11-07T01:30:00-05:00");
        assert_eq!(at("2021-07-01"), "2021-07-01T00:00:00-04:00");
    }
}
