//! XLSX workbooks, through calamine's reader of single cells. Its ranges are dense, and so cost what is empty too.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{Read, Seek};

use calamine::{DataRef, Dimensions, Reader, Xlsx, XlsxError};
use memchr::memmem;
use zip::ZipArchive;

use super::Allowance;
use crate::ocds::unflatten::date::{self, Epoch};
use crate::ocds::unflatten::sheet::{Cell, Kind, Sheet, SheetBuilder, Store};
use crate::ocds::unflatten::{Problem, Result, UnflattenError, number};

/// The member that every XLSX file has.
pub const CONTENT_TYPES: &str = "[Content_Types].xml";

pub fn read<R: Read + Seek>(
    name: &str,
    mut archive: ZipArchive<R>,
    allowance: &mut Allowance,
    store: &Store<'_>,
) -> Result<Vec<Sheet>> {
    let damaged = |cause: XlsxError| UnflattenError::damaged(name, cause);
    let may_have_merges = survey(name, &mut archive, allowance)?;
    let mut workbook = Xlsx::new(archive.into_inner()).map_err(damaged)?;
    let epoch = if workbook.has_1904_epoch() { Epoch::Year1904 } else { Epoch::Year1900 };
    if workbook.sheet_names().is_empty() {
        return Err(UnflattenError::invalid(name, "it has no sheets: save it as XLSX, ODS or CSV"));
    }

    let mut sheets = Vec::new();
    for sheet_name in workbook.sheet_names() {
        let ranges = if may_have_merges { workbook.merge_cells_by_sheet_name(&sheet_name) } else { Ok(Vec::new()) };
        let mut merges = Merges::new(ranges.map_err(damaged)?);
        let mut cells = match workbook.worksheet_cells_reader(&sheet_name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            other => other.map_err(damaged)?,
        };
        let mut sheet = SheetBuilder::new(&sheet_name, store);
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let (row, column) = cell.pos;
            match content(&cell.value, epoch, |problem| sheet.warn(row, column, problem)) {
                None if cell.formula.is_some() => sheet.warn(row, column, Problem::NoFormulaResult),
                None => {}
                Some((_, text)) if !text.is_empty() && merges.cover(row, column) => {
                    sheet.warn(row, column, Problem::HiddenByMerge);
                }
                Some((kind, text)) => {
                    // A shared string is stored once, and expands again in each cell that uses it.
                    if matches!(cell.value, DataRef::SharedString(_)) {
                        allowance.spend(text.len() as u64)?;
                    }
                    sheet.push(row, Cell { column, kind, text: &text })?;
                }
            }
        }
        sheets.push(sheet.finish()?);
    }
    Ok(sheets)
}

/// Inflates every member once, which checks its true size and its checksum before calamine holds any in memory.
///
/// Says whether any has merged cells. They are listed after a sheet's cells, so finding them means parsing it twice.
fn survey<R: Read + Seek>(name: &str, archive: &mut ZipArchive<R>, allowance: &mut Allowance) -> Result<bool> {
    const CHUNK: u64 = 256 << 10;
    const MARK: &[u8] = b"mergeCells";
    let mut found = false;
    let mut window = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(|cause| UnflattenError::damaged(name, cause))?;
        loop {
            // The mark may lie across two chunks.
            window.drain(..window.len().saturating_sub(MARK.len()));
            let read = (&mut member).take(CHUNK).read_to_end(&mut window);
            match read.map_err(|cause| UnflattenError::damaged(name, cause))? {
                0 => break,
                length => allowance.spend(length as u64)?,
            }
            found = found || memmem::find(&window, MARK).is_some();
        }
    }
    Ok(found)
}

fn content<'a>(value: &'a DataRef<'_>, epoch: Epoch, warn: impl FnOnce(Problem)) -> Option<(Kind, Cow<'a, str>)> {
    let float =
        |value: f64| (if value.is_finite() { Kind::Number } else { Kind::Text }, number::from_float(value).into());
    Some(match value {
        DataRef::Empty => return None,
        DataRef::SharedString(text) => (Kind::Text, (*text).into()),
        DataRef::String(text) | DataRef::DurationIso(text) => (Kind::Text, text.into()),
        DataRef::Error(error) => (Kind::Text, error.to_string().into()),
        DataRef::Bool(value) => (Kind::Boolean, value.to_string().into()),
        DataRef::Int(value) => (Kind::Number, value.to_string().into()),
        DataRef::Float(value) => float(*value),
        DataRef::DateTimeIso(text) => {
            (if date::from_iso(text).is_some() { Kind::Date } else { Kind::Text }, text.into())
        }
        DataRef::DateTime(serial) if serial.is_duration() => float(serial.as_f64()),
        DataRef::DateTime(serial) => match date::from_serial(serial.as_f64(), epoch) {
            Some(clock) => (Kind::Date, clock.to_string().into()),
            None => {
                warn(Problem::NotADate(serial.as_f64().to_string()));
                float(serial.as_f64())
            }
        },
    })
}

/// A sheet's merged ranges, asked about row by row. They never overlap.
struct Merges {
    /// Those that begin below the current row, the nearest last.
    waiting: Vec<Dimensions>,
    /// Those that have begun, by their first column.
    begun: BTreeMap<u32, Dimensions>,
}

impl Merges {
    fn new(mut waiting: Vec<Dimensions>) -> Self {
        waiting.sort_unstable_by_key(|range| std::cmp::Reverse(range.start));
        Self { waiting, begun: BTreeMap::new() }
    }

    /// Whether a cell is in a range, and isn't its first.
    fn cover(&mut self, row: u32, column: u32) -> bool {
        while let Some(range) = self.waiting.pop_if(|range| range.start.0 <= row) {
            self.begun.insert(range.start.1, range);
        }
        while let Some((&first_column, range)) = self.begun.range(..=column).next_back() {
            if range.end.0 >= row {
                return range.contains(row, column) && range.start != (row, column);
            }
            self.begun.remove(&first_column);
        }
        false
    }
}
