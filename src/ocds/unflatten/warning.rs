//! What was dropped or doubted, and where.

use std::fmt;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::model::shortened;

/// Something in a sheet that was dropped, or kept in a form that its field doesn't expect.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    /// The sheet's name.
    pub sheet: Arc<str>,
    /// The row, from 0.
    pub row: Option<u32>,
    /// The column, from 0.
    pub column: Option<u32>,
    /// The heading that the cell is under.
    pub heading: Option<Arc<str>>,
    /// What is the matter.
    pub problem: Problem,
}

/// What a [`Warning`] is about. Values are quoted as JSON, and shortened.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum Problem {
    #[error("the text isn't UTF-8, and was read as {0}; if that is wrong, give --encoding")]
    EncodingGuessed(&'static str),
    #[error("there is no such sheet, so the result has no fields of its own")]
    NoMetaSheet,
    #[error("only the first object of the Meta sheet is used, so this is left out")]
    ExtraMeta,
    #[error("the field {0:?} is left out, since the root list has that name")]
    MetaNamesList(String),
    #[error("{0} isn't a command, and is passed over")]
    UnknownCommand(String),
    #[error("this row is above the header, and is passed over")]
    AboveHeader,
    #[error(
        "no heading names a field of the schema; try --convert-titles, or drop the sheet with a first row of #,ignore"
    )]
    NoKnownHeading,
    #[error("the schema gives this field another shape; the heading is followed as written")]
    AgainstSchema,
    #[error("the schema has no such field, so the heading is followed as written; did you mean {0}?")]
    NearMiss(String),
    #[error("a space follows each separator, and stays in the text of the cells; save the table without those spaces")]
    SpaceAfterSeparator,
    #[error(
        "the row has no {0}, so it joins nothing and is an object of its own; remove it if it is a total or a note"
    )]
    NoId(String),
    #[error("an earlier column has the same heading; in each row, the rightmost that is filled wins")]
    RepeatedHeading,
    #[error("{0} is left out, since it has no heading")]
    NoHeading(String),
    #[error("{0} is left out, since its heading begins with an index")]
    HeadingIsIndex(String),
    #[error("{0} is left out, since its heading has more than {max} parts", max = super::heading::MAX_DEPTH)]
    HeadingTooDeep(String),
    #[error("a value hidden inside a merged range is left out")]
    HiddenByMerge,
    #[error("the formula has no stored result; open the workbook and save it again to calculate it")]
    NoFormulaResult,
    #[error("{0} has a date format but is no date, and is read as a number")]
    NotADate(String),
    #[error("{0} is kept as text, though its field wants a date cell or ISO 8601, such as 2024-01-31T09:30:00Z")]
    NotAStandardDate(String),
    #[error("{0} isn't a number, and is kept as text")]
    NotANumber(String),
    #[error("{0} isn't a whole number, and is kept as it is")]
    NotWhole(String),
    #[error("{0} isn't true or false, and is kept as text")]
    NotABoolean(String),
    #[error("nothing in the sheet shows whether the comma in {0} marks decimals or thousands, so it is kept as text")]
    AmbiguousComma(String),
    #[error("nothing in the sheet shows whether the point in {0} marks decimals or thousands; it is read as decimal")]
    AmbiguousPoint(String),
    #[error("{dropped} is left out, since a column to its right with the same heading has {kept}")]
    Replaced { dropped: String, kept: String },
    #[error("{dropped} is left out, since an earlier cell made this field {kept}")]
    Conflict { dropped: String, kept: String },
}

impl Warning {
    pub(super) fn of_sheet(sheet: &Arc<str>, problem: Problem) -> Self {
        Self { sheet: sheet.clone(), row: None, column: None, heading: None, problem }
    }

    pub(super) fn of_cell(sheet: &Arc<str>, row: u32, column: u32, problem: Problem) -> Self {
        Self { row: Some(row), column: Some(column), ..Self::of_sheet(sheet, problem) }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sheet {:?}", self.sheet)?;
        if let Some(row) = self.row {
            write!(formatter, ", row {}", u64::from(row) + 1)?;
        }
        if let Some(column) = self.column {
            write!(formatter, ", column {}", column_letters(column))?;
        }
        if let Some(heading) = &self.heading {
            write!(formatter, " ({})", shorten(&heading.escape_debug().to_string()))?;
        }
        write!(formatter, ": {}", self.problem)
    }
}

fn column_letters(column: u32) -> String {
    let letter = char::from(b'A' + (column % 26) as u8);
    (column / 26).checked_sub(1).map_or_else(|| letter.to_string(), |rest| format!("{}{letter}", column_letters(rest)))
}

/// A cell's text as a message shows it.
pub(super) fn quote(text: &str) -> String {
    shorten(&format!("{text:?}"))
}

pub(super) fn shorten(text: &str) -> String {
    const LONGEST: usize = 60;
    shortened(text, LONGEST)
}

/// What warnings that repeat have in common: sheet, column and kind.
type Likeness = (Arc<str>, Option<u32>, Discriminant<Problem>);

/// Holds back warnings that repeat, so that a fault in every row of a column doesn't bury the others.
#[derive(Debug, Default)]
pub struct Repeats {
    seen: IndexMap<Likeness, (u64, Warning)>,
}

impl Repeats {
    const SHOWN: u64 = 3;

    /// Counts a warning, and says whether it is among the first few of its kind in its column.
    pub fn admit(&mut self, warning: &Warning) -> bool {
        let kind = (warning.sheet.clone(), warning.column, discriminant(&warning.problem));
        let (count, example) = self.seen.entry(kind).or_insert_with(|| (0, warning.clone()));
        *count += 1;
        if *count == Self::SHOWN + 1 {
            *example = warning.clone();
        }
        *count <= Self::SHOWN
    }

    /// A line for each kind that was held back, with the first such warning and the count of the rest.
    pub fn held_back(&self) -> impl Iterator<Item = String> {
        self.seen.values().filter_map(|(count, example)| match count.checked_sub(Self::SHOWN + 1)? {
            0 => Some(example.to_string()),
            more => Some(format!("{example} (and {more} more like it in this column)")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_lettered_as_in_a_spreadsheet() {
        assert_eq!([0, 25, 26, 701, 702, 16383].map(column_letters), ["A", "Z", "AA", "ZZ", "AAA", "XFD"]);
    }

    #[test]
    fn repeats_in_a_column_are_counted_and_not_shown() {
        let mut repeats = Repeats::default();
        let at = |row, column| Warning::of_cell(&"s".into(), row, column, Problem::NotANumber(quote("x")));
        assert_eq!((0..10).filter(|row| repeats.admit(&at(*row, 0))).count(), 3);
        assert!(repeats.admit(&at(0, 1)));
        let line = r#"sheet "s", row 4, column A: "x" isn't a number, and is kept as text (and 6 more like it in this column)"#;
        assert_eq!(repeats.held_back().collect::<Vec<_>>(), [line]);
    }
}
