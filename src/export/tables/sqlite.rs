//! An SQLite database.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::{Work, check_width};
use crate::ocds::flatten::{Cell, Column, ColumnType, Kind};

/// SQLite's own limit, as it is usually built.
const MAX_COLUMNS: usize = 2000;

pub fn write(work: Work<'_>, path: &Path) -> Result<()> {
    work.tables.all.iter().try_for_each(|table| check_width(table, MAX_COLUMNS, "SQLite"))?;
    let database = Connection::open(path)?;
    // The file is thrown away unless it is finished, so it needs no journal.
    database.execute_batch("PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    for table in &work.tables.all {
        // The names hold only letters, digits and underscores.
        let columns: Vec<_> = table.columns.iter().map(declaration).collect();
        database.execute(&format!("CREATE TABLE \"{}\" (\n  {}\n)", table.name, columns.join(",\n  ")), [])?;
        let places = vec!["?"; columns.len()].join(",");
        let mut insert = database.prepare(&format!("INSERT INTO \"{}\" VALUES ({places})", table.name))?;
        work.each_row(table, |row| {
            insert.clear_bindings();
            for (index, (cell, column)) in row.iter().zip(&table.columns).enumerate() {
                if let Some(cell) = cell {
                    insert.raw_bind_parameter(index + 1, value(*cell, column.column_type)?)?;
                }
            }
            Ok(insert.raw_execute().map(drop)?)
        })?;
    }
    database.execute_batch("COMMIT")?;
    Ok(database.close().map_err(|(_, error)| error)?)
}

fn declaration(column: &Column) -> String {
    let declared = match column.column_type {
        ColumnType::Text | ColumnType::Instant => " TEXT",
        ColumnType::Boolean => " BOOLEAN",
        ColumnType::Integer => " INTEGER",
        ColumnType::Float => " REAL",
        // With no type, each value keeps its own.
        ColumnType::Mixed => "",
    };
    format!("\"{}\"{declared}", column.name)
}

fn value(Cell { kind, text }: Cell<'_>, column: ColumnType) -> Result<ValueRef<'_>> {
    Ok(match kind {
        Kind::Boolean if column == ColumnType::Boolean => ValueRef::Integer((text == "true").into()),
        Kind::Integer | Kind::LongInteger if column != ColumnType::Text => ValueRef::Integer(text.parse()?),
        Kind::Float if column != ColumnType::Text => ValueRef::Real(text.parse()?),
        _ => ValueRef::Text(text.as_bytes()),
    })
}
