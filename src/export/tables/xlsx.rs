//! A workbook with a sheet for each table, or several for a long one.

use std::path::Path;

use anyhow::{Context, Result};
use rust_xlsxwriter::{Format, Workbook, Worksheet};

use super::{Work, check_width};
use crate::ocds::flatten::{Cell, Kind, Names, Table};

// Excel's limits.
const MAX_ROWS: u32 = if cfg!(test) { 5 } else { 1 << 20 };
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CELL_LENGTH: usize = 32_767;
const MAX_SHEET_NAME: usize = 31;

/// A generous guess at the bytes of XML around a cell.
const CELL_MARKUP: u64 = 80;

/// Higher levels take much longer, for a file that is little smaller.
const COMPRESSION: u8 = 3;

/// The narrowest and widest columns, in characters.
const WIDTHS: (usize, usize) = (8, 50);

struct Book {
    workbook: Workbook,
    names: Names,
    sheets: usize,
}

pub fn write(work: Work<'_>, path: &Path) -> Result<()> {
    work.tables.all.iter().try_for_each(|table| check_width(table, MAX_COLUMNS, "XLSX"))?;
    let mut book = Book { workbook: Workbook::new(), names: Names::within(MAX_SHEET_NAME), sheets: 0 };
    book.workbook.set_tempdir(path.parent().context("the workbook has no folder")?)?;
    let mut size = 0;
    for table in &work.tables.all {
        book.add_sheet(table, table.rows)?;
        let (mut number, mut done) = (0, 0);
        work.each_row(table, |row| {
            if number == MAX_ROWS - 1 {
                let name = book.add_sheet(table, table.rows - done)?;
                tracing::warn!("{} has more rows than a sheet holds, so it carries on in {name}", table.name);
                number = 0;
            }
            (number, done) = (number + 1, done + 1);
            let sheet = book.workbook.worksheet_from_index(book.sheets - 1)?;
            for (index, cell) in (0..).zip(row).filter_map(|(index, cell)| Some((index, (*cell)?))) {
                size += CELL_MARKUP + 2 * cell.text.len() as u64;
                write_cell(sheet, number, index, cell, &table.columns[usize::from(index)].name)?;
            }
            Ok(())
        })?;
    }
    // Older programs can't open ZIP64, so it is only for a workbook that may need it.
    book.workbook.use_zip_large_file(size > u32::MAX.into());
    Ok(book.workbook.set_zip_compression_level(COMPRESSION).save(path)?)
}

impl Book {
    /// Starts a sheet for up to this many rows, and gives its name.
    fn add_sheet(&mut self, table: &Table, rows: u64) -> Result<String> {
        let (name, bold) = (self.names.take(&table.name), Format::new().set_bold());
        let sheet = self.workbook.add_worksheet_with_constant_memory()?.set_name(&name)?.set_freeze_panes(1, 0)?;
        for (index, column) in (0..).zip(&table.columns) {
            // The filter's button takes up the end of the heading's cell.
            let width = column.width.clamp(WIDTHS.0, WIDTHS.1).max(column.name.len().min(2 * WIDTHS.1) + 3) + 1;
            sheet.set_column_width(index, width as f64)?;
            sheet.write_string_with_format(0, index, fitting(&column.name), &bold)?;
        }
        let last_row = u32::try_from(rows).unwrap_or(u32::MAX).min(MAX_ROWS - 1);
        sheet.autofilter(0, 0, last_row, u16::try_from(table.columns.len() - 1)?)?;
        self.sheets += 1;
        Ok(name)
    }
}

/// Text is written as a string, which no spreadsheet evaluates. So is a number that would lose digits.
fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, cell: Cell<'_>, heading: &str) -> Result<()> {
    match cell.short_number() {
        Some(number) => sheet.write_number(row, column, number)?,
        None if cell.kind == Kind::Boolean => sheet.write_boolean(row, column, cell.text == "true")?,
        None => {
            let text = fitting(cell.text);
            if text.len() < cell.text.len() {
                let place = format!("sheet {}, row {}, {heading}", sheet.name(), row + 1);
                tracing::warn!(
                    "{place}: cut to the {MAX_CELL_LENGTH} characters that a cell holds; CSV keeps it whole"
                );
            }
            sheet.write_string(row, column, text)?
        }
    };
    Ok(())
}

/// As much of a text as a cell holds. Excel counts in UTF-16.
fn fitting(text: &str) -> &str {
    if text.len() <= MAX_CELL_LENGTH {
        return text;
    }
    let mut length = 0;
    let excess = text.find(|character: char| {
        length += character.len_utf16();
        length > MAX_CELL_LENGTH
    });
    &text[..excess.unwrap_or(text.len())]
}
