//! The objects that rows make: how cells are placed in one, how two join, and how they are written.

use std::borrow::Cow;
use std::mem;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::heading::Step;
use super::number::Decimal;
use super::value::Value;
use super::warning::shorten;
use super::{Problem, ROW_NUMBER};
use crate::ocds::tree::{write_list, write_string};

/// Takes a problem with the cell in a column of the row at hand.
pub type Warn<'w> = dyn FnMut(u32, Problem) + 'w;

type Children<'a> = IndexMap<Key<'a>, Node<'a>, RandomState>;

#[derive(Debug)]
pub enum Node<'a> {
    Value { value: Value<'a>, column: u32 },
    Object(Children<'a>),
    List(Children<'a>),
}

/// What tells a field or an item from its siblings.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key<'a> {
    Name(&'a str),
    /// An item's index in its heading, until the row is settled.
    Index(Option<u64>),
    /// An item's id, if that is a string.
    Id(Cow<'a, str>),
    /// Any other id, as JSON. The number 1 isn't the string "1".
    OtherId(String),
    /// The position of an item that has no id, and so joins nothing.
    Position(usize),
}

impl<'a> Node<'a> {
    pub fn object() -> Self {
        Self::Object(Children::default())
    }

    pub fn is_empty(&self) -> bool {
        self.children().is_some_and(Children::is_empty)
    }

    fn children(&self) -> Option<&Children<'a>> {
        match self {
            Self::Object(children) | Self::List(children) => Some(children),
            Self::Value { .. } => None,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &Self)> {
        self.children().into_iter().flatten().filter_map(|(key, node)| match key {
            Key::Name(name) if *name != ROW_NUMBER => Some((*name, node)),
            _ => None,
        })
    }

    /// The value of an object's field, in the form in which ids are compared.
    pub fn id(&self, name: &'a str) -> Option<Key<'a>> {
        Some(match self.children()?.get(&Key::Name(name))? {
            Self::Value { value: Value::String(id), .. } => Key::Id(id.clone()),
            Self::Value { value: Value::Number(id), .. } => Key::OtherId(Decimal::of(id).to_string()),
            other => Key::OtherId(other.json()),
        })
    }

    /// What an object joins by: its row number, or else its id.
    pub fn identity(&self, id_name: &'a str) -> Option<Key<'a>> {
        match self.children()?.get(&Key::Name(ROW_NUMBER)) {
            Some(number) => Some(Key::OtherId(format!("#{}", number.json().trim_matches('"')))),
            None => self.id(id_name),
        }
    }

    /// Puts a cell's value at the end of its path, making parents as needed.
    pub fn place(&mut self, path: &'a [Step], value: Value<'a>, column: u32, warn: &mut Warn<'_>) {
        let leaf = Self::Value { value, column };
        let mut node = self;
        let mut steps = path.iter().peekable();
        while let Some(step) = steps.next() {
            let entry = match (node, step) {
                (Self::Object(fields), Step::Name(name)) => fields.entry(Key::Name(name)),
                (Self::List(items), Step::Index(index)) => items.entry(Key::Index(*index)),
                (other, _) => return other.refuse(&leaf, warn),
            };
            node = match (entry, steps.peek()) {
                (entry, Some(Step::Name(_))) => entry.or_insert_with(Self::object),
                (entry, Some(Step::Index(_))) => entry.or_insert_with(|| Self::List(Children::default())),
                (Entry::Occupied(entry), None) => return entry.into_mut().replace(leaf, warn),
                (Entry::Vacant(entry), None) => {
                    entry.insert(leaf);
                    return;
                }
            };
        }
    }

    /// Of two cells of a row with one heading, the later wins.
    fn replace(&mut self, leaf: Self, warn: &mut Warn<'_>) {
        let Self::Value { column, .. } = *self else { return self.refuse(&leaf, warn) };
        if !self.has_value_of(&leaf) {
            warn(column, Problem::Replaced { dropped: self.describe(), kept: leaf.describe() });
        }
        *self = leaf;
    }

    /// Readies a row's object for joining: its lists are put in order, and their items are known by id, not by index.
    pub fn settle(&mut self, id_name: &'a str, warn: &mut Warn<'_>) {
        let (Self::Object(children) | Self::List(children)) = self else { return };
        children.values_mut().for_each(|child| child.settle(id_name, warn));
        let Self::List(items) = self else { return };
        items.sort_unstable_keys();
        let in_order = mem::take(items);
        if in_order.values().all(|item| matches!(item, Self::Value { .. })) {
            let column = in_order.values().next().map_or(0, Self::first_column);
            *self =
                Self::Value { value: Value::List(in_order.into_values().filter_map(Self::value).collect()), column };
        } else {
            for item in in_order.into_values() {
                add(items, item.identity(id_name).unwrap_or(Key::Position(0)), item, warn);
            }
        }
    }

    /// Joins a later, settled node into this one. Where they differ, this one stays.
    pub fn join(&mut self, later: Self, warn: &mut Warn<'_>) {
        match (self, later) {
            (Self::Object(children), Self::Object(more)) | (Self::List(children), Self::List(more)) => {
                if children.is_empty() {
                    *children = more;
                } else {
                    more.into_iter().for_each(|(key, child)| add(children, key, child, warn));
                }
            }
            (first, later) if first.has_value_of(&later) => {}
            (first, later) => first.refuse(&later, warn),
        }
    }

    fn value(self) -> Option<Value<'a>> {
        if let Self::Value { value, .. } = self { Some(value) } else { None }
    }

    fn has_value_of(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Value { value, .. }, Self::Value { value: other, .. }) if value == other)
    }

    fn refuse(&self, dropped: &Self, warn: &mut Warn<'_>) {
        let kept = match self {
            Self::Value { .. } => self.describe(),
            Self::Object(_) => "an object".to_owned(),
            Self::List(_) => "a list".to_owned(),
        };
        warn(dropped.first_column(), Problem::Conflict { dropped: dropped.describe(), kept });
    }

    fn first_column(&self) -> u32 {
        match self {
            Self::Value { column, .. } => *column,
            Self::Object(children) | Self::List(children) => children.values().next().map_or(0, Self::first_column),
        }
    }

    fn describe(&self) -> String {
        shorten(&self.json())
    }

    fn json(&self) -> String {
        let mut json = String::new();
        self.write(&mut json);
        json
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Value { value, .. } => write_value(value, out),
            Self::Object(_) => write_list(out, '{', self.fields(), write_field, '}'),
            Self::List(items) => {
                let with_id = items.iter().filter(|(key, _)| !matches!(key, Key::Position(_)));
                let without = items.iter().filter(|(key, _)| matches!(key, Key::Position(_)));
                write_list(out, '[', with_id.chain(without).map(|(_, item)| item), Self::write, ']');
            }
        }
    }
}

fn add<'a>(children: &mut Children<'a>, key: Key<'a>, child: Node<'a>, warn: &mut Warn<'_>) {
    let key = if matches!(key, Key::Position(_)) { Key::Position(children.len()) } else { key };
    match children.entry(key) {
        Entry::Occupied(entry) => entry.into_mut().join(child, warn),
        Entry::Vacant(entry) => {
            entry.insert(child);
        }
    }
}

pub fn write_field((name, node): (&str, &Node<'_>), out: &mut String) {
    write_string(name, out);
    out.push(':');
    node.write(out);
}

fn write_value(value: &Value<'_>, out: &mut String) {
    match value {
        Value::String(text) => write_string(text, out),
        Value::Number(number) => out.push_str(number),
        Value::Boolean(true) => out.push_str("true"),
        Value::Boolean(false) => out.push_str("false"),
        Value::List(values) => write_list(out, '[', values, write_value, ']'),
    }
}
