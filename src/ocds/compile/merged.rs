//! What has been merged so far. It owns its text, so each release can be dropped as soon as it is merged.
//!
//! Most names and values are short, and a `CompactString` holds those without allocating.

use std::sync::Arc;

use compact_str::CompactString;

use crate::ocds::tree::{write_list, write_string};

type Map<K> = indexmap::IndexMap<K, Merged, foldhash::fast::RandomState>;

/// An object's fields, in the order first seen.
pub(super) type Fields = Map<CompactString>;

/// A list's items, in the order first seen.
pub(super) type Items = Map<ItemKey>;

#[derive(PartialEq, Eq, Hash)]
pub(super) enum ItemKey {
    /// The fingerprint of the item's `id`.
    Id(u128),
    /// The place of an item that has no `id`.
    Position(usize),
}

#[derive(Default)]
pub(super) enum Merged {
    /// Never set, or removed by a null.
    #[default]
    Absent,
    /// A value, as JSON.
    Literal(CompactString),
    /// A field of a versioned release.
    History(Vec<FieldVersion>),
    Object(Box<Fields>),
    List(Box<Items>),
}

/// One value that a field has had.
pub(super) struct FieldVersion {
    /// The JSON that names the release, from the opening brace to where the value goes.
    pub release: Arc<str>,
    pub value: CompactString,
    pub fingerprint: u128,
}

impl Merged {
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Whether nothing but nulls would be lost by replacing it.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::History(versions) => versions.iter().all(|version| version.value == "null"),
            other => other.is_absent(),
        }
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Absent => out.push_str("null"),
            Self::Literal(json) => out.push_str(json),
            Self::History(versions) => {
                let write = |version: &FieldVersion, out: &mut String| {
                    out.extend([&*version.release, &version.value, "}"]);
                };
                write_list(out, '[', versions, write, ']');
            }
            Self::Object(fields) => write_fields(fields, out),
            Self::List(items) => write_list(out, '[', items.values(), Self::write, ']'),
        }
    }
}

pub(super) fn write_fields(fields: &Fields, out: &mut String) {
    let present = fields.iter().filter(|(_, value)| !value.is_absent());
    let write = |(name, value): (&CompactString, &Merged), out: &mut String| {
        write_string(name, out);
        out.push(':');
        value.write(out);
    };
    write_list(out, '{', present, write, '}');
}

/// The field of this name, made if need be.
pub(super) fn field<'a>(fields: &'a mut Fields, name: &str) -> &'a mut Merged {
    fields.entry(name.into()).or_default()
}
