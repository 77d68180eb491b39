//! Picks values out of a document by JSON Pointers with wildcards.

use serde::Deserialize;

use super::{Error, Walker};
use crate::model::{Body, ParseError, Response};

/// A value that a pattern names.
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    /// The index of the pattern.
    pub pattern: usize,
    /// The value as it was written, which may be `null`.
    pub text: &'a str,
    /// The keys and indexes that lead to it.
    pub path: &'a [Segment],
}

/// One step of a path.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Segment {
    /// A member of an object.
    Key(String),
    /// An item of an array, from 0.
    Index(u64),
}

/// What became of one pattern.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Selection {
    /// What is at the part of the pattern before its first `*`, or at all of it if it has none.
    pub container: Container,
    /// How many values it matched.
    pub matches: u64,
}

/// What is at a pointer. It tells a listing that has nothing today from one whose shape has changed.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Container {
    /// Nothing.
    #[default]
    Absent,
    /// `null`, there or on the way there.
    Null,
    /// `[]` or `{}`.
    Empty,
    /// An array or object with something in it.
    Filled,
    /// A string, number or boolean.
    Scalar,
}

impl<'a> Match<'a> {
    /// The value as a `T`. Another shape is an unexpected listing.
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, ParseError> {
        serde_json::from_str(self.text).map_err(|error| {
            let pointer: String = self.path.iter().map(|segment| format!("/{segment}")).collect();
            ParseError::unexpected(format!("the JSON at {pointer:?} isn't of the expected shape: {error}"))
        })
    }

    /// What a string spells, or a number or boolean as it was written. `None` for null, an array or an object.
    pub fn scalar(&self) -> Option<String> {
        match self.text.as_bytes().first()? {
            b'"' => serde_json::from_str(self.text).ok(),
            b'n' | b'[' | b'{' => None,
            _ => Some(self.text.to_owned()),
        }
    }
}

impl std::fmt::Display for Segment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Key(key) => key.fmt(formatter),
            Self::Index(index) => index.fmt(formatter),
        }
    }
}

/// Calls `visit` with each value in a response that one of `patterns` names, in the order of the document, and gives
/// what became of each pattern.
///
/// A pattern is a JSON Pointer in which `*` stands for every item or member. The whole body is checked, in one pass,
/// and only the matches are held in memory. A body that isn't JSON is asked for again.
pub fn select(
    response: &Response,
    patterns: &[impl AsRef<str>],
    visit: impl FnMut(Match) -> Result<(), ParseError>,
) -> Result<Vec<Selection>, ParseError> {
    select_in(&response.body, response.max_value, patterns, visit)
}

/// [`select`], for any body and any error.
///
/// ```
/// use crawl::json::{Container, Error, select_in};
///
/// let body = r#"{"data": [{"ocid": "a"}, {"ocid": "b"}], "links": null}"#.into();
/// let mut ocids = Vec::new();
/// let found = select_in(&body, u64::MAX, &["/data/*/ocid", "/links/next"], |found| {
///     ocids.extend(found.scalar());
///     Ok::<_, Error>(())
/// })?;
/// assert_eq!(ocids, ["a", "b"]);
/// assert_eq!(found[1].container, Container::Null);
/// # Ok::<(), Error>(())
/// ```
pub fn select_in<E: From<Error>>(
    body: &Body,
    max_value: u64,
    patterns: &[impl AsRef<str>],
    mut visit: impl FnMut(Match) -> Result<(), E>,
) -> Result<Vec<Selection>, E> {
    let patterns: Vec<_> =
        patterns.iter().enumerate().map(|(index, text)| Pattern::new(index, text.as_ref())).collect();
    let selections = vec![Selection::default(); patterns.len()];
    let mut search = Search { selections, path: Vec::new(), visit: &mut visit };
    let mut walker = Walker::of(body, max_value)?;
    search.value(&mut walker, &patterns.iter().collect::<Vec<_>>())?;
    walker.end()?;
    Ok(search.selections)
}

struct Pattern {
    index: usize,
    /// `None` is a wildcard.
    tokens: Vec<Option<String>>,
    container_depth: usize,
}

impl Pattern {
    fn new(index: usize, text: &str) -> Self {
        let tokens = text.split('/').skip(usize::from(text.is_empty() || text.starts_with('/')));
        let tokens: Vec<_> =
            tokens.map(|token| (token != "*").then(|| token.replace("~1", "/").replace("~0", "~"))).collect();
        Self { index, container_depth: tokens.iter().take_while(|token| token.is_some()).count(), tokens }
    }

    fn accepts(&self, depth: usize, segment: &Segment) -> bool {
        match (self.tokens.get(depth), segment) {
            (None, _) => false,
            (Some(None), _) => true,
            (Some(Some(token)), Segment::Key(key)) => token == key,
            (Some(Some(token)), Segment::Index(index)) => token.parse() == Ok(*index),
        }
    }
}

struct Search<'v, E> {
    selections: Vec<Selection>,
    path: Vec<Segment>,
    visit: &'v mut dyn FnMut(Match) -> Result<(), E>,
}

impl<E: From<Error>> Search<'_, E> {
    /// Passes one value, whose path the `live` patterns accept. It recurses no deeper than the longest of them.
    fn value(&mut self, walker: &mut Walker, live: &[&Pattern]) -> Result<(), E> {
        let depth = self.path.len();
        if live.is_empty() {
            return Ok(walker.skip()?);
        }
        if live.iter().all(|pattern| pattern.tokens.len() > depth) {
            return self.enter(walker, live);
        }
        let text = walker.value()?;
        for pattern in live.iter().filter(|pattern| pattern.tokens.len() == depth) {
            self.selections[pattern.index].matches += 1;
            (self.visit)(Match { pattern: pattern.index, text, path: &self.path })?;
        }
        if live.iter().any(|pattern| pattern.tokens.len() > depth || pattern.container_depth == depth) {
            self.enter(&mut Walker::in_memory(text.as_bytes(), u64::MAX), live)?;
        }
        Ok(())
    }

    fn enter(&mut self, walker: &mut Walker, live: &[&Pattern]) -> Result<(), E> {
        let mut count = 0;
        let plain = match walker.peek()? {
            Some(b'{') => {
                let mut members = walker.object()?;
                while let Some(key) = members.next(walker)? {
                    self.child(walker, live, Segment::Key(key.name().into_owned()))?;
                    count += 1;
                }
                Container::Empty
            }
            Some(b'[') => {
                let mut items = walker.array()?;
                while items.next(walker)? {
                    self.child(walker, live, Segment::Index(count))?;
                    count += 1;
                }
                Container::Empty
            }
            first => {
                walker.skip()?;
                if first == Some(b'n') { Container::Null } else { Container::Scalar }
            }
        };
        let (container, depth) = (if count > 0 { Container::Filled } else { plain }, self.path.len());
        for pattern in live {
            if depth == pattern.container_depth || (depth < pattern.container_depth && container == Container::Null) {
                self.selections[pattern.index].container = container;
            }
        }
        Ok(())
    }

    fn child(&mut self, walker: &mut Walker, live: &[&Pattern], segment: Segment) -> Result<(), E> {
        let live: Vec<_> = live.iter().copied().filter(|pattern| pattern.accepts(self.path.len(), &segment)).collect();
        self.path.push(segment);
        self.value(walker, &live)?;
        self.path.pop();
        Ok(())
    }
}
