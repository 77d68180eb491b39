//! A sheet whose header has been found, so that its rows can become objects.

use std::collections::HashSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jiff::tz::TimeZone;

use super::commands::Commands;
use super::heading::{Fit, Heading, Unusable};
use super::node::{Node, Warn};
use super::number::{self, Mark, Reading};
use super::sheet::{Cell, Cells, Kind, Row, Sheet, Store, batches};
use super::value::Converter;
use super::warning::quote;
use super::{Problem, Result, Warning};
use crate::ocds::schema::Schema;

/// How many rows are searched for a header, the first included.
const HEADER_SEARCH: usize = 10;

/// What holds for every sheet.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub schema: Option<&'a Schema>,
    pub convert_titles: bool,
    pub zone: &'a TimeZone,
    pub root_id: Option<&'a str>,
    pub id_name: &'a str,
}

impl Rules<'_> {
    fn heading(&self, text: &str) -> Result<Heading, Unusable> {
        Heading::parse(text, self.schema.map(Schema::root), self.convert_titles)
    }

    fn count_fields(&self, cells: Cells<'_>) -> usize {
        cells.filter(|cell| self.heading(cell.text).is_ok_and(|heading| heading.fit != Fit::Unknown)).count()
    }
}

struct Column {
    title: Arc<str>,
    role: Role,
}

enum Role {
    Field(Heading),
    Comment,
    Unusable(Unusable),
}

pub struct Table<'a> {
    /// Without the header, and what is above it.
    sheet: Sheet,
    columns: IndexMap<u32, Column, RandomState>,
    converter: Converter<'a>,
    pub rules: Rules<'a>,
    pub has_id_column: bool,
}

impl<'a> Table<'a> {
    /// Finds and reads the header. Gives `None` for a sheet that is empty, or that its commands drop.
    pub fn new(sheet: Sheet, commands: &Commands, rules: Rules<'a>, store: &Store<'_>) -> Result<Option<Self>> {
        if commands.ignore || (commands.hash_comments && sheet.name.starts_with('#')) || sheet.rows.is_empty() {
            return Ok(None);
        }
        let converter = Converter { zone: rules.zone, mark: None };
        let mut table = Self { sheet, columns: IndexMap::default(), converter, rules, has_id_column: false };
        let header = match commands.skip_rows {
            0 => table.find_header(store)?,
            skipped => table.sheet.first_row.saturating_add(skipped),
        };
        let loaded = store.load(table.rows().iter().copied().find(|row| row.number == header))?;
        for cell in loaded.rows().flatten() {
            let role = if commands.hash_comments && cell.text.trim_start().starts_with('#') {
                Role::Comment
            } else {
                rules.heading(cell.text).map_or_else(Role::Unusable, Role::Field)
            };
            table.has_id_column |= matches!(&role, Role::Field(heading) if heading.is_under(rules.id_name));
            table.columns.insert(cell.column, Column { title: cell.text.trim().into(), role });
        }
        if table.columns.len() > 2 && loaded.rows().flatten().skip(1).all(|cell| cell.text.starts_with(' ')) {
            store.observer.warn(table.warning(header, None, Problem::SpaceAfterSeparator));
        }
        table.sheet.rows.retain(|row| row.number > header.saturating_add(commands.rows_below_headings));
        if !table.rows().is_empty() {
            table.check_headings(header, store);
        }
        Ok(Some(table))
    }

    /// The number of the first row, unless that names no field of the schema and a row soon after it names several.
    fn find_header(&self, store: &Store<'_>) -> Result<u32> {
        let rows = self.rows();
        let loaded = store.load(rows.iter().copied().take(HEADER_SEARCH))?;
        let mut counts = loaded.rows().map(|cells| self.rules.count_fields(cells));
        let above = match counts.next() {
            Some(0) => counts.position(|count| count >= 2).map_or(0, |position| position + 1),
            _ => 0,
        };
        rows.iter()
            .take(above)
            .for_each(|row| store.observer.warn(self.warning(row.number, None, Problem::AboveHeader)));
        Ok(rows.get(above).map_or(0, |row| row.number))
    }

    fn check_headings(&self, header: u32, store: &Store<'_>) {
        let warn = |column, problem| store.observer.warn(self.warning(header, column, problem));
        let mut paths = HashSet::new();
        for (column, heading) in self.headings() {
            if heading.fit == Fit::Contrary {
                warn(Some(column), Problem::AgainstSchema);
            }
            if let Some(field) = &heading.near_miss {
                warn(Some(column), Problem::NearMiss(field.clone()));
            }
            if !paths.insert(&heading.path) {
                warn(Some(column), Problem::RepeatedHeading);
            }
        }
        if self.rules.schema.is_some() && !self.names_a_field() {
            warn(None, Problem::NoKnownHeading);
        }
    }

    /// Looks for numbers that can be read only one way. If they agree, they settle the likes of `1.500`.
    pub fn learn_decimal_mark(&mut self, store: &Store<'_>) -> Result<()> {
        if !self.headings().any(|(_, heading)| heading.value_type.is_numeric()) {
            return Ok(());
        }
        let mut seen = None;
        for batch in self.batches() {
            for cell in store.load(batch.iter().copied())?.rows().flatten().filter(|cell| cell.kind == Kind::Text) {
                let Some(heading) = self.heading(cell).filter(|heading| heading.value_type.is_numeric()) else {
                    continue;
                };
                for mark in heading.value_type.pieces(cell.text).filter_map(only_mark) {
                    if *seen.get_or_insert(mark) != mark {
                        return Ok(());
                    }
                }
            }
        }
        self.converter.mark = seen;
        Ok(())
    }

    pub fn rows(&self) -> &[Row] {
        &self.sheet.rows
    }

    pub fn batches(&self) -> impl Iterator<Item = &[Row]> {
        batches(self.rows(), |row| row.size(), |_, _| false)
    }

    pub fn names_a_field(&self) -> bool {
        self.headings().any(|(_, heading)| heading.fit != Fit::Unknown)
    }

    fn headings(&self) -> impl Iterator<Item = (u32, &Heading)> {
        self.columns.iter().filter_map(|(number, column)| Some((*number, column.heading()?)))
    }

    /// The heading of a cell that goes somewhere.
    pub fn heading(&self, cell: Cell<'_>) -> Option<&Heading> {
        self.column(cell.column)?.heading()
    }

    fn column(&self, number: u32) -> Option<&Column> {
        // A header with no gaps, as most are, needs no hashing.
        let direct = self.columns.get_index(number as usize).filter(|(found, _)| **found == number);
        direct.map(|(_, column)| column).or_else(|| self.columns.get(&number))
    }

    /// The settled object that some cells of a row make.
    pub fn object<'t>(&'t self, cells: impl Iterator<Item = Cell<'t>>, warn: &mut Warn<'_>) -> Node<'t> {
        let mut object = Node::object();
        for cell in cells {
            match self.column(cell.column).map(|column| &column.role) {
                Some(Role::Field(heading)) => {
                    let warn_of_cell = &mut |problem| warn(cell.column, problem);
                    if let Some(value) = self.converter.convert(cell, heading.value_type, warn_of_cell) {
                        object.place(&heading.path, value, cell.column, warn);
                    }
                }
                Some(Role::Comment) => {}
                Some(Role::Unusable(problem)) => warn(cell.column, problem(quote(cell.text))),
                None => warn(cell.column, Problem::NoHeading(quote(cell.text))),
            }
        }
        object.settle(self.rules.id_name, warn);
        object
    }

    /// A warning that names the place as the user sees it.
    pub fn warning(&self, row: u32, column: Option<u32>, problem: Problem) -> Warning {
        let heading = column.and_then(|column| self.column(column)).map(|column| column.title.clone());
        let (row, column) = if self.sheet.transposed { (column, Some(row)) } else { (Some(row), column) };
        Warning { sheet: self.sheet.name.clone(), row, column, heading, problem }
    }
}

impl Column {
    fn heading(&self) -> Option<&Heading> {
        if let Role::Field(heading) = &self.role { Some(heading) } else { None }
    }
}

fn only_mark(text: &str) -> Option<Mark> {
    if let Reading::Only(mark, _) = number::read(text) { Some(mark) } else { None }
}
