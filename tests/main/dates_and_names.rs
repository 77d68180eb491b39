//! Seeded properties of dates as people type them, and of file names.

use crawl::model::{DateError, DateRange, Granularity, Period, layout};
use jiff::ToSpan;
use jiff::civil::{Date, date};

fn days(seed: u64) -> impl Iterator<Item = Date> {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(move || date(1990, 1, 1) + random.i32(0..20_000).days()).take(300)
}

fn span(text: &str) -> [String; 2] {
    let period: Period = text.parse().unwrap_or_else(|error| panic!("{error}"));
    [period.start().to_string(), period.end().to_string()]
}

#[test]
fn every_spelling_of_a_day_or_month_means_all_of_it() {
    for day in days(1) {
        for form in ["%Y-%m-%d", "%Y/%-m/%-d", "%Y%m%d", " %Y.%m.%d ", "%-d %B %Y", "%b %-d, %Y"] {
            assert_eq!(span(&day.strftime(form).to_string()), [format!("{day}T00:00:00"), format!("{day}T23:59:59")]);
        }
        let month = [format!("{}T00:00:00", day.first_of_month()), format!("{}T23:59:59", day.last_of_month())];
        for form in ["%Y-%m", "%Y/%-m", "%m/%Y", "%B %Y"] {
            assert_eq!(span(&day.strftime(form).to_string()), month);
        }
    }
}

#[test]
fn a_day_with_its_year_last_is_refused_only_if_it_could_be_another() {
    for day in days(2) {
        let parsed = day.strftime("%d/%m/%Y").to_string().parse::<Period>();
        if day.day() <= 12 && day.day() != day.month() {
            assert!(matches!(parsed, Err(DateError::Ambiguous(..))), "{day}");
        } else {
            assert_eq!(parsed.unwrap().start().date(), day);
        }
    }
}

#[test]
fn a_time_is_in_utc_unless_it_has_an_offset() {
    for text in ["2020-01-31T12:00:00", "2020-01-31 12:00", "2020-01-31T12:00:00Z", "2020-01-31T06:00:00-06:00"] {
        assert_eq!(span(text), ["2020-01-31T12:00:00"; 2]);
    }
}

#[test]
fn periods_tile_a_range_newest_first() {
    for (one, other) in days(3).zip(days(4)).take(40) {
        let range = DateRange { from: one.min(other).into(), until: one.max(other).into() };
        for by in [Granularity::Year, Granularity::YearMonth] {
            let (periods, whole): (Vec<_>, _) = (range.periods(by).collect(), range.widened(by));
            assert_eq!((periods[0].end(), periods[periods.len() - 1].start()), (whole.until, whole.from));
            assert!(periods.windows(2).all(|pair| pair[1].end() + 1.second() == pair[0].start()));
        }
    }
}

#[test]
fn no_text_makes_a_date_panic_or_a_name_unsafe() {
    let mut random = fastrand::Rng::with_seed(5);
    let pieces = ["..", "/", "\\", ".", "\0", "ñ", "語", "2020", "9999", "-", "0", "31", ":", "T", " ", ".json", "may"];
    for _ in 0..3000 {
        let length = if random.bool() { 0..7 } else { 0..300 };
        let text: String = (0..random.usize(length)).map(|_| random.choice(pieces).unwrap()).collect();
        if let Ok(period) = text.parse::<Period>() {
            assert!(period.start() <= period.end(), "{text:?}");
        }
        let name = layout::safe_name(&text);
        for name in [layout::with_hash(&name, "origin"), name] {
            assert!(
                (1..=255).contains(&name.len()) && !name.starts_with('.') && !name.contains(['/', '\\', '\0']),
                "{name:?}"
            );
        }
        assert_ne!(layout::safe_name(&format!("{text}a.json")), layout::safe_name(&format!("{text}b.json")));
    }
}
