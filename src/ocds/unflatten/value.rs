//! A cell becomes a value of its field's type.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::number::{self, Decimal, Mark, Reading};
use super::sheet::{Cell, Kind};
use super::warning::quote;
use super::{Problem, date};
use crate::ocds::schema::{Field, Type};

/// A value that joins as a whole.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    String(Cow<'a, str>),
    /// Spelt as in JSON.
    Number(Cow<'a, str>),
    Boolean(bool),
    List(Vec<Value<'a>>),
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(this), Self::String(that)) => this == that,
            (Self::Number(this), Self::Number(that)) => this == that || Decimal::of(this) == Decimal::of(that),
            (Self::Boolean(this), Self::Boolean(that)) => this == that,
            (Self::List(this), Self::List(that)) => this == that,
            _ => false,
        }
    }
}

/// The type of a single value.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scalar {
    /// The cell keeps the type that it has.
    Untyped,
    String,
    /// A string whose format is `date`.
    Day,
    /// A string whose format is `date-time`.
    Instant,
    Number,
    Integer,
    Boolean,
}

impl Scalar {
    /// `None` for a field that can only be an object or a list.
    fn of(field: Field<'_>) -> Option<Self> {
        let is_untyped = field.types().is_empty() && field.properties().len() == 0 && field.items().is_none();
        if is_untyped || field.allows(Type::String) {
            return Some(match field.format() {
                Some("date") => Self::Day,
                Some("date-time") => Self::Instant,
                _ => Self::String,
            });
        }
        let others = [(Type::Number, Self::Number), (Type::Integer, Self::Integer), (Type::Boolean, Self::Boolean)];
        others.into_iter().find_map(|(kind, scalar)| field.allows(kind).then_some(scalar))
    }

    fn of_items(list: Field<'_>) -> Option<Self> {
        list.items().map_or(Some(Self::String), Self::of)
    }
}

/// How a cell's text divides into values.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Split {
    Never,
    /// A list, at semicolons.
    Semicolons,
    /// A list, at semicolons and commas.
    SemicolonsAndCommas,
    /// A list of lists: semicolons outside, and commas inside.
    Nested,
    /// A list of lists if the cell has a comma, and otherwise a list.
    NestedIfComma,
}

/// What the cells of a column become.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueType {
    scalar: Scalar,
    split: Split,
}

impl ValueType {
    pub const UNTYPED: Self = Self { scalar: Scalar::Untyped, split: Split::Never };

    /// The type of a field, or of its items if the heading ends in `indexes`. `None` for objects and lists of them.
    pub fn of(field: Field<'_>, indexes: usize) -> Option<Self> {
        let field = (0..indexes).fold(field, |field, _| field.items().unwrap_or(field));
        let is_list = field.allows(Type::Array) || (field.types().is_empty() && field.items().is_some());
        match Scalar::of(field) {
            Some(scalar) if !is_list || indexes > 0 || field.allows(Type::String) => {
                Some(Self { scalar, split: Split::Never })
            }
            None if !is_list => None,
            None if indexes > 0 && field.items().is_none() => Some(Self { scalar: Scalar::String, ..Self::UNTYPED }),
            _ if indexes > 0 => Some(Self { scalar: Scalar::of_items(field)?, split: Split::SemicolonsAndCommas }),
            _ => Self::of_list(field),
        }
    }

    fn of_list(list: Field<'_>) -> Option<Self> {
        let (scalar, split) = match list.items() {
            Some(items) if items.allows(Type::Array) => match Scalar::of(items) {
                Some(scalar) => (scalar, Split::NestedIfComma),
                None => (Scalar::of_items(items)?, Split::Nested),
            },
            items if list.codelist().is_some() || items.is_some_and(|items| items.codes().is_some()) => {
                (Scalar::of_items(list)?, Split::SemicolonsAndCommas)
            }
            _ => (Scalar::of_items(list)?, Split::Semicolons),
        };
        Some(Self { scalar, split })
    }

    pub fn is_numeric(self) -> bool {
        matches!(self.scalar, Scalar::Number | Scalar::Integer)
    }

    /// The texts of the single values in a cell.
    pub fn pieces(self, text: &str) -> impl Iterator<Item = &str> {
        let separators: &[char] = match self.split {
            Split::Never => &[],
            Split::Semicolons => &[';'],
            Split::SemicolonsAndCommas | Split::Nested | Split::NestedIfComma => &[';', ','],
        };
        items(text, separators)
    }
}

fn items<'a>(text: &'a str, separators: &'static [char]) -> impl Iterator<Item = &'a str> {
    text.split(separators).map(str::trim).filter(|item| !item.is_empty())
}

fn list<'a>(values: impl Iterator<Item = Value<'a>>) -> Option<Value<'a>> {
    Some(values.collect::<Vec<_>>()).filter(|values| !values.is_empty()).map(Value::List)
}

/// What one sheet's cells need to become values.
pub struct Converter<'a> {
    pub zone: &'a TimeZone,
    /// The decimal mark, if the sheet's numbers show it.
    pub mark: Option<Mark>,
}

impl Converter<'_> {
    /// `None` for a list with no items.
    pub fn convert<'a>(&self, cell: Cell<'a>, to: ValueType, warn: &mut dyn FnMut(Problem)) -> Option<Value<'a>> {
        let mut single = |text| self.scalar(Cell { text, ..cell }, to.scalar, warn);
        // Only a text cell can hold a separator, so the others come through as lists of one.
        match to.split {
            Split::Never => Some(single(cell.text)),
            Split::Semicolons | Split::SemicolonsAndCommas => list(to.pieces(cell.text).map(single)),
            Split::NestedIfComma if !cell.text.contains(',') => list(to.pieces(cell.text).map(single)),
            Split::Nested | Split::NestedIfComma => {
                list(items(cell.text, &[';']).filter_map(|inner| list(items(inner, &[',']).map(&mut single))))
            }
        }
    }

    fn scalar<'a>(&self, cell: Cell<'a>, to: Scalar, warn: &mut dyn FnMut(Problem)) -> Value<'a> {
        let Cell { kind, text, .. } = cell;
        let converted = match (to, kind) {
            (Scalar::Day | Scalar::Instant, _) if kind != Kind::Date && !is_standard_date(text, to) => {
                Err(Problem::NotAStandardDate as Doubt)
            }
            (Scalar::String | Scalar::Day | Scalar::Instant, _) | (Scalar::Untyped, Kind::Text | Kind::Date) => {
                return Value::String(self.string(cell, to));
            }
            (Scalar::Untyped | Scalar::Number | Scalar::Integer, Kind::Number) => Ok(number(text.into(), to, warn)),
            (Scalar::Number | Scalar::Integer, Kind::Text) => self.read(text, warn).map(|read| number(read, to, warn)),
            (Scalar::Number | Scalar::Integer, Kind::Date | Kind::Boolean) => Err(Problem::NotANumber as Doubt),
            (Scalar::Boolean, _) | (Scalar::Untyped, Kind::Boolean) => {
                boolean(text).map(Value::Boolean).ok_or(Problem::NotABoolean as Doubt)
            }
        };
        converted.unwrap_or_else(|doubt| {
            let text = self.string(cell, to);
            warn(doubt(quote(&text)));
            Value::String(text)
        })
    }

    fn string<'a>(&self, cell: Cell<'a>, to: Scalar) -> Cow<'a, str> {
        match (cell.kind == Kind::Date).then(|| date::from_iso(cell.text)).flatten() {
            Some(clock) if to == Scalar::Day => clock.date().to_string().into(),
            Some(clock) => date::in_zone(clock, self.zone).into(),
            None => cell.text.into(),
        }
    }

    fn read<'a>(&self, text: &'a str, warn: &mut dyn FnMut(Problem)) -> Result<Cow<'a, str>, Doubt> {
        match (number::read(text), self.mark) {
            (Reading::NotANumber, _) => Err(Problem::NotANumber),
            (Reading::Plain(number) | Reading::Only(_, number), _)
            | (Reading::Ambiguous { point: number, .. }, Some(Mark::Point))
            | (Reading::Ambiguous { comma: number, .. }, Some(Mark::Comma)) => Ok(number),
            (Reading::Ambiguous { .. }, None) if text.contains(',') => Err(Problem::AmbiguousComma),
            (Reading::Ambiguous { point, .. }, None) => {
                warn(Problem::AmbiguousPoint(quote(text)));
                Ok(point)
            }
        }
    }
}

/// Makes the warning for a cell that stays text.
type Doubt = fn(String) -> Problem;

fn number<'a>(number: Cow<'a, str>, to: Scalar, warn: &mut dyn FnMut(Problem)) -> Value<'a> {
    if to == Scalar::Integer && number.contains(['.', 'e', 'E']) {
        let exact = Decimal::of(&number);
        if exact.is_whole() {
            // To JSON Schema Draft 4, 3.0 is no integer.
            return Value::Number(exact.to_string().into());
        }
        warn(Problem::NotWhole(number.to_string()));
    }
    Value::Number(number)
}

fn is_standard_date(text: &str, to: Scalar) -> bool {
    if to == Scalar::Day { text.parse::<Date>().is_ok() } else { text.parse::<Timestamp>().is_ok() }
}

fn boolean(text: &str) -> Option<bool> {
    let spellings = [("true", true), ("1", true), ("false", false), ("0", false)];
    spellings.into_iter().find_map(|(spelling, value)| text.trim().eq_ignore_ascii_case(spelling).then_some(value))
}
