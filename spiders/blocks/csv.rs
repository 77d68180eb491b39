//! Listings in CSV, read in constant memory.

use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord};

use super::json;
use crate::model::{ParseError, Response, did_you_mean, text};

/// A last row of our own. A quotation that never closes would swallow the rows after it in silence, and this with them.
const END: &str = "\n\u{4}";
/// How many rows may stand above the headings.
const MOST_TITLE_ROWS: usize = 20;

/// One row of a listing.
pub struct Row<'a> {
    headings: &'a StringRecord,
    cells: &'a StringRecord,
    columns: &'a [usize],
}

impl<'a> Row<'a> {
    /// Its cell in each of the columns that were asked for. A short row has none in the last ones.
    pub fn wanted(&self) -> impl Iterator<Item = Option<&'a str>> {
        self.columns.iter().map(|column| self.cells.get(*column).map(str::trim))
    }

    /// Each of its cells, with its heading.
    pub fn cells(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.headings.iter().zip(self.cells)
    }

    /// Fails if it has cells past the last heading, since its others may then be under the wrong ones.
    pub fn check(&self) -> Result<(), String> {
        if self.cells.iter().skip(self.headings.len()).all(|cell| cell.trim().is_empty()) {
            return Ok(());
        }
        let text = json::excerpt(&self.cells.iter().collect::<Vec<_>>().join(" | "));
        Err(format!("the row has {} cells under {} headings: {text}", self.cells.len(), self.headings.len()))
    }
}

/// Calls `visit` for each row below the headings, which are the first row to have those `wanted`. Without a
/// `separator`, it is the likeliest of a comma, a semicolon and a tab.
pub fn each(
    response: &Response,
    separator: Option<u8>,
    wanted: &[impl AsRef<str>],
    mut visit: impl FnMut(Row<'_>) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    let (likeliest, preamble) = text::separator(response.text_reader()?)?;
    let mut text = response.text_reader()?;
    io::copy(&mut (&mut text).take(preamble), &mut io::sink())?;
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator.unwrap_or(likeliest)).has_headers(false).flexible(true);
    let mut parser = builder.from_reader(text.chain(END.as_bytes()));
    let mut next = |row: &mut StringRecord| loop {
        if !parser.read_record(row).map_err(io::Error::from)? {
            return Err(ParseError::retry("expected CSV, but a quotation never closes: it may be cut short"));
        }
        if row.as_slice() == &END[1..] || !row.as_slice().trim().is_empty() {
            return Ok(row.as_slice() != &END[1..]);
        }
    };
    let (mut headings, mut cells) = (StringRecord::new(), StringRecord::new());
    if !next(&mut headings)? {
        return Err(json::absent(response, "a row of headings"));
    }
    let find = |headings: &mut StringRecord| {
        headings.trim();
        wanted.iter().map(|name| column(headings, name.as_ref())).collect::<Result<Vec<_>, _>>()
    };
    let mut found = find(&mut headings);
    for _ in 0..MOST_TITLE_ROWS {
        if found.is_ok() || !next(&mut headings)? {
            break;
        }
        found = find(&mut headings).or(found);
    }
    let columns = found?;
    while next(&mut cells)? {
        visit(Row { headings: &headings, cells: &cells, columns: &columns })?;
    }
    Ok(())
}

fn column(headings: &StringRecord, name: &str) -> Result<usize, ParseError> {
    let plain = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let exact = headings.iter().position(|heading| heading == name);
    exact.or_else(|| headings.iter().position(|heading| plain(heading) == plain(name))).ok_or_else(|| {
        let all = json::excerpt(&headings.iter().collect::<Vec<_>>().join(", "));
        let hint = did_you_mean(name, headings);
        ParseError::unexpected(format!("expected the column {name:?}, but the headings are: {all}.{hint}"))
    })
}
