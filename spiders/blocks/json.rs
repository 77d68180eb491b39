//! Listings in JSON, read in one pass and in constant memory.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::json::{self, Container, Match};
use crate::model::{Body, ParseError, Response, shortened};

/// How many characters of a publisher's text a message shows.
const EXCERPT: usize = 100;

/// A JSON Pointer, in which `*` stands for every item or member.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer(Cow<'static, str>);

impl Pointer {
    /// A pointer that is written in a spider's code.
    pub const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || text.starts_with('/') {
            return Ok(Self(text.into()));
        }
        Err(format!("{text:?} isn't a JSON Pointer, which starts with a slash: \"/{}\"", text.replace('.', "/")))
    }
}

impl AsRef<str> for Pointer {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Calls `visit` for each value at a pointer, and says how many there were. There may be none only because an array
/// is empty or null: any other shape is a listing that has changed.
pub fn each(
    response: &Response,
    at: impl AsRef<str>,
    visit: impl FnMut(Match) -> Result<(), ParseError>,
) -> Result<u64, ParseError> {
    let at = at.as_ref();
    let found = json::select(response, &[at], visit)?.first().copied().unwrap_or_default();
    if found.matches > 0 || found.container == Container::Null {
        return Ok(found.matches);
    }
    for (end, _) in at.match_indices("/*") {
        let (mut arrays, mut empty) = (0, 0);
        json::select(response, &[&at[..end]], |array| {
            arrays += 1;
            empty +=
                u64::from(array.text == "null" || array.text.strip_prefix('[').is_some_and(|rest| rest.trim() == "]"));
            Ok(())
        })?;
        if arrays > 0 && arrays == empty {
            return Ok(0);
        }
    }
    Err(absent(response, at))
}

/// As [`each`], with each value as a `T`.
pub fn entries<T: DeserializeOwned>(
    response: &Response,
    at: &str,
    mut visit: impl FnMut(T) -> Result<(), ParseError>,
) -> Result<u64, ParseError> {
    each(response, at, |entry| visit(entry.parse()?))
}

/// Every value at a pointer in a short listing that is all that a source offers, and so can't be empty.
pub fn all<T: DeserializeOwned>(response: &Response, at: &str) -> Result<Vec<T>, ParseError> {
    let mut all = Vec::new();
    entries(response, at, |entry| {
        all.push(entry);
        Ok(())
    })?;
    if all.is_empty() { Err(absent(response, at)) } else { Ok(all) }
}

/// The failure of a listing that has nothing where something was expected.
pub fn absent(response: &Response, expected: &str) -> ParseError {
    ParseError::unexpected(format!("expected {expected}, but there is none in {}", beginning(response)))
}

/// The text of the string, number or boolean at each pointer. The whole body is checked on the way.
pub fn members(response: &Response, pointers: &[impl AsRef<str>]) -> Result<Vec<Option<String>>, ParseError> {
    let mut texts = vec![None; pointers.len()];
    json::select(response, pointers, |found| {
        texts[found.pattern] = found.scalar();
        Ok(())
    })?;
    Ok(texts)
}

/// The texts at each pointer within one entry. A null is empty, and an array or object is no text.
pub(super) fn texts(entry: &str, places: &[Pointer]) -> Result<Vec<Vec<String>>, ParseError> {
    let mut texts = vec![Vec::new(); places.len()];
    json::select_in(&Body::from(entry.to_owned()), u64::MAX, places, |found| {
        texts[found.pattern].extend(found.scalar().or_else(|| (found.text == "null").then(String::new)));
        Ok::<_, ParseError>(())
    })?;
    Ok(texts)
}

/// How a body starts, for a message.
pub fn beginning(response: &Response) -> String {
    let mut start = Vec::new();
    let read = response.body.reader().and_then(|body| body.take(4 * EXCERPT as u64).read_to_end(&mut start));
    match read {
        Ok(0) => "an empty answer".to_owned(),
        _ => format!("an answer that starts {}", excerpt(&String::from_utf8_lossy(&start))),
    }
}

/// The start of a publisher's text, on one line.
pub(super) fn excerpt(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    shortened(&words.collect::<Vec<_>>().join(" "), EXCERPT)
}

/// A string, or a number as it was written: publishers give years and ids as either.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "serde_json::Value")]
pub struct Text(pub String);

impl TryFrom<serde_json::Value> for Text {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match value {
            serde_json::Value::String(text) => Ok(Self(text)),
            serde_json::Value::Number(number) => Ok(Self(number.to_string())),
            other => Err(format!("expected a string or a number, not {}", excerpt(&other.to_string()))),
        }
    }
}

/// An object whose members keep their order and spelling, for a spider that must change one of them.
#[derive(Debug, Default)]
pub struct Object(Vec<(String, Box<RawValue>)>);

impl Object {
    /// An object of these members. The values of a name that comes more than once make a list.
    pub(super) fn grouping<'a, T: Serialize>(members: impl Iterator<Item = (&'a str, T)>) -> Self {
        let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
        members.for_each(|(name, value)| groups.entry(name).or_default().push(value));
        let member = |(name, values): (&str, Vec<T>)| {
            let json = if let [one] = &values[..] { to_raw_value(one) } else { to_raw_value(&values) };
            Some((name.to_owned(), json.ok()?))
        };
        Self(groups.into_iter().filter_map(member).collect())
    }

    /// The member of that name, if it is there and is a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.iter().find(|(key, _)| key == name)?.1.get()).ok()
    }

    /// Replaces the member of that name where it stands, or adds it at the end.
    pub fn set(&mut self, name: &str, value: &impl Serialize) -> Result<(), ParseError> {
        let value = to_raw_value(value).map_err(std::io::Error::from)?;
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name.to_owned(), value)),
        }
        Ok(())
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes the member of that name.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| key != name);
    }
}

/// `value` as the body of a file.
pub fn body(value: &impl Serialize) -> Result<Body, ParseError> {
    Ok(serde_json::to_vec(value).map_err(std::io::Error::from)?.into())
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
