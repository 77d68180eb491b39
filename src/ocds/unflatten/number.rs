//! Numbers as people write them. They stay text throughout, so that no digit is lost.

use std::borrow::Cow;
use std::fmt;

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

/// What some text may mean, as JSON numbers.
#[derive(Debug, PartialEq)]
pub enum Reading<'a> {
    NotANumber,
    /// The same with either mark.
    Plain(Cow<'a, str>),
    /// A number with this mark only.
    Only(Mark, Cow<'a, str>),
    /// A different number with each mark, such as `1.500`.
    Ambiguous {
        point: Cow<'a, str>,
        comma: Cow<'a, str>,
    },
}

pub fn read(text: &str) -> Reading<'_> {
    let text = text.trim();
    match (read_with(text, Mark::Point), read_with(text, Mark::Comma)) {
        (None, None) => Reading::NotANumber,
        (Some(number), None) => Reading::Only(Mark::Point, number),
        (None, Some(number)) => Reading::Only(Mark::Comma, number),
        (Some(point), Some(comma)) if point == comma => Reading::Plain(point),
        (Some(point), Some(comma)) => Reading::Ambiguous { point, comma },
    }
}

fn read_with(text: &str, mark: Mark) -> Option<Cow<'_, str>> {
    let (decimal, thousands) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let negative = text.strip_prefix(['-', '−']);
    let unsigned = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));

    let exponent_fits = exponent.get(1..).is_none_or(|power| mark == Mark::Point && power.parse::<i32>().is_ok());
    let whole_fits = is_digits(whole)
        || (exponent.is_empty()
            && (is_grouped(whole, &[thousands]) || is_grouped(whole, &[' ', '\u{a0}', '\u{202f}'])));
    if !(exponent_fits && whole_fits && is_digits(fraction)) || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }

    let has_json_whole = whole == "0" || (is_digits(whole) && !whole.is_empty() && !whole.starts_with('0'));
    let has_json_fraction = whole == mantissa || (mark == Mark::Point && !fraction.is_empty());
    if has_json_whole && has_json_fraction && !text.starts_with(['+', '−']) {
        return Some(text.into());
    }
    let digits: String = whole.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0').collect();
    let sign = if negative.is_some() { "-" } else { "" };
    let whole = if digits.is_empty() { "0" } else { &digits };
    let point = if fraction.is_empty() { "" } else { "." };
    Some([sign, whole, point, fraction, exponent].concat().into())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_grouped(text: &str, separators: &[char]) -> bool {
    let mut groups = text.split(separators);
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// A number's exact value, whatever its spelling. It displays in its shortest decimal form.
#[derive(Debug, PartialEq)]
pub struct Decimal {
    negative: bool,
    /// With no zero at either end, and so empty for zero.
    digits: String,
    /// The power of ten that the digits are multiplied by.
    exponent: i64,
}

impl Decimal {
    /// Takes a JSON number that came from this module.
    pub fn of(number: &str) -> Self {
        let (mantissa, power) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let all: String = mantissa.chars().filter(char::is_ascii_digit).collect();
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Self { negative: false, digits: String::new(), exponent: 0 };
        }
        let exponent = power.parse().unwrap_or(0) - decimals as i64 + (all.len() - significant.len()) as i64;
        Self { negative: number.starts_with('-'), digits: significant.trim_start_matches('0').to_owned(), exponent }
    }

    pub fn is_whole(&self) -> bool {
        self.exponent >= 0
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Beyond any float, and short enough to write out.
        const MOST_ZEROS: usize = 400;
        let (sign, digits) = (if self.negative { "-" } else { "" }, &self.digits);
        let shift = self.exponent.unsigned_abs() as usize;
        if digits.is_empty() {
            formatter.write_str("0")
        } else if shift > MOST_ZEROS {
            write!(formatter, "{sign}{digits}e{}", self.exponent)
        } else if self.is_whole() {
            write!(formatter, "{sign}{digits}{}", "0".repeat(shift))
        } else {
            let padded = format!("{digits:0>width$}", width = shift + 1);
            let (whole, fraction) = padded.split_at(padded.len() - shift);
            write!(formatter, "{sign}{whole}.{fraction}")
        }
    }
}

/// The shortest decimal form of a finite float.
pub fn from_float(value: f64) -> String {
    // Adding zero turns a negative zero into zero.
    (value + 0.0).to_string()
}

/// The shortest decimal form of a number that a workbook stores as text.
pub fn from_stored(text: &str) -> Option<String> {
    let exact = Decimal::of(&read_with(text.trim(), Mark::Point).filter(|_| !text.contains(','))?);
    // Excel spells a float to 17 digits, so 3.3 is 3.2999999999999998. Any other long number means every digit.
    let float = text.trim().parse::<f64>().ok().filter(|float| float.is_finite());
    let respelt = float.filter(|float| !exact.is_whole() && Decimal::of(&format!("{float:.16e}")) == exact);
    Some(respelt.map_or_else(|| exact.to_string(), from_float))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_number_is_read_with_each_mark() {
        let only = |mark, number: &'static str| Reading::Only(mark, number.into());
        assert_eq!(read(" +007 "), Reading::Plain("7".into()));
        assert_eq!(read("1\u{202f}500"), Reading::Plain("1500".into()));
        assert_eq!(read("-1,234,567.50"), only(Mark::Point, "-1234567.50"));
        assert_eq!(read("1.234.567,5"), only(Mark::Comma, "1234567.5"));
        assert_eq!(read("0,125"), only(Mark::Comma, "0.125"));
        assert_eq!(read(".5E+3"), only(Mark::Point, "0.5E+3"));
        assert_eq!(read("1.500"), Reading::Ambiguous { point: "1.500".into(), comma: "1500".into() });
        for text in ["", "-", ".", "NaN", "inf", "1e", "e1", "1,23,456", "12 34", "1,234 567", "1.2.3", "1,5e3", "$5"] {
            assert_eq!(read(text), Reading::NotANumber, "{text}");
        }
    }

    #[test]
    fn stored_numbers_are_shortened_without_losing_digits() {
        let long = "12345678901234567890.123";
        let cases = [("1.0", "1"), ("3.2999999999999998", "3.3"), ("1E-05", "0.00001"), ("-0", "0"), (long, long)];
        for (stored, shortest) in cases {
            assert_eq!(from_stored(stored).as_deref(), Some(shortest));
        }
        assert_eq!(from_stored("1e999999").as_deref(), Some("1e999999"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_read_is_a_json_number(text in "[-+]?[0-9.,eE ]{0,8}") {
            for number in [Mark::Point, Mark::Comma].into_iter().filter_map(|mark| read_with(&text, mark)) {
                prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&number).is_ok(), "{number}");
            }
        }

        #[test]
        fn a_decimal_displays_as_its_float_does(float in proptest::num::f64::NORMAL) {
            prop_assert_eq!(Decimal::of(&format!("{float:e}")).to_string(), from_float(float));
        }
    }
}
