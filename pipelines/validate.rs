//! Checks that a value is JSON, and the declared kind of OCDS. It doesn't apply the standard's schema.

use std::ops::Range;

use crate::json::{self, Key, Walker};
use crate::model::Kind;

/// The keys of the two kinds of package's arrays.
pub(super) const ARRAYS: &[&str] = &["releases", "records"];

/// An object with none of these is no release, but something like an error message.
const RELEASE_KEYS: [&str; 10] =
    ["ocid", "id", "tag", "initiationType", "parties", "buyer", "planning", "tender", "awards", "contracts"];

/// The top level of a value.
#[derive(Default)]
pub(super) struct Outline {
    /// Its first byte.
    first: u8,
    /// Its members, less the array of entries. An array or object that wasn't wanted has no text.
    pub members: Vec<(Key, String)>,
    /// The key of its array of entries, if it has one.
    pub array: Option<&'static str>,
    /// How many of that array's items aren't null.
    pub entries: u64,
}

/// Takes each item of a package's array, with its offsets and what is known of the package so far.
pub(super) type OnItem<'a, E> = &'a mut dyn FnMut(&Outline, &str, Range<u64>) -> Result<(), E>;

/// What to hold in memory, of a value that is checked.
pub(super) enum Take<'a, E> {
    Nothing,
    Metadata,
    /// The metadata, and one item at a time.
    Items(OnItem<'a, E>),
}

impl Outline {
    /// Passes the next value, whatever it is. An array under one of the keys `arrays` holds entries.
    pub fn of<E: From<json::Error>>(
        walker: &mut Walker,
        arrays: &[&'static str],
        mut take: Take<E>,
    ) -> Result<Self, E> {
        let mut outline = Self { first: walker.peek()?.unwrap_or_default(), ..Self::default() };
        if outline.first != b'{' {
            walker.skip()?;
            return Ok(outline);
        }
        let (mut members, mut held) = (walker.object()?, 0);
        while let Some(key) = members.next(walker)? {
            let array = arrays.iter().copied().find(|array| *array == key.name());
            let text = match walker.peek()? {
                Some(b'[') if array.is_some() => {
                    outline.array = array;
                    outline.pass_items(walker, &mut take)?;
                    continue;
                }
                // As a member, it would repeat the key of the array that a new package gets.
                Some(b'n') if array.is_some() => {
                    walker.skip()?;
                    continue;
                }
                Some(b'[' | b'{') if matches!(take, Take::Nothing) => walker.skip().map(|()| String::new())?,
                _ => walker.value()?.to_owned(),
            };
            held += (key.text().len() + text.len() + size_of::<(Key, String)>()) as u64;
            if held > walker.max_value() {
                return Err(json::Error::TooLarge(walker.max_value()).into());
            }
            outline.members.push((key, text));
        }
        Ok(outline)
    }

    fn pass_items<E: From<json::Error>>(&mut self, walker: &mut Walker, take: &mut Take<E>) -> Result<(), E> {
        let mut items = walker.array()?;
        while items.next(walker)? {
            let is_null = walker.peek()? == Some(b'n');
            if let Take::Items(on_item) = take {
                let start = walker.offset();
                let text = walker.value()?;
                on_item(self, text, start..start + text.len() as u64)?;
            } else {
                walker.skip()?;
            }
            self.entries += u64::from(!is_null);
        }
        Ok(())
    }

    /// The text of a member.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.members.iter().find(|(key, _)| key.name() == name).map(|(_, text)| text.as_str())
    }

    /// Whether it is `null` or `{}`.
    pub fn is_void(&self) -> bool {
        self.first == b'n' || (self.first == b'{' && self.members.is_empty() && self.array.is_none())
    }

    /// What it seems to be.
    pub fn kind(&self) -> Option<Kind> {
        let has = |name| {
            self.array == Some(name) || self.get(name).is_some_and(|text| text.is_empty() || text.starts_with('['))
        };
        if self.get("ocid").is_some() && self.get("tag").is_some() && self.get("compiledRelease").is_none() {
            Some(Kind::Release)
        } else if has("records") {
            Some(Kind::RecordPackage)
        } else if self.get("compiledRelease").is_some() || (has("releases") && self.get("ocid").is_some()) {
            Some(Kind::Record)
        } else if has("releases") {
            Some(Kind::ReleasePackage)
        } else {
            RELEASE_KEYS.iter().any(|name| self.get(name).is_some()).then_some(Kind::Release)
        }
    }

    /// Whether it is of the declared kind.
    pub fn is(&self, kind: &Kind) -> bool {
        match kind {
            Kind::Release => self.kind() == Some(Kind::Release),
            Kind::Record => {
                self.kind() == Some(Kind::Record) || (self.get("ocid").is_some() && self.get("tag").is_none())
            }
            _ => self.array == Some(kind.entries()),
        }
    }

    /// Whether it can be a package that has left out its empty array, rather than other data or an error message.
    pub fn lacks_only_array(&self) -> bool {
        let status = self.get("status").and_then(|text| text.trim_matches('"').parse::<u16>().ok());
        let is_error = status >= Some(400) || self.get("error").is_some_and(|text| !matches!(text, "null" | "false"));
        self.first == b'{' && !is_error && self.kind().is_none() && ARRAYS.iter().all(|name| self.get(name).is_none())
    }

    /// Says how it isn't of the declared kind.
    pub fn mismatch(&self, declared: &Kind) -> String {
        let found = match (self.first, self.kind()) {
            (_, Some(kind)) if kind == *declared => format!("has {} that aren't an array", kind.entries()),
            (_, Some(kind)) => format!("looks like {}", noun(&kind)),
            (b'{', None) => format!("is {}", self.excerpt()),
            (b'[', _) => "is an array; a root path that ends in `item` takes each of its items".to_owned(),
            (b'n', _) => "is null".to_owned(),
            _ => "isn't an object".to_owned(),
        };
        format!("expected {}, but the JSON {found}", noun(declared))
    }

    /// Its first members, which may be the publisher's explanation.
    fn excerpt(&self) -> String {
        const LONGEST: usize = 200;
        let short = |text: &str| match text {
            _ if text.is_empty() || text.starts_with(['[', '{']) => "…".to_owned(),
            _ => text.chars().filter(|c| !c.is_control()).take(LONGEST).collect(),
        };
        let members: Vec<_> =
            self.members.iter().take(6).map(|(key, text)| format!("{}: {}", short(key.text()), short(text))).collect();
        format!("{{{}{}}}", members.join(", "), if self.members.len() > members.len() { ", …" } else { "" })
    }
}

/// Members as JSON text, each between `before` and `after`.
pub(super) fn members_text(members: &[(Key, String)], before: &str, after: &str) -> String {
    members.iter().flat_map(|(key, text)| [before, key.text(), ":", text, after]).collect()
}

fn noun(kind: &Kind) -> &'static str {
    match kind {
        Kind::ReleasePackage => "a release package",
        Kind::RecordPackage => "a record package",
        Kind::Release => "a release",
        Kind::Record => "a record",
        Kind::Files => "a file",
        Kind::Keyed(_) => "a keyed record",
    }
}
