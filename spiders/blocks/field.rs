//! One value of a listing's entry, and how it is tidied.

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::Deserialize;

use super::request::TextOr;

/// A regular expression.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

impl Pattern {
    /// Each match in `text`, or its first group.
    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.captures_iter(text).filter_map(|groups| Some(groups.get(1).or(groups.get(0))?.as_str()))
    }
}

/// Where a value is in an entry, and what is done to it, in the order of these members.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Field {
    /// In a web page: it is beside the heading with this text, and `at` is within what is there.
    pub label: Option<String>,
    /// Where it is, in the terms of the listing's format. Empty for the entry itself.
    pub at: String,
    /// It is a link, and the value is this query parameter of it.
    pub parameter: Option<String>,
    /// The value is the first match of this, or of its group.
    pub capture: Option<Pattern>,
    /// There is a value for every match of this, or of its group.
    pub capture_all: Option<Pattern>,
    /// It is percent-encoded, and is decoded.
    pub decode: bool,
    /// Each occurrence of the first text becomes the second.
    pub replace: Option<(String, String)>,
    /// Whether an entry without it is skipped with a warning, rather than reported as a failure.
    pub optional: bool,
}

impl From<TextOr<Field>> for Field {
    fn from(written: TextOr<Field>) -> Self {
        match written {
            TextOr::Text(at) => Self { at, ..Self::default() },
            TextOr::Table(field) => field,
        }
    }
}

impl Field {
    /// The values that come of the texts at its place: usually one. A null or empty text stays empty.
    pub(super) fn refine(&self, mut texts: Vec<String>) -> Vec<String> {
        if texts.iter().all(String::is_empty) {
            return texts;
        }
        if let Some(name) = &self.parameter {
            texts = texts.iter().filter_map(|link| parameter(link, name)).collect();
        }
        for (pattern, most) in [(&self.capture, 1), (&self.capture_all, usize::MAX)] {
            if let Some(pattern) = pattern {
                texts = texts.iter().flat_map(|text| pattern.matches(text).take(most)).map(str::to_owned).collect();
            }
        }
        if self.decode {
            texts.iter_mut().for_each(|text| *text = percent_decode_str(text).decode_utf8_lossy().into_owned());
        }
        if let Some((old, new)) = &self.replace {
            texts.iter_mut().for_each(|text| *text = text.replace(old, new));
        }
        texts
    }

    /// What is looked for, for a message.
    pub(super) fn describe(&self) -> String {
        let place = if self.at.is_empty() { "a value" } else { &self.at };
        let place = self.label.as_ref().map_or_else(|| place.to_owned(), |label| format!("{place} beside {label:?}"));
        match (&self.parameter, self.capture.as_ref().or(self.capture_all.as_ref())) {
            (Some(name), _) => format!("{place} with the parameter {name}"),
            (None, Some(Pattern(regex))) => format!("{place} that matches {regex}"),
            (None, None) => place,
        }
    }
}

fn parameter(link: &str, name: &str) -> Option<String> {
    let query = link.split('#').next()?.split_once('?')?.1;
    url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
