//! Lays a file over those that it extends, and remembers where each part was written.
//!
//! Positions are counted through the files one after another, so that one number names both a file and a line.

use std::cmp::Reverse;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Source;

/// A file and those that it extends, each with the position at which it starts.
pub(super) struct Layers<'a>(Vec<(usize, &'a Source)>);

impl<'a> Layers<'a> {
    /// The layers of `source`, and their merged table.
    pub(super) fn read(
        mut source: &'a Source,
        base: impl Fn(&Source, &str) -> Result<&'a Source, String>,
    ) -> Result<(Self, DeTable<'a>), String> {
        let (mut layers, mut merged, mut start) = (Self(Vec::new()), DeTable::new(), 0);
        loop {
            layers.0.push((start, source));
            let parsed = DeTable::parse(&source.text)
                .map_err(|error| layers.locate(start + error.span().unwrap_or_default().start, error.message()))?;
            let mut table = shift_table(parsed.into_inner(), start);
            let extends = table.remove("extends");
            merge(&mut table, merged);
            merged = table;
            let Some(extends) = extends else { return Ok((layers, merged)) };
            let wrong = |message: &str| layers.locate(extends.span().start, message);
            let name = extends.get_ref().as_str().ok_or_else(|| wrong("extends takes the name of a definition"))?;
            start += source.text.len() + 1;
            source = base(source, name).map_err(|message| wrong(&message))?;
            if layers.0.iter().any(|(_, earlier)| std::ptr::eq(*earlier, source)) {
                return Err(wrong(&format!("{name} extends itself")));
            }
        }
    }

    /// `message`, after the file and line of a position.
    pub(super) fn locate(&self, position: usize, message: &str) -> String {
        let (start, source) = self.at(position);
        let line = 1 + source.text.bytes().take(position - start).filter(|byte| *byte == b'\n').count();
        let user = if start > 0 { format!(" (which {} extends)", self.0[0].1.path) } else { String::new() };
        format!("{}:{line}{user}: {}", source.path, message.trim_end())
    }

    /// The position of the first `text` from `position` on, in the same file, or else `position`.
    pub(super) fn find(&self, position: usize, text: &str) -> usize {
        let (start, source) = self.at(position);
        position + source.text.get(position - start..).and_then(|rest| rest.find(text)).unwrap_or(0)
    }

    /// A key that sorts positions as they are read: a base before what extends it.
    pub(super) fn order(&self, position: usize) -> (Reverse<usize>, usize) {
        (Reverse(self.at(position).0), position)
    }

    fn at(&self, position: usize) -> (usize, &'a Source) {
        *self.0.iter().rfind(|(start, _)| *start <= position).unwrap_or(&self.0[0])
    }
}

/// Lays `over` on `base`: tables are merged key by key, and anything else is replaced.
pub(super) fn merge<'a>(base: &mut DeTable<'a>, over: DeTable<'a>) {
    for (key, value) in over {
        let Some(existing) = base.get_mut(&key) else {
            base.insert(key, value);
            continue;
        };
        let span = value.span();
        match (existing.get_mut(), value.into_inner()) {
            (DeValue::Table(base), DeValue::Table(over)) => merge(base, over),
            (_, value) => *existing = Spanned::new(span, value),
        }
    }
}

fn shift_table(table: DeTable<'_>, by: usize) -> DeTable<'_> {
    table.into_iter().map(|(key, value)| (shift(key, by, |key| key), shift_value(value, by))).collect()
}

fn shift_value(value: Spanned<DeValue<'_>>, by: usize) -> Spanned<DeValue<'_>> {
    shift(value, by, |value| match value {
        DeValue::Table(table) => DeValue::Table(shift_table(table, by)),
        DeValue::Array(items) => DeValue::Array(items.into_iter().map(|item| shift_value(item, by)).collect()),
        scalar => scalar,
    })
}

fn shift<T>(spanned: Spanned<T>, by: usize, inner: impl FnOnce(T) -> T) -> Spanned<T> {
    let span = spanned.span();
    Spanned::new(span.start + by..span.end + by, inner(spanned.into_inner()))
}
