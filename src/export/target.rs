//! Where an export goes.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::Database;

/// Where an export goes.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Target {
    /// JSON Lines, on standard output.
    Stdout,
    /// A file, or a folder of tables.
    File(FileFormat, PathBuf),
    /// A table in PostgreSQL.
    Database(Database),
}

/// What may be replaced.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Replace {
    /// An earlier export of the same spider, as it was written. In a database, a contracting process's older state.
    #[default]
    Ours,
    /// Any file, any folder that holds only tables of the same format, and all the rows of a database's table.
    Any,
}

/// What a file or folder is written as.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FileFormat {
    /// An entry on each line.
    JsonLines,
    /// The same, compressed.
    GzippedJsonLines,
    /// A folder with a CSV file for each table.
    Csv,
    /// A workbook with a sheet for each table.
    Xlsx,
    /// A database.
    Sqlite,
    /// A folder with a Parquet file for each table.
    Parquet,
}

impl FileFormat {
    /// The extension of each table's file, if it is a folder of them.
    pub(super) fn table_extension(self) -> Option<&'static str> {
        match self {
            Self::Csv => Some("csv"),
            Self::Parquet => Some("parquet"),
            Self::JsonLines | Self::GzippedJsonLines | Self::Xlsx | Self::Sqlite => None,
        }
    }
}

const ENDINGS: [(&str, FileFormat); 9] = [
    (".jsonl", FileFormat::JsonLines),
    (".ndjson", FileFormat::JsonLines),
    (".jsonl.gz", FileFormat::GzippedJsonLines),
    (".csv", FileFormat::Csv),
    (".xlsx", FileFormat::Xlsx),
    (".sqlite", FileFormat::Sqlite),
    (".sqlite3", FileFormat::Sqlite),
    (".db", FileFormat::Sqlite),
    (".parquet", FileFormat::Parquet),
];

const CHOICES: &str = "name a file that ends in .jsonl, .jsonl.gz, .csv, .xlsx, .sqlite or .parquet, \
                       a URL such as postgresql://user@localhost/name, or - for standard output";

impl FromStr for Target {
    type Err = String;

    /// The error doesn't repeat the text, which may be a URL with a password.
    fn from_str(text: &str) -> Result<Self, String> {
        if text == "-" {
            return Ok(Self::Stdout);
        }
        if Database::is_url(text) {
            return text.parse().map(Self::Database);
        }
        let path = text.trim_end_matches(std::path::is_separator);
        let lower_case = path.to_lowercase();
        match ENDINGS.iter().find(|(ending, _)| lower_case.ends_with(ending)) {
            Some((_, format)) if !text.contains("://") => Ok(Self::File(*format, path.into())),
            _ => Err(format!("The target of the export isn't of a known kind: {CHOICES}.")),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => formatter.write_str("standard output"),
            Self::File(_, path) => path.display().fmt(formatter),
            Self::Database(database) => database.fmt(formatter),
        }
    }
}
