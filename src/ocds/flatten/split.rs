//! Splits objects into the rows of their tables.

use std::borrow::Cow;
use std::collections::HashSet;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use xxhash_rust::xxh3::xxh3_64;

use super::cell::{Cell, Kind};
use super::chunk::Chunk;
use super::paths::{Paths, ROOT, Step};
use super::{Style, Subject};
use crate::ocds::schema::Type;
use crate::ocds::tree::{Json, Object};
use crate::ocds::unflatten::ROW_NUMBER;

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
    /// For a spreadsheet, a digest of each object's keys, if it has them all.
    pub identities: Vec<Option<u64>>,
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
    /// Whether they are within a list that is spread across it, where no other row could join them.
    is_spread: bool,
}

impl<'s> Batch<'s> {
    /// Splits the object on each line. The first has the number `first`.
    pub fn split(lines: &str, first: u64, subject: Subject<'s>, style: Style) -> Self {
        let (chunks, left_out, identities) = Default::default();
        let mut batch = Self { paths: Paths::new(subject), chunks, left_out, identities };
        for (line, number) in lines.lines().zip(first..) {
            match Json::parse(line) {
                Ok(Json::Object(object)) => {
                    batch.identities.extend((style == Style::Spreadsheet).then(|| identity(&object, subject.keys)));
                    let mut splitter = Splitter { batch, style, inherited: Vec::new() };
                    splitter.row(ROOT, &object, subject.keys, Some(&number.to_string()), 0);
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
    /// `link` is what the rows of its lists join it by, beside its keys.
    fn row(&mut self, table: usize, object: &'j Object<'j>, keys: &[&str], link: Option<&str>, depth: usize) {
        let Batch { paths, chunks, .. } = &mut self.batch;
        paths[table].rows += 1;
        let entry = chunks.entry(table);
        let row = Row { chunk: entry.index(), link: link.unwrap_or_default(), is_spread: false };
        let chunk = entry.or_default();
        self.inherited.iter().for_each(|(path, kind, text)| chunk.push(*path, Cell { kind: *kind, text }));

        let ancestors = self.inherited.len();
        if let Some(link) = link {
            let (path, kind) = match self.style {
                Style::Spreadsheet => (paths.named(table, ROW_NUMBER), Kind::Integer),
                Style::Database if table == ROOT => (paths.child(table, &Step::Link), Kind::Integer),
                Style::Database => (paths.child(table, &Step::Link), Kind::Text),
            };
            self.put(row, path, kind, link);
            self.inherited.push((path, kind, link.to_owned().into()));
        }
        for key in keys {
            if let Some((kind, text)) = object.get(key).and_then(plain) {
                self.inherited.push((self.batch.paths.named(table, key), kind, text));
            }
        }
        self.fields(row, table, object, depth);
        self.inherited.truncate(ancestors);
        self.batch.chunks[row.chunk].end_row();
    }

    fn fields(&mut self, row: Row<'_>, parent: usize, object: &'j Object<'j>, depth: usize) {
        for (name, value) in object.members().iter().filter(|(_, value)| !value.is_null()) {
            // A publisher's field mustn't be taken for ours.
            let path = self.batch.paths.named(parent, if name == ROW_NUMBER { "##row" } else { name });
            self.value(row, path, value, depth + 1);
        }
    }

    fn value(&mut self, row: Row<'_>, path: usize, value: &'j Json<'j>, depth: usize) {
        match value {
            Json::Object(object) if depth < MAX_DEPTH => self.fields(row, path, object, depth),
            Json::Array(items) if depth < MAX_DEPTH => self.list(row, path, value, items, depth),
            Json::Null => {}
            Json::String(quoted) => self.text(row, path, &quoted.text()),
            _ => {
                let (kind, text) = plain(value).unwrap_or_else(|| (Kind::Text, value.spelling()));
                self.put(row, path, kind, &text);
            }
        }
    }

    /// One blank or quoted amount mustn't turn a column of numbers or dates into text.
    fn text(&mut self, row: Row<'_>, path: usize, text: &str) {
        match self.batch.paths[path].field {
            Some(field) if text.is_empty() && (!field.allows(Type::String) || field.format().is_some()) => {}
            Some(field)
                if !field.allows(Type::String)
                    && (field.allows(Type::Number) || field.allows(Type::Integer))
                    && let Ok(Json::Number(spelling)) = Json::parse(text) =>
            {
                self.put(row, path, Kind::of_number(spelling), spelling);
            }
            _ => self.put(row, path, Kind::of_text(text), text),
        }
    }

    fn list(&mut self, row: Row<'_>, path: usize, list: &Json<'j>, items: &'j [Json<'j>], depth: usize) {
        let present = || items.iter().filter(|item| !item.is_null()).enumerate();
        let may_spread = || self.style == Style::Spreadsheet && size(list) <= MAX_SPREAD;
        if present().next().is_none() {
            return;
        }
        if present().all(|(_, item)| item.as_object().is_some()) && !(row.is_spread && may_spread()) {
            let table = self.batch.paths.child(path, &Step::Items);
            let is_numbered = self.style == Style::Spreadsheet && !can_join_by_ids(items);
            for (index, object) in present().filter_map(|(index, item)| Some((index, item.as_object()?))) {
                let link = match self.style {
                    Style::Spreadsheet => is_numbered.then(|| (index + 1).to_string()),
                    Style::Database => Some(format!("{}.{index}", row.link)),
                };
                self.row(table, object, ITEM_KEYS, link.as_deref(), depth + 1);
            }
        } else if let Some(joined) = self.joined(path, items) {
            self.put(row, path, Kind::Text, &joined);
        } else if may_spread() {
            for (index, item) in present() {
                let path = self.batch.paths.child(path, &Step::Index(index));
                self.value(Row { is_spread: true, ..row }, path, item, depth + 1);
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

/// The text of a key, unless its cell would be empty.
fn key<'j>(object: &'j Object<'_>, name: &str) -> Option<Cow<'j, str>> {
    Some(plain(object.get(name)?)?.1).filter(|text| !text.is_empty())
}

fn identity(object: &Object<'_>, keys: &[&str]) -> Option<u64> {
    let texts: Option<Vec<_>> = keys.iter().map(|name| key(object, name)).collect();
    Some(xxh3_64(texts?.join("\0").as_bytes()))
}

/// Whether each item has an id of its own, or else none has one and none has rows to be joined to it.
fn can_join_by_ids(items: &[Json<'_>]) -> bool {
    let objects = || items.iter().filter_map(Json::as_object);
    let mut ids = objects().filter_map(|object| key(object, ITEM_KEYS[0])).peekable();
    match ids.peek() {
        None => !items.iter().any(has_rows),
        Some(_) => items.len() == 1 || ids.collect::<HashSet<_, RandomState>>().len() == objects().count(),
    }
}

/// Whether there is a list of objects within an object.
fn has_rows(value: &Json<'_>) -> bool {
    match value {
        Json::Array(items) => items.iter().any(|item| matches!(item, Json::Object(_) | Json::Array(_))),
        Json::Object(object) => object.members().iter().any(|(_, value)| has_rows(value)),
        _ => false,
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
