//! Splits objects into the rows of their tables.

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::cell::{Cell, Kind};
use super::chunk::Chunk;
use super::paths::{Paths, ROOT, Step};
use super::{Style, Subject};
use crate::ocds::schema::Type;
use crate::ocds::tree::{Json, Object};

/// The field that identifies an item of a list.
pub(super) const ITEM_KEYS: &[&str] = &["id"];

/// Whatever lies deeper is kept as JSON, in one cell.
const MAX_DEPTH: usize = 40;

/// The most values of one list that are spread across a row.
const MAX_SPREAD: usize = 200;

/// The rows of some objects.
pub(super) struct Batch<'s> {
    pub paths: Paths<'s>,
    /// By the path of their table.
    pub chunks: IndexMap<usize, Chunk, RandomState>,
    /// Why each object that has no rows has none.
    pub left_out: Vec<String>,
}

struct Splitter<'s, 'j> {
    batch: Batch<'s>,
    style: Style,
    /// The links and ids of the rows that are open, outermost first.
    inherited: Vec<(usize, Kind, Cow<'j, str>)>,
}

/// The row that cells are going to.
#[derive(Clone, Copy)]
struct Row<'l> {
    chunk: usize,
    link: &'l str,
    /// Whether `unflatten` could tell it from its siblings, and so join other rows to it.
    has_id: bool,
}

impl<'s> Batch<'s> {
    /// Splits the object on each line. The first has the number `first`.
    pub fn split(lines: &str, first: u64, subject: Subject<'s>, style: Style) -> Self {
        let mut batch = Self { paths: Paths::new(subject), chunks: IndexMap::default(), left_out: Vec::new() };
        for (line, number) in lines.lines().zip(first..) {
            match Json::parse(line) {
                Ok(Json::Object(object)) => {
                    let mut splitter = Splitter { batch, style, inherited: Vec::new() };
                    splitter.row(ROOT, &object, subject.keys, &number.to_string(), 0);
                    batch = splitter.batch;
                }
                Ok(_) => batch.left_out.push(format!("entry {number} is left out, because it isn't an object")),
                Err(error) => batch.left_out.push(format!("entry {number} is left out, because {error}")),
            }
        }
        batch
    }
}

impl<'j> Splitter<'_, 'j> {
    fn row(&mut self, table: usize, object: &'j Object<'j>, keys: &[&str], link: &str, depth: usize) {
        let Batch { paths, chunks, .. } = &mut self.batch;
        paths[table].rows += 1;
        let entry = chunks.entry(table);
        let mut row = Row { chunk: entry.index(), link, has_id: table == ROOT };
        let chunk = entry.or_default();
        self.inherited.iter().for_each(|(path, kind, text)| chunk.push(*path, Cell { kind: *kind, text }));

        let ancestors = self.inherited.len();
        if self.style == Style::Database {
            let path = paths.child(table, &Step::Link);
            let kind = if table == ROOT { Kind::Integer } else { Kind::Text };
            self.put(row, path, kind, link);
            self.inherited.push((path, kind, link.to_owned().into()));
        }
        for key in keys {
            if let Some((kind, text)) = object.get(key).and_then(plain) {
                row.has_id |= !text.is_empty();
                self.inherited.push((self.batch.paths.named(table, key), kind, text));
            }
        }
        self.fields(row, table, object, depth);
        self.inherited.truncate(ancestors);
        self.batch.chunks[row.chunk].end_row();
    }

    fn fields(&mut self, row: Row<'_>, parent: usize, object: &'j Object<'j>, depth: usize) {
        for (name, value) in object.members().iter().filter(|(_, value)| !value.is_null()) {
            let path = self.batch.paths.named(parent, name);
            self.value(row, path, value, depth + 1);
        }
    }

    fn value(&mut self, row: Row<'_>, path: usize, value: &'j Json<'j>, depth: usize) {
        match value {
            Json::Object(object) if depth < MAX_DEPTH => self.fields(row, path, object, depth),
            Json::Array(items) if depth < MAX_DEPTH => self.list(row, path, value, items, depth),
            Json::Null => {}
            _ => {
                let (kind, text) = plain(value).unwrap_or_else(|| (Kind::Text, value.spelling()));
                self.put(row, path, kind, &text);
            }
        }
    }

    fn list(&mut self, row: Row<'_>, path: usize, list: &Json<'j>, items: &'j [Json<'j>], depth: usize) {
        let present = || items.iter().filter(|item| !item.is_null()).enumerate();
        let may_spread = || self.style == Style::Spreadsheet && size(list) <= MAX_SPREAD;
        if present().next().is_none() {
            return;
        }
        if present().all(|(_, item)| item.as_object().is_some()) && (row.has_id || !may_spread()) {
            let table = self.batch.paths.child(path, &Step::Items);
            for (index, object) in present().filter_map(|(index, item)| Some((index, item.as_object()?))) {
                let link = if self.style == Style::Database { format!("{}.{index}", row.link) } else { String::new() };
                self.row(table, object, ITEM_KEYS, &link, depth + 1);
            }
        } else if let Some(joined) = self.joined(path, items) {
            self.put(row, path, Kind::Text, &joined);
        } else if may_spread() {
            for (index, item) in present() {
                let path = self.batch.paths.child(path, &Step::Index(index));
                self.value(Row { has_id: false, ..row }, path, item, depth + 1);
            }
        } else {
            self.put(row, path, Kind::Text, &list.spelling());
        }
    }

    /// A list's items between semicolons, if `unflatten` would take them apart again.
    fn joined(&self, path: usize, items: &[Json<'_>]) -> Option<String> {
        let list = self.batch.paths[path].field.filter(|_| self.style == Style::Spreadsheet)?;
        list.items().filter(|item| item.allows(Type::String) && !list.allows(Type::String))?;
        let stays_whole = |text: &Cow<str>| !text.is_empty() && text.trim() == text && !text.contains([';', ',']);
        let texts: Option<Vec<_>> = items.iter().map(|item| item.as_str().filter(stays_whole)).collect();
        Some(texts?.join(";"))
    }

    fn put(&mut self, row: Row<'_>, path: usize, kind: Kind, text: &str) {
        let column = &mut self.batch.paths[path];
        column.kinds.add(kind);
        column.width = column.width.max(text.len());
        self.batch.chunks[row.chunk].push(path, Cell { kind, text });
    }
}

/// A string, number or boolean.
fn plain<'j>(value: &'j Json<'_>) -> Option<(Kind, Cow<'j, str>)> {
    match value {
        Json::String(quoted) => Some(quoted.text()).map(|text| (Kind::of_text(&text), text)),
        Json::Number(spelling) => Some((Kind::of_number(spelling), Cow::Borrowed(spelling))),
        Json::Bool(_) => Some((Kind::Boolean, value.spelling())),
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    }
}

/// How many plain values there are within a value.
fn size(value: &Json<'_>) -> usize {
    match value {
        Json::Array(items) => items.iter().map(size).sum(),
        Json::Object(object) => object.members().iter().map(|(_, value)| size(value)).sum(),
        _ => 1,
    }
}
