//! A folder with a CSV file for each table: UTF-8, commas, and quoting as in RFC 4180.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::Work;
use crate::ocds::flatten::{Cell, Kind, Rows};
use crate::ocds::parallel::in_order;

/// Rows as CSV.
struct Lines {
    writer: csv::Writer<Vec<u8>>,
    record: csv::ByteRecord,
    count: u64,
    defused: u64,
}

pub fn write(work: Work<'_>, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    let mut defused = 0;
    for table in &work.tables.all {
        let mut file = File::create_new(folder.join(format!("{}.csv", table.name)))?;
        let mut header = Lines::new(0);
        header.push(table.columns.iter().map(|column| Some(Cell { kind: Kind::Text, text: &column.name })))?;
        file.write_all(header.bytes()?)?;
        in_order(
            |workers| {
                work.tables.rows(table).try_for_each(|rows| {
                    let size = rows.as_ref().map_or(0, Rows::size);
                    workers.submit(rows?, size)
                })
            },
            |rows| {
                let mut lines = Lines::new(rows.size());
                rows.each(|row| lines.push(row.iter().copied())).map(|()| lines)
            },
            |lines| {
                let mut lines = lines?;
                file.write_all(lines.bytes()?)?;
                defused += lines.defused;
                work.wrote(lines.count)
            },
        )?;
    }
    if defused > 0 {
        tracing::warn!(
            "cells of text that start like a formula, and so got an apostrophe in front: {defused}. \
             The other formats keep such text as it is"
        );
    }
    Ok(())
}

impl Lines {
    fn new(capacity: usize) -> Self {
        let writer = csv::Writer::from_writer(Vec::with_capacity(capacity));
        Self { writer, record: csv::ByteRecord::new(), count: 0, defused: 0 }
    }

    fn push<'a>(&mut self, row: impl Iterator<Item = Option<Cell<'a>>>) -> io::Result<()> {
        self.record.clear();
        for cell in row {
            let text = match cell {
                Some(Cell { kind: Kind::Text, text }) if is_like_formula(text) => {
                    self.defused += 1;
                    Cow::Owned(format!("'{text}"))
                }
                other => other.map_or("", |cell| cell.text).into(),
            };
            self.record.push_field(text.as_bytes());
        }
        self.count += 1;
        Ok(self.writer.write_byte_record(&self.record)?)
    }

    fn bytes(&mut self) -> io::Result<&[u8]> {
        self.writer.flush().map(|()| self.writer.get_ref().as_slice())
    }
}

/// Whether a spreadsheet might evaluate text. A sign alone, or one before a plain number, gives it nothing to do.
fn is_like_formula(text: &str) -> bool {
    match text.trim_start().as_bytes() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        _ => false,
    }
}
