//! Why a spreadsheet can't be unflattened.

use std::io;

use crate::model::FileError;
use crate::ocds::schema::SchemaError;

/// Why a spreadsheet can't be unflattened.
#[derive(Debug, thiserror::Error)]
pub enum UnflattenError {
    /// The schema can't be used.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// No time zone has this name.
    #[error("{0:?} isn't a time zone: give an IANA name, such as Europe/London")]
    UnknownTimeZone(String),
    /// No encoding has this label.
    #[error("{0:?} isn't an encoding: give a label such as utf-8, windows-1252 or utf-16le")]
    UnknownEncoding(String),
    /// The system can't read the input.
    #[error("can't read {name}: {cause}")]
    Read {
        /// The file or folder.
        name: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The input isn't a spreadsheet, or is damaged.
    #[error("can't unflatten {name}: {reason}")]
    Invalid {
        /// The file or folder.
        name: String,
        /// What is wrong, and what to do.
        reason: String,
    },
    /// A workbook expands past a limit.
    #[error(transparent)]
    Limit(FileError),
    /// The temporary file that holds a large table's cells failed.
    #[error("can't use a temporary file (TMPDIR chooses the folder): {0}")]
    Store(io::Error),
    /// The result can't be written.
    #[error("can't write the result: {0}")]
    Write(io::Error),
    /// The observer asked to stop.
    #[error("unflattening was stopped")]
    Stopped,
}

impl UnflattenError {
    pub(super) fn invalid(name: &str, reason: impl ToString) -> Self {
        Self::Invalid { name: name.to_owned(), reason: reason.to_string() }
    }

    pub(super) fn damaged(name: &str, cause: impl std::fmt::Display) -> Self {
        Self::invalid(name, format!("the workbook is damaged ({cause}): download or save it again"))
    }

    /// Bytes that can't be decoded are the file's fault, and any other failure to read is the system's.
    pub(super) fn reading(name: &str, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::InvalidData => Self::invalid(name, cause),
            _ => Self::Read { name: name.to_owned(), cause },
        }
    }
}
