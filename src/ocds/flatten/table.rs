//! The finished tables: their names, their columns and their rows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::cell::{ColumnType, Kinds};
use super::chunk::Rows;
use super::paths::{Paths, ROOT, Step};
use super::split::ITEM_KEYS;
use super::{Names, Style, Subject};
use crate::ocds::unflatten::ROW_NUMBER;

/// It leaves room for an extension in a file's name.
const LONGEST_NAME: usize = 200;

/// The tables of some objects.
pub struct Tables {
    /// The main table, and then each list's after that of its parent.
    pub all: Vec<Table>,
    /// Why each object that has no rows has none.
    pub left_out: Vec<String>,
    spool: File,
}

/// The objects, or the items of one of their lists.
pub struct Table {
    /// Its path, in letters, digits and underscores: `awards_items`.
    pub name: String,
    /// What joins it to its parents, and then its own fields.
    pub columns: Vec<Column>,
    /// How many rows it has.
    pub rows: u64,
    positions: Vec<Option<usize>>,
    chunks: Vec<Range<u64>>,
}

/// A field of a table.
#[derive(Clone, Debug)]
pub struct Column {
    /// For a spreadsheet, its whole path: `awards/0/value/amount`. For a database, a name: `value_amount`.
    pub name: String,
    /// What it holds.
    pub column_type: ColumnType,
    /// The length of its longest value, in bytes.
    pub width: usize,
    path: usize,
}

impl Tables {
    pub(super) fn new(
        paths: &Paths<'_>,
        subject: Subject<'_>,
        style: Style,
        spool: File,
        left_out: Vec<String>,
    ) -> Self {
        let mut layout = Layout { paths, subject, style, names: Names::within(LONGEST_NAME), tables: Vec::new() };
        layout.table(ROOT, subject.name, Vec::new());
        Self { all: layout.tables, left_out, spool }
    }

    /// A table's rows, in order, a run at a time.
    pub fn rows<'t>(&'t self, table: &'t Table) -> impl Iterator<Item = io::Result<Rows<'t>>> {
        table.chunks.iter().map(|chunk| {
            let (mut spool, mut bytes) = (&self.spool, vec![0; (chunk.end - chunk.start) as usize]);
            spool.seek(SeekFrom::Start(chunk.start))?;
            spool.read_exact(&mut bytes)?;
            Ok(Rows { bytes, positions: &table.positions, width: table.columns.len() })
        })
    }
}

struct Layout<'a, 's> {
    paths: &'a Paths<'s>,
    subject: Subject<'a>,
    style: Style,
    names: Names,
    tables: Vec<Table>,
}

impl Layout<'_, '_> {
    /// Adds the table at a path, and those beneath it. `inherited` are the columns that join it to its parents.
    fn table(&mut self, table: usize, name: &str, mut inherited: Vec<Column>) {
        let (name, keys) = (self.names.take(name), if table == ROOT { self.subject.keys } else { ITEM_KEYS });
        let keys = &[keys, &[ROW_NUMBER]].concat();
        let (mut columns, mut lists) = (inherited.clone(), Vec::new());
        let mut due = self.paths.children(table, keys);
        due.reverse();
        while let Some(path) = due.pop() {
            let found = &self.paths[path];
            if found.step == Step::Items {
                lists.push(path);
                continue;
            }
            due.extend(self.paths.children(path, ITEM_KEYS).into_iter().rev());
            if found.kinds != Kinds::default() {
                let column = self.column(path, table, &name);
                inherited.extend(self.for_children(&column, table, &name, keys));
                columns.push(column);
            }
        }
        if self.style == Style::Database {
            let mut names = Names::within(LONGEST_NAME);
            columns.iter_mut().for_each(|column| column.name = names.take(&column.name));
        }
        let mut positions = vec![None; columns.iter().map(|column| column.path + 1).max().unwrap_or(0)];
        columns.iter().enumerate().for_each(|(position, column)| positions[column.path] = Some(position));
        if columns.is_empty() {
            // No format can hold a table with no columns.
            let name = self.subject.keys.first().copied().unwrap_or("id").to_owned();
            columns.push(Column { name, column_type: ColumnType::Text, width: 0, path: table });
        }
        let (rows, chunks) = (self.paths[table].rows, self.paths[table].chunks.clone());
        self.tables.push(Table { name, columns, rows, positions, chunks });
        for list in lists {
            self.table(list, &self.steps(ROOT, list, None).join("_"), inherited.clone());
        }
    }

    fn column(&self, path: usize, table: usize, table_name: &str) -> Column {
        let found = &self.paths[path];
        let name = match self.style {
            Style::Spreadsheet => self.steps(ROOT, path, Some("0")).join("/"),
            Style::Database if found.step == Step::Link => format!("{table_name}_link"),
            Style::Database => self.steps(table, path, None).join("_"),
        };
        Column { name, column_type: found.kinds.column_type(found.field), width: found.width, path }
    }

    /// A column as the tables beneath its own have it, if it is a link or a key.
    fn for_children(&self, column: &Column, table: usize, table_name: &str, keys: &[&str]) -> Option<Column> {
        let found = &self.paths[column.path];
        let name = match &found.step {
            Step::Link => column.name.clone(),
            Step::Name(name) if found.parent != table || !keys.contains(&&**name) => return None,
            Step::Name(name) if self.style == Style::Database && &**name == "id" => format!("{table_name}_id"),
            Step::Name(_) => column.name.clone(),
            Step::Index(_) | Step::Items => return None,
        };
        Some(Column { name, ..*column })
    }

    /// The steps from one path down to another. `items` stands for each table on the way.
    fn steps(&self, from: usize, to: usize, items: Option<&str>) -> Vec<String> {
        let upwards = std::iter::successors(Some(to), |path| Some(self.paths[*path].parent));
        let word = |path: usize| match &self.paths[path].step {
            Step::Name(name) => Some(name.to_string()),
            Step::Index(index) => Some(index.to_string()),
            Step::Items | Step::Link => items.map(String::from),
        };
        let mut steps: Vec<_> = upwards.take_while(|path| *path != from).filter_map(word).collect();
        steps.reverse();
        steps
    }
}
