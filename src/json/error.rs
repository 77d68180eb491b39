//! What can be wrong with JSON, and where.

use std::{fmt, io};

use crate::model::settings::past_limit;
use crate::model::{Fault, FileError, ParseError};

/// Why a walk ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input isn't JSON.
    #[error("{}", problem.describe(*at))]
    Invalid {
        /// What is wrong.
        problem: Problem,
        /// Where it is wrong.
        at: Position,
    },
    /// A value is larger than this many bytes: the setting `limits.max_value`.
    #[error("{}", too_large(*.0))]
    TooLarge(u64),
    /// The input couldn't be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The ways in which input isn't JSON.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Problem {
    /// There is nothing but white space.
    Empty,
    /// It ends inside a value.
    CutShort,
    /// It is a web page.
    Html,
    /// Its bytes aren't UTF-8.
    Encoding,
    /// A second value follows the only one expected.
    SecondValue,
    /// It breaks the grammar, in this way.
    Syntax(String),
}

/// A place in the input.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Position {
    /// The line, from 1.
    pub line: u64,
    /// The byte within the line, from 1.
    pub column: u64,
}

impl Position {
    /// The first byte.
    pub const START: Self = Self { line: 1, column: 1 };
}

impl Problem {
    fn describe(&self, at: Position) -> String {
        match self {
            Self::Empty => "expected JSON, but it is empty".to_owned(),
            Self::CutShort => format!("the JSON is cut short at {at}"),
            Self::Html => "expected JSON, but it is HTML (a web page) or XML".to_owned(),
            Self::Encoding => {
                format!("the bytes at {at} aren't valid text: JSON is UTF-8 unless an encoding is declared")
            }
            Self::SecondValue => {
                format!("invalid JSON: a second value starts at {at}; is it line-delimited or concatenated?")
            }
            Self::Syntax(reason) => format!("invalid JSON: {reason} at {at}"),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid { .. } => Self::invalid(error.to_string()),
            Error::TooLarge(limit) => Self::Unit(too_large(limit)),
            Error::Io(error) => error.into(),
        }
    }
}

/// A body that isn't JSON is asked for again.
impl From<Error> for ParseError {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid { .. } => Self::retry(error.to_string()),
            Error::TooLarge(limit) => Self::too_large(limit),
            Error::Io(error) => Self::Io(error),
        }
    }
}

fn too_large(limit: u64) -> FileError {
    past_limit("one JSON value", limit, "limits.max_value")
}
