//! The formats that a listing can have. Another one is another variant here.

use regex::{Captures, Regex};

use super::html::{self, Css, Place};
use super::json::{self, Object, Pointer};
use super::{csv, xml, yaml};
use crate::model::{ParseError, Response};

/// The texts at each field's place in one entry.
pub(super) type Texts = Vec<Vec<String>>;

/// One entry of a listing.
pub(super) struct Entry<'a> {
    /// Its fields, or why they can't be trusted.
    pub texts: Result<Texts, String>,
    /// What it is like, for a message.
    pub show: &'a dyn Fn() -> String,
    /// All its members, if its format has any.
    pub whole: &'a dyn Fn() -> Object,
}

/// Where a listing's entries are, and where each field is within one.
#[derive(Clone, Debug)]
pub(super) enum Entries {
    Json(Pointer, Vec<Pointer>),
    Yaml(Pointer, Vec<Pointer>),
    Html(Css, Vec<Place>),
    Xml(xml::Path, Vec<xml::Path>),
    /// The separator, if it is known, and the columns' headings.
    Csv(Option<u8>, Vec<String>),
    /// What matches an entry, and the numbers of its groups.
    Text(Regex, Vec<usize>),
}

impl Entries {
    /// Calls `visit` for each entry. A listing that lacks the place where they would be is an error.
    pub(super) fn read(&self, response: &Response, mut visit: impl FnMut(Entry<'_>)) -> Result<(), ParseError> {
        let mut give = |texts, show: &dyn Fn() -> String, whole: &dyn Fn() -> Object| {
            visit(Entry { texts, show, whole });
            Ok(())
        };
        match self {
            Self::Json(at, places) | Self::Yaml(at, places) => {
                let converted = matches!(self, Self::Yaml(..)).then(|| yaml::as_json(response)).transpose()?;
                json::each(converted.as_ref().unwrap_or(response), at, |entry| {
                    give(Ok(json::texts(entry.text, places)?), &|| entry.text.to_owned(), &|| {
                        serde_json::from_str(entry.text).unwrap_or_default()
                    })
                })
                .map(drop)
            }
            Self::Html(css, places) => html::parse(response)?.select(css).try_for_each(|element| {
                give(
                    Ok(places.iter().map(|place| place.texts(element)).collect()),
                    &|| element.html(),
                    &Object::default,
                )
            }),
            Self::Xml(path, places) => xml::each(response, path, |element| {
                give(Ok(places.iter().map(|place| element.texts(place)).collect()), &|| element.to_string(), &|| {
                    element.members()
                })
            }),
            Self::Csv(separator, headings) => csv::each(response, *separator, headings, |row| {
                let texts = row.check().map(|()| row.wanted().map(listed).collect());
                give(texts, &|| row.cells().map(|(_, cell)| cell).collect::<Vec<_>>().join(" | "), &|| {
                    Object::grouping(row.cells())
                })
            }),
            Self::Text(regex, groups) => regex.captures_iter(&response.text()?).try_for_each(|found: Captures<'_>| {
                let texts = groups.iter().map(|group| listed(found.get(*group).map(|text| text.as_str().trim())));
                give(Ok(texts.collect()), &|| found[0].to_owned(), &Object::default)
            }),
        }
    }

    /// The pointer, selector or path of the entries.
    pub(super) fn place(&self) -> String {
        match self {
            Self::Json(at, _) | Self::Yaml(at, _) => at.to_string(),
            Self::Html(css, _) => css.to_string(),
            Self::Xml(path, _) => path.to_string(),
            Self::Csv(..) => "the rows below the headings".to_owned(),
            Self::Text(regex, _) => regex.to_string(),
        }
    }

    /// Whether having no entries can be told from having changed, as an empty array or feed can.
    pub(super) fn may_be_empty(&self) -> bool {
        match self {
            Self::Json(at, _) | Self::Yaml(at, _) => at.as_ref().contains('*'),
            Self::Html(..) | Self::Text(..) => false,
            Self::Xml(..) | Self::Csv(..) => true,
        }
    }

    /// The failure of a listing that gave nothing, where `wanted` says what an entry must be like.
    pub(super) fn nothing(&self, response: &Response, wanted: &str) -> ParseError {
        let found = if matches!(self, Self::Html(..)) { html::outline(response) } else { json::beginning(response) };
        let place = self.place();
        ParseError::unexpected(format!("expected entries at {place}{wanted}, but there are none in {found}"))
    }
}

fn listed(text: Option<&str>) -> Vec<String> {
    text.map(str::to_owned).into_iter().collect()
}
