//! Sheets, as lists of the rows that have something in them, and the store that holds those rows' cells.

use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::{Observer, Problem, Progress, Result, UnflattenError, Warning, report};

/// The cells stay in memory up to this size.
const IN_MEMORY: usize = 16 << 20;
/// About how many bytes of cells are written, read or worked on at a time.
pub const BATCH: usize = 128 << 10;

/// What a cell holds, and so how its text is spelt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    /// The shortest decimal form, which is also a JSON number.
    Number,
    /// A civil date-time in ISO 8601.
    Date,
    /// `true` or `false`.
    Boolean,
}

/// A filled cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<'a> {
    pub column: u32,
    pub kind: Kind,
    pub text: &'a str,
}

/// A row with a filled cell, and where its cells are in the store.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Its place in the sheet, from 0, counting empty rows.
    pub number: u32,
    size: u32,
    start: u64,
}

impl Row {
    pub fn size(self) -> usize {
        self.size as usize
    }

    fn end(self) -> u64 {
        self.start + u64::from(self.size)
    }
}

/// Splits items into runs of about [`BATCH`] bytes, but never between two that belong together.
pub fn batches<T>(items: &[T], size: fn(&T) -> usize, together: fn(&T, &T) -> bool) -> impl Iterator<Item = &[T]> {
    let mut bytes = 0;
    items.chunk_by(move |item, next| {
        bytes += size(item);
        let goes_on = bytes < BATCH || together(item, next);
        if !goes_on {
            bytes = 0;
        }
        goes_on
    })
}

#[derive(Debug)]
pub struct Sheet {
    pub name: Arc<str>,
    pub rows: Vec<Row>,
    /// The number of the first row that counts: 1 once a command row has been taken.
    pub first_row: u32,
    /// Whether its rows are the columns that the user sees.
    pub transposed: bool,
}

/// The cells of every sheet.
pub struct Store<'a> {
    cells: Mutex<SpooledTempFile>,
    rows: AtomicU64,
    pub observer: &'a dyn Observer,
}

impl<'a> Store<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { cells: Mutex::new(SpooledTempFile::new(IN_MEMORY)), rows: AtomicU64::new(0), observer }
    }

    /// Fetches the cells of some rows, with one read for each run of neighbours.
    pub fn load(&self, rows: impl IntoIterator<Item = Row>) -> Result<Loaded> {
        let mut wanted: Vec<(usize, Row)> = rows.into_iter().enumerate().collect();
        wanted.sort_unstable_by_key(|(_, row)| row.start);
        let mut bytes = vec![0; wanted.iter().map(|(_, row)| row.size()).sum()];
        let mut spans = vec![0..0; wanted.len()];
        let mut filled = 0;
        let mut cells = self.cells.lock();
        for run in wanted.chunk_by(|(_, row), (_, next)| row.end() == next.start) {
            let from = filled;
            for (place, row) in run {
                spans[*place] = filled..filled + row.size();
                filled += row.size();
            }
            cells.seek(SeekFrom::Start(run[0].1.start)).map_err(UnflattenError::Store)?;
            cells.read_exact(&mut bytes[from..filled]).map_err(UnflattenError::Store)?;
        }
        Ok(Loaded { bytes, spans })
    }

    /// Adds the bytes of some rows, and gives their position.
    fn append(&self, bytes: &[u8], rows: u64) -> Result<u64> {
        let mut cells = self.cells.lock();
        let start = cells.seek(SeekFrom::End(0)).map_err(UnflattenError::Store)?;
        cells.write_all(bytes).map_err(UnflattenError::Store)?;
        report(self.observer, Progress { rows: self.rows.fetch_add(rows, Ordering::Relaxed) + rows, total: None })?;
        Ok(start)
    }
}

/// Rows fetched from the store, in the order that they were asked for.
pub struct Loaded {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Loaded {
    pub fn rows(&self) -> impl Iterator<Item = Cells<'_>> {
        self.spans.iter().map(|span| Cells(&self.bytes[span.clone()]))
    }
}

/// The filled cells of a row. Each is stored as its kind, column, length and text.
#[derive(Clone, Default)]
pub struct Cells<'a>(&'a [u8]);

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    fn next(&mut self) -> Option<Cell<'a>> {
        const KINDS: [Kind; 4] = [Kind::Text, Kind::Number, Kind::Date, Kind::Boolean];
        let (kind, rest) = self.0.split_first()?;
        let (column, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        self.0 = rest;
        let text = simdutf8::basic::from_utf8(text).ok()?;
        Some(Cell { column: u32::from_le_bytes(*column), kind: *KINDS.get(usize::from(*kind))?, text })
    }
}

/// Makes a sheet from cells that come row by row.
pub struct SheetBuilder<'a> {
    store: &'a Store<'a>,
    name: Arc<str>,
    rows: Vec<Row>,
    /// How many of the rows are in the store. The others' positions are still relative to `pending`.
    stored: usize,
    pending: Vec<u8>,
    /// Whether the last row has had only white space so far.
    blank: bool,
}

impl<'a> SheetBuilder<'a> {
    pub fn new(name: &str, store: &'a Store<'a>) -> Self {
        Self { store, name: name.into(), rows: Vec::new(), stored: 0, pending: Vec::new(), blank: false }
    }

    /// Adds a cell, unless it is empty. A row with nothing but white space is empty too.
    pub fn push(&mut self, row: u32, cell: Cell<'_>) -> Result<()> {
        if cell.text.is_empty() {
            return Ok(());
        }
        if self.rows.last().is_none_or(|last| last.number != row) {
            self.rows.pop_if(|_| self.blank);
            if self.pending.len() >= BATCH {
                self.flush()?;
            }
            self.rows.push(Row { number: row, size: 0, start: self.pending.len() as u64 });
            self.blank = true;
        }
        self.blank = self.blank && cell.text.trim_start().is_empty();
        self.pending.push(cell.kind as u8);
        self.pending.extend(cell.column.to_le_bytes());
        self.pending.extend((cell.text.len() as u32).to_le_bytes());
        self.pending.extend(cell.text.as_bytes());
        if let Some(last) = self.rows.last_mut() {
            let too_large = |_| UnflattenError::invalid(&self.name, "a row holds more than 4 GB");
            last.size = (self.pending.len() as u64 - last.start).try_into().map_err(too_large)?;
        }
        Ok(())
    }

    pub fn warn(&self, row: u32, column: u32, problem: Problem) {
        self.store.observer.warn(Warning::of_cell(&self.name, row, column, problem));
    }

    pub fn finish(mut self) -> Result<Sheet> {
        self.rows.pop_if(|_| self.blank);
        self.flush()?;
        self.rows.sort_by_key(|row| row.number);
        Ok(Sheet { name: self.name, rows: self.rows, first_row: 0, transposed: false })
    }

    fn flush(&mut self) -> Result<()> {
        let rows = &mut self.rows[self.stored..];
        let start = self.store.append(&self.pending, rows.len() as u64)?;
        rows.iter_mut().for_each(|row| row.start += start);
        self.stored = self.rows.len();
        self.pending.clear();
        Ok(())
    }
}
