//! One value of a table, and the type that a column's values share.

use jiff::Timestamp;

use crate::ocds::schema::{Field, Type};
use crate::ocds::unflatten::Decimal;

/// A 64-bit float holds any number with this many digits, and a spreadsheet keeps no more.
const SAFE_DIGITS: usize = 15;

/// A value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<'a> {
    /// What it is.
    pub kind: Kind,
    /// A string's text, or any other value as JSON spells it.
    pub text: &'a str,
}

/// What a value is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// Text.
    Text,
    /// Text that is a date and time with an offset, to the microsecond at most.
    Instant,
    /// `true` or `false`.
    Boolean,
    /// A whole number that a 64-bit float holds too.
    Integer,
    /// Any other 64-bit integer.
    LongInteger,
    /// Any other number that a 64-bit float gives back.
    Float,
    /// A number that only its text can hold.
    LongNumber,
}

/// The narrowest type that holds every value of a column, with no digit lost.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ColumnType {
    /// Text.
    Text,
    /// Dates with times and offsets.
    Instant,
    /// Booleans.
    Boolean,
    /// 64-bit integers.
    Integer,
    /// 64-bit floats.
    Float,
    /// Values of several types, or numbers too long for either kind.
    Mixed,
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) struct Kinds(pub u8);

impl Kind {
    pub(super) const ALL: [Self; 7] =
        [Self::Text, Self::Instant, Self::Boolean, Self::Integer, Self::LongInteger, Self::Float, Self::LongNumber];

    pub(super) fn of_text(text: &str) -> Self {
        let is_instant = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b'T', .., last] if *last != b']')
            && text.parse::<Timestamp>().is_ok_and(|instant| instant.subsec_nanosecond() % 1000 == 0);
        if is_instant { Self::Instant } else { Self::Text }
    }

    pub(super) fn of_number(spelling: &str) -> Self {
        if let Ok(whole) = spelling.parse::<i64>() {
            return if whole.unsigned_abs() <= 1 << 53 { Self::Integer } else { Self::LongInteger };
        }
        let is_short = spelling.len() <= SAFE_DIGITS && !spelling.contains(['e', 'E']);
        let comes_back = |float: f64| float.is_finite() && Decimal::of(&format!("{float:e}")) == Decimal::of(spelling);
        if is_short || spelling.parse().is_ok_and(comes_back) { Self::Float } else { Self::LongNumber }
    }

    /// Whether it is a string.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Instant)
    }
}

impl Cell<'_> {
    /// Its value, if it is a number that a spreadsheet keeps every digit of.
    pub fn short_number(self) -> Option<f64> {
        let digits = self.text.split(['e', 'E']).next()?.trim_matches(['-', '0', '.']);
        let is_short = digits.bytes().filter(u8::is_ascii_digit).count() <= SAFE_DIGITS;
        (is_short && matches!(self.kind, Kind::Integer | Kind::Float)).then(|| self.text.parse().ok())?
    }
}

impl Kinds {
    pub fn add(&mut self, kind: Kind) {
        self.0 |= 1 << kind as u8;
    }

    fn are_within(self, kinds: &[Kind]) -> bool {
        self.0 & !kinds.iter().fold(0, |all, kind| all | 1 << *kind as u8) == 0
    }

    /// The schema settles what the values leave open, so that an amount or an id has one type in every export.
    pub fn column_type(self, field: Option<Field<'_>>) -> ColumnType {
        let allows = |kind| field.is_some_and(|field| field.allows(kind));
        let fits_float = self.are_within(&[Kind::Integer, Kind::Float]);
        match self {
            Self(0) => ColumnType::Text,
            _ if self.are_within(&[Kind::Instant]) => ColumnType::Instant,
            _ if self.are_within(&[Kind::Text, Kind::Instant]) || allows(Type::String) => ColumnType::Text,
            _ if self.are_within(&[Kind::Boolean]) => ColumnType::Boolean,
            _ if fits_float && allows(Type::Number) => ColumnType::Float,
            _ if self.are_within(&[Kind::Integer, Kind::LongInteger]) => ColumnType::Integer,
            _ if fits_float => ColumnType::Float,
            _ => ColumnType::Mixed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_a_float_only_if_it_would_come_back() {
        let kinds = [
            ("-12", Kind::Integer),
            ("9007199254740993", Kind::LongInteger),
            ("1.50", Kind::Float),
            ("0.30000000000000004", Kind::Float),
            ("1E5", Kind::Float),
            ("0.10000000000000000001", Kind::LongNumber),
            ("1e9999", Kind::LongNumber),
            ("1e-9999", Kind::LongNumber),
            ("123456789012345678901234567890", Kind::LongNumber),
        ];
        for (spelling, kind) in kinds {
            assert_eq!(Kind::of_number(spelling), kind, "{spelling}");
        }
    }
}
