//! One release or record in memory, borrowed from its text.
//!
//! Numbers and strings keep their spelling, so what is written out is what was read, and a string is unescaped only
//! if someone looks at it. The parser limits the depth, which makes recursion over a tree safe.

mod fingerprint;
mod parse;

use std::borrow::Cow;

pub use parse::ParseError;

/// A JSON value.
#[derive(Clone, Debug, Default)]
pub(crate) enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(&'a str),
    String(Quoted<'a>),
    Array(Vec<Json<'a>>),
    Object(Object<'a>),
}

/// A string as JSON spells it, quotes and all.
#[derive(Clone, Debug)]
pub(crate) struct Quoted<'a>(Cow<'a, str>);

/// An object's members, in order. A name is borrowed only if it needs no escapes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Json<'a> {
    pub fn string(text: &str) -> Self {
        let mut quoted = String::new();
        write_string(text, &mut quoted);
        Self::String(Quoted(quoted.into()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        if let Self::String(quoted) = self { Some(quoted.text()) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// An object's member, unless it is null.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.as_object()?.get(name).filter(|value| !value.is_null())
    }

    /// An object's member, unless it is null.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        let Self::Object(object) = self else { return None };
        object.get_mut(name).filter(|value| !value.is_null())
    }

    /// The items of the list in an object's member, if there is one.
    pub fn items_mut(&mut self, name: &str) -> &mut [Self] {
        if let Some(Self::Array(items)) = self.get_mut(name) { items } else { &mut [] }
    }

    /// Appends the value, with no white space.
    pub fn write(&self, out: &mut String) {
        match self {
            Self::Array(items) => write_list(out, '[', items, Self::write, ']'),
            Self::Object(object) => {
                let member = |(name, value): &(Cow<str>, Self), out: &mut String| {
                    match name {
                        Cow::Borrowed(plain) => out.extend(["\"", plain, "\""]),
                        Cow::Owned(name) => write_string(name, out),
                    }
                    out.push(':');
                    value.write(out);
                };
                write_list(out, '{', &object.0, member, '}');
            }
            scalar => out.push_str(&scalar.spelling()),
        }
    }

    /// The value as JSON, with no white space.
    pub fn spelling(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "null".into(),
            Self::Bool(true) => "true".into(),
            Self::Bool(false) => "false".into(),
            Self::Number(digits) => Cow::Borrowed(digits),
            Self::String(Quoted(quoted)) => Cow::Borrowed(quoted),
            Self::Array(_) | Self::Object(_) => {
                let mut out = String::new();
                self.write(&mut out);
                out.into()
            }
        }
    }
}

impl Quoted<'_> {
    /// The text. Half a surrogate pair is no character, so a string that has one keeps its escapes.
    pub fn text(&self) -> Cow<'_, str> {
        let inner = &self.0[1..self.0.len() - 1];
        match memchr::memchr(b'\\', inner.as_bytes()) {
            Some(_) => serde_json::from_str(&self.0).map_or(inner.into(), Cow::Owned),
            None => inner.into(),
        }
    }
}

impl<'a> Object<'a> {
    pub fn members(&self) -> &[(Cow<'a, str>, Json<'a>)] {
        &self.0
    }

    /// Of two members with one name, the later counts.
    pub fn get(&self, name: &str) -> Option<&Json<'a>> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Json<'a>> {
        self.0.iter_mut().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Replaces a member where it stands, or appends it. The name must need no escapes.
    pub fn set(&mut self, name: &'static str, value: Json<'a>) {
        match self.get_mut(name) {
            Some(known) => *known = value,
            None => self.0.push((name.into(), value)),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Json<'a>> {
        self.0.extract_if(.., |(known, _)| known == name).last().map(|(_, value)| value)
    }
}

/// Appends text as a JSON string.
pub(crate) fn write_string(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Appends items between brackets, with commas.
pub(crate) fn write_list<T>(
    out: &mut String,
    open: char,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(T, &mut String),
    close: char,
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}
