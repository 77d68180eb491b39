//! A heading, read as a path through the schema.

use super::Problem;
use super::value::ValueType;
use crate::ocds::schema::{Field, Type};

/// The most parts that a heading may have. It bounds the recursion over objects.
pub const MAX_DEPTH: usize = 50;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Name(String),
    /// An item of a list. `None`, for an index that was left out, comes before item 0.
    Index(Option<u64>),
}

/// How a heading stands to the schema.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// It names a field.
    Known,
    /// It leaves the schema, or there is no schema.
    Unknown,
    /// It treats a field as a value, object or list, where the schema has another of those.
    Contrary,
}

/// Where a column's cells go, and what they become.
#[derive(Debug)]
pub struct Heading {
    /// Begins with a name.
    pub path: Vec<Step>,
    pub value_type: ValueType,
    pub fit: Fit,
    /// The field that a name would be, but for its spaces and punctuation.
    pub near_miss: Option<String>,
}

/// Makes the warning for a cell under a heading that is no path, from the cell's text.
pub type Unusable = fn(String) -> Problem;

impl Heading {
    pub fn parse(text: &str, schema: Option<Field<'_>>, convert_titles: bool) -> Result<Self, Unusable> {
        if trim(text).is_empty() {
            return Err(Problem::NoHeading);
        }
        if text.matches(|c| c == '/' || (c == ':' && convert_titles)).count() >= MAX_DEPTH {
            return Err(Problem::HeadingTooDeep);
        }
        let mut walk = Walk { path: Vec::new(), field: schema, indexes: 0, contrary: false, near_miss: None };
        let rest = if convert_titles { walk.follow_titles(text) } else { Some(text) };
        for part in rest.into_iter().flat_map(|rest| rest.split('/')).map(trim) {
            match index(part) {
                Some(index) => walk.enter_item(Some(index)),
                None => walk.enter_field(part, walk.find_by_name(part)),
            }
        }
        match walk.path.first() {
            Some(Step::Name(_)) => Ok(walk.finish()),
            _ => Err(Problem::HeadingIsIndex),
        }
    }

    /// Whether the path begins with this field.
    pub fn is_under(&self, name: &str) -> bool {
        matches!(self.path.first(), Some(Step::Name(first)) if first == name)
    }
}

fn trim(part: &str) -> &str {
    let part = part.trim();
    part.strip_suffix("[]").map_or(part, str::trim_end)
}

fn index(part: &str) -> Option<u64> {
    (!part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())).then(|| part.parse().unwrap_or(u64::MAX))
}

fn lower_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

fn is_object(field: Field<'_>) -> bool {
    field.allows(Type::Object) || field.properties().len() > 0
}

/// The items of a field that is a list of objects.
fn object_items(field: Field<'_>) -> Option<Field<'_>> {
    field.items().filter(|items| field.properties().len() == 0 && is_object(*items))
}

/// A path so far, and the place in the schema that it has reached.
struct Walk<'a> {
    path: Vec<Step>,
    /// The field of the last name, while the schema has it.
    field: Option<Field<'a>>,
    /// How many indexes have followed that name.
    indexes: usize,
    contrary: bool,
    near_miss: Option<&'a str>,
}

impl<'a> Walk<'a> {
    /// Follows the parts that are titles or indexes, and gives the rest of the heading.
    fn follow_titles<'t>(&mut self, mut text: &'t str) -> Option<&'t str> {
        loop {
            let (part, rest) = text.split_once(':').map_or((text, None), |(part, rest)| (part, Some(rest)));
            if let Some(index) = index(trim(part)) {
                self.enter_item(Some(index));
            } else if let Some((name, field)) = self.find_by_title(trim(part)) {
                self.enter_field(name, Some((name, field)));
            } else {
                return Some(text);
            }
            text = rest?;
        }
    }

    /// The fields that the next name may be, whatever indexes came before it.
    fn choices(&self) -> impl DoubleEndedIterator<Item = (&'a str, Field<'a>)> + Clone + use<'a> {
        let unwrapped = std::iter::successors(self.field, |field| field.items());
        unwrapped.take(MAX_DEPTH).find(|field| is_object(*field)).into_iter().flat_map(Field::properties)
    }

    fn find_by_title(&self, title: &str) -> Option<(&'a str, Field<'a>)> {
        let letters = |text| lower_case(text).filter(|letter| !letter.is_whitespace());
        self.choices().rfind(|(_, field)| field.title().is_some_and(|known| letters(known).eq(letters(title))))
    }

    fn find_by_name(&self, name: &str) -> Option<(&'a str, Field<'a>)> {
        self.choices().find(|(known, _)| *known == name).or_else(|| {
            let mut alike = self.choices().filter(|(known, _)| lower_case(known).eq(lower_case(name)));
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// What the schema has at the end of the path, indexes included.
    fn current(&self) -> Option<Field<'a>> {
        (0..self.indexes).try_fold(self.field?, |field, _| field.items())
    }

    fn enter_item(&mut self, index: Option<u64>) {
        self.contrary |= self.current().is_some_and(|field| !field.allows(Type::Array) && field.items().is_none());
        self.path.push(Step::Index(index));
        self.indexes += 1;
    }

    fn enter_field(&mut self, written: &str, found: Option<(&str, Field<'a>)>) {
        if !self.path.is_empty() {
            if self.indexes == 0 && self.field.and_then(object_items).is_some() {
                self.enter_item(None);
            }
            self.contrary |= self.current().is_some_and(|field| !is_object(field));
        }
        if found.is_none() && self.near_miss.is_none() {
            let letters = |text| lower_case(text).filter(|letter| letter.is_alphanumeric());
            self.near_miss = self.choices().map(|(known, _)| known).find(|known| letters(known).eq(letters(written)));
        }
        self.path.push(Step::Name(found.map_or(written, |(name, _)| name).to_owned()));
        self.field = found.map(|(_, field)| field);
        self.indexes = 0;
    }

    fn finish(self) -> Heading {
        let value_type = self.field.map(|field| ValueType::of(field, self.indexes));
        let fit = match value_type {
            _ if self.contrary => Fit::Contrary,
            Some(None) => Fit::Contrary,
            Some(Some(_)) => Fit::Known,
            None => Fit::Unknown,
        };
        let value_type = value_type.flatten().unwrap_or(ValueType::UNTYPED);
        Heading { path: self.path, value_type, fit, near_miss: self.near_miss.map(str::to_owned) }
    }
}
