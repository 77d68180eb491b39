//! ODS workbooks, streamed from their XML. calamine reads these only into dense ranges, which cost what is empty too.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read, Seek};

use quick_xml::XmlVersion;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::Allowance;
use crate::ocds::unflatten::sheet::{Cell, Kind, Sheet, SheetBuilder, Store};
use crate::ocds::unflatten::{Problem, Result, UnflattenError, date, number};

/// The member that holds the sheets.
pub const CONTENT: &str = "content.xml";
/// Elements whose text and tables are no part of a sheet: comments, drawings, and copies of linked data.
const ASIDES: [&str; 6] = ["annotation", "shapes", "frame", "custom-shape", "dde-links", "tracked-changes"];
/// About the size of a cell's tags, which each repeat would have taken if it had been written out.
const CELL_MARKUP: u64 = 64;

pub fn read<R: Read + Seek>(
    name: &str,
    mut archive: ZipArchive<R>,
    allowance: &mut Allowance,
    store: &Store<'_>,
) -> Result<Vec<Sheet>> {
    let content = archive.by_name(CONTENT).map_err(|cause| UnflattenError::damaged(name, cause))?;
    let size = content.size();
    allowance.spend(size)?;
    // The extra byte lets a whole member reach its checksum, while a false size cuts the XML short.
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(content.take(size.saturating_add(1))));
    xml.config_mut().expand_empty_elements = true;
    Parser { name, xml, allowance, store }.sheets()
}

/// A run of equal, filled cells in a row.
struct Run {
    column: u32,
    repeats: u32,
    kind: Kind,
    text: String,
}

struct Parser<'a, R> {
    name: &'a str,
    xml: quick_xml::Reader<R>,
    allowance: &'a mut Allowance,
    store: &'a Store<'a>,
}

impl<R: BufRead> Parser<'_, R> {
    fn sheets(mut self) -> Result<Vec<Sheet>> {
        let (mut sheets, mut buffer) = (Vec::new(), Vec::new());
        let mut is_spreadsheet = false;
        loop {
            match self.next(&mut buffer)? {
                Event::Start(tag) if is(&tag, "spreadsheet") => is_spreadsheet = true,
                Event::Start(tag) if is(&tag, "table") && is_spreadsheet => sheets.push(self.sheet(&tag)?),
                Event::Start(tag) => self.skip_aside(&tag)?,
                Event::Eof if is_spreadsheet => return Ok(sheets),
                Event::Eof => return Err(UnflattenError::invalid(self.name, "it is a document, not a spreadsheet")),
                _ => {}
            }
        }
    }

    fn sheet(&mut self, tag: &BytesStart<'_>) -> Result<Sheet> {
        let mut sheet = SheetBuilder::new(&attribute(tag, "name").unwrap_or_default(), self.store);
        let (mut row, mut buffer) = (0_u32, Vec::new());
        loop {
            match self.next_within(&mut buffer)? {
                Event::Start(tag) if is(&tag, "table-row") => {
                    let runs = self.row(row, &sheet)?;
                    let end = self.advance(row, count(&tag, "number-rows-repeated"))?;
                    self.store_rows(row..end, &runs, &mut sheet)?;
                    row = end;
                }
                Event::Start(tag) => self.skip_aside(&tag)?,
                Event::End(tag) if tag.local_name().as_ref() == "table" => return sheet.finish(),
                _ => {}
            }
        }
    }

    fn store_rows(&mut self, rows: std::ops::Range<u32>, runs: &[Run], sheet: &mut SheetBuilder<'_>) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        for run in runs {
            let copies = (rows.len() as u64 * u64::from(run.repeats)).saturating_sub(1);
            self.allowance.spend(copies.saturating_mul(run.text.len() as u64 + CELL_MARKUP))?;
        }
        for row in rows {
            for Run { column, repeats, kind, text } in runs {
                (*column..column + repeats)
                    .try_for_each(|column| sheet.push(row, Cell { column, kind: *kind, text }))?;
            }
        }
        Ok(())
    }

    fn row(&mut self, row: u32, sheet: &SheetBuilder<'_>) -> Result<Vec<Run>> {
        let (mut runs, mut column, mut buffer) = (Vec::new(), 0_u32, Vec::new());
        loop {
            // Each cell is read to its end, so the next end is the row's.
            match self.next_within(&mut buffer)? {
                Event::Start(tag) => {
                    let (kind, text) = content(&tag, self.paragraphs()?);
                    let repeats = count(&tag, "number-columns-repeated");
                    match text.is_empty() {
                        true => {}
                        false if is(&tag, "covered-table-cell") => sheet.warn(row, column, Problem::HiddenByMerge),
                        false => runs.push(Run { column, repeats, kind, text }),
                    }
                    column = self.advance(column, repeats)?;
                }
                Event::End(_) => return Ok(runs),
                _ => {}
            }
        }
    }

    /// Reads to the end of a cell, and gives its text.
    fn paragraphs(&mut self) -> Result<String> {
        let (mut text, mut buffer) = (String::new(), Vec::new());
        let (mut depth, mut paragraph_depth, mut any_paragraph) = (0_u32, None, false);
        loop {
            match self.next_within(&mut buffer)? {
                Event::Start(tag) if is_aside(&tag) => self.skip_aside(&tag)?,
                Event::Start(tag) => {
                    depth += 1;
                    match tag.local_name().as_ref() {
                        "p" | "h" if paragraph_depth.is_none() => {
                            text.extend(any_paragraph.then_some('\n'));
                            (paragraph_depth, any_paragraph) = (Some(depth), true);
                        }
                        "s" => {
                            let spaces = count(&tag, "c");
                            self.allowance.spend(spaces.into())?;
                            text.extend(std::iter::repeat_n(' ', spaces as usize));
                        }
                        "tab" => text.push('\t'),
                        "line-break" => text.push('\n'),
                        _ => {}
                    }
                }
                Event::End(_) if depth == 0 => return Ok(text),
                Event::End(_) => {
                    paragraph_depth.take_if(|paragraph| *paragraph == depth);
                    depth -= 1;
                }
                _ if paragraph_depth.is_none() => {}
                Event::Text(part) => text.push_str(&part.xml10_content()),
                Event::CData(part) => text.push_str(&part.xml10_content()),
                Event::GeneralRef(entity) => match (resolve_xml_entity(&entity), entity.resolve_char_ref()) {
                    (Some(named), _) => text.push_str(named),
                    (None, Ok(Some(numbered))) => text.push(numbered),
                    (None, _) => return Err(self.damaged(format!("&{}; isn't a character", &*entity))),
                },
                _ => {}
            }
        }
    }

    fn skip_aside(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        if is_aside(tag) {
            self.xml.read_to_end_into(tag.name(), &mut Vec::new()).map_err(|cause| self.damaged(cause))?;
        }
        Ok(())
    }

    fn advance(&self, position: u32, repeats: u32) -> Result<u32> {
        position.checked_add(repeats).ok_or_else(|| self.damaged("it repeats a row or cell past any sheet's end"))
    }

    fn next<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>> {
        buffer.clear();
        self.xml.read_event_into(buffer).map_err(|cause| self.damaged(cause))
    }

    /// The next event inside an element, where the XML must not end.
    fn next_within<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>> {
        match self.next(buffer)? {
            Event::Eof => Err(self.damaged("it ends inside a sheet")),
            event => Ok(event),
        }
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> UnflattenError {
        UnflattenError::damaged(self.name, cause)
    }
}

fn is(tag: &BytesStart<'_>, name: &str) -> bool {
    tag.local_name().as_ref() == name
}

fn is_aside(tag: &BytesStart<'_>) -> bool {
    ASIDES.contains(&tag.local_name().as_ref())
}

fn attribute<'a>(tag: &'a BytesStart<'_>, name: &str) -> Option<Cow<'a, str>> {
    let mut attributes = tag.attributes();
    // LibreOffice repeats some attributes in a namespace of its own, with other values.
    let found = attributes.with_checks(false).map_while(Result::ok).find(|attribute| {
        attribute.key.local_name().as_ref() == name && !attribute.key.as_ref().starts_with("calcext:")
    })?;
    found.normalized_value(XmlVersion::Implicit1_0).ok()
}

/// The value of an attribute that counts repeats, which is 1 by default.
fn count(tag: &BytesStart<'_>, name: &str) -> u32 {
    attribute(tag, name)
        .and_then(|count| count.trim().parse::<u64>().ok())
        .map_or(1, |count| count.try_into().unwrap_or(u32::MAX))
}

fn content(cell: &BytesStart<'_>, paragraphs: String) -> (Kind, String) {
    match typed_value(cell) {
        Some(value) => value,
        None if paragraphs.is_empty() => (Kind::Text, attribute(cell, "string-value").unwrap_or_default().into_owned()),
        None => (Kind::Text, paragraphs),
    }
}

/// The value of a number, date or boolean cell, whose paragraphs only display it.
fn typed_value(tag: &BytesStart<'_>) -> Option<(Kind, String)> {
    match attribute(tag, "value-type")?.as_ref() {
        "float" | "currency" | "percentage" => Some((Kind::Number, number::from_stored(&attribute(tag, "value")?)?)),
        "date" => Some((Kind::Date, date::from_iso(&attribute(tag, "date-value")?)?.to_string())),
        "boolean" => Some((Kind::Boolean, matches!(attribute(tag, "boolean-value")?.trim(), "true" | "1").to_string())),
        _ => None,
    }
}
