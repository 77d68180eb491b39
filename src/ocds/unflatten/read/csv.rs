//! A CSV file is one sheet, whose cells are all text.

use std::io::{self, BufRead, Read, Seek};
use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Terminator};
use encoding_rs::{Encoding, UTF_8};

use super::text::Text;
use crate::model::text;
use crate::ocds::unflatten::sheet::{Cell, Kind, Sheet, SheetBuilder, Store};
use crate::ocds::unflatten::{Problem, Result, UnflattenError, Warning};

pub fn read(
    name: &str,
    mut input: impl BufRead + Seek,
    declared: Option<&'static Encoding>,
    store: &Store<'_>,
) -> Result<Sheet> {
    let failed = |cause: io::Error| UnflattenError::reading(name, cause);
    let sheet_name = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();

    let marked = Encoding::for_bom(input.fill_buf().map_err(failed)?).map(|(encoding, _)| encoding);
    let known = marked.or(declared);
    let encoding = known.map_or_else(|| text::detect(&mut input), Ok).map_err(failed)?;
    if known.is_none() && encoding != UTF_8 {
        store.observer.warn(Warning::of_sheet(&sheet_name.as_ref().into(), Problem::EncodingGuessed(encoding.name())));
    }

    input.rewind().map_err(failed)?;
    let (separator, preamble) = text::separator(Text::new(&mut input, encoding)).map_err(failed)?;
    input.rewind().map_err(failed)?;
    let mut text = Text::new(input, encoding);
    io::copy(&mut (&mut text).take(preamble), &mut io::sink()).map_err(failed)?;

    let mut sheet = SheetBuilder::new(&sheet_name, store);
    read_rows(name, parser(text, separator), &mut sheet)?;
    sheet.finish()
}

fn read_rows(name: &str, mut parser: csv::Reader<Text<impl BufRead>>, sheet: &mut SheetBuilder<'_>) -> Result<()> {
    let failed = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(cause) => UnflattenError::reading(name, cause),
        other => UnflattenError::invalid(name, format!("it isn't CSV ({other:?})")),
    };
    let mut record = StringRecord::new();
    // The parser counts lines, and passes over empty ones. A row's number counts those, but not breaks within cells.
    let mut breaks_in_cells = 0;
    while parser.read_record(&mut record).map_err(failed)? {
        breaks_in_cells += memchr::memchr_iter(b'\n', record.as_slice().as_bytes()).count() as u64;
        let rows_ended = parser.position().line().saturating_sub(breaks_in_cells + 1);
        if parser.get_ref().is_exhausted() {
            let reason = format!("a quote opens in row {} and never closes: the file may be cut short", rows_ended + 1);
            return Err(UnflattenError::invalid(name, reason));
        }
        let row = u32::try_from(rows_ended.saturating_sub(1));
        let row = row.map_err(|_| UnflattenError::invalid(name, "it has more than four billion rows"))?;
        for (column, text) in (0..).zip(&record) {
            sheet.push(row, Cell { column, kind: Kind::Text, text })?;
        }
    }
    Ok(())
}

fn parser<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).terminator(Terminator::Any(b'\n')).has_headers(false).flexible(true).from_reader(text)
}
