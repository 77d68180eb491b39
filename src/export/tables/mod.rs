//! Writes tables in each format. Nothing here knows what the data is.

mod csv;
mod parquet;
mod sqlite;
mod xlsx;

use std::io;

use anyhow::Result;

pub(super) use self::csv::write as write_csv;
pub(super) use self::parquet::write as write_parquet;
pub(super) use self::sqlite::write as write_sqlite;
pub(super) use self::xlsx::write as write_xlsx;
use super::{Step, Watch};
use crate::ocds::flatten::{Cell, Table, Tables};

/// The tables to write, and who is watching.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub tables: &'a Tables,
    pub watch: Watch<'a>,
}

impl Work<'_> {
    /// Gives `each` every row of a table, in order.
    fn each_row(self, table: &Table, mut each: impl FnMut(&[Option<Cell<'_>>]) -> Result<()>) -> Result<()> {
        self.tables.rows(table).try_for_each(|rows| {
            let mut count = 0;
            rows?.each(|row| each(row).inspect(|()| count += 1))?;
            Ok(self.wrote(count)?)
        })
    }

    fn wrote(self, rows: u64) -> io::Result<()> {
        (self.watch)(Step::Wrote { rows, total: self.tables.all.iter().map(|table| table.rows).sum() })
    }
}

/// Refuses a table that is wider than a format allows.
fn check_width(table: &Table, most: usize, format: &str) -> Result<()> {
    let (name, width) = (&table.name, table.columns.len());
    anyhow::ensure!(width <= most, "the table {name} has {width} columns, and {format} allows {most}: export to CSV");
    Ok(())
}
