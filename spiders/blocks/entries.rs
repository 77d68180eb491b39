//! The formats that a listing can have. Another one is another variant here.

use super::html::{self, Css, Place};
use super::json::{self, Pointer};
use super::xml;
use crate::model::{ParseError, Response};

/// The texts at each field's place in one entry.
pub(super) type Texts = Vec<Vec<String>>;

/// Where a listing's entries are, and where each field is within one.
#[derive(Clone, Debug)]
pub(super) enum Entries {
    Json(Pointer, Vec<Pointer>),
    Html(Css, Vec<Place>),
    Xml(String, Vec<String>),
}

impl Entries {
    /// Calls `visit` for each entry. A listing that lacks the place where they would be is an error.
    pub(super) fn read(
        &self,
        response: &Response,
        mut visit: impl FnMut(Texts) -> Result<(), ParseError>,
    ) -> Result<(), ParseError> {
        match self {
            Self::Json(at, places) => {
                json::each(response, at, |entry| visit(json::texts(entry.text, places)?)).map(drop)
            }
            Self::Html(css, places) => html::parse(response)?
                .select(css)
                .try_for_each(|element| visit(places.iter().map(|place| place.texts(element)).collect())),
            Self::Xml(path, places) => xml::each(response, path, |entry| {
                visit(places.iter().map(|place| entry.texts(place).map(str::to_owned).collect()).collect())
            }),
        }
    }

    /// The pointer, selector or path of the entries.
    pub(super) fn place(&self) -> String {
        match self {
            Self::Json(at, _) => at.to_string(),
            Self::Html(css, _) => css.to_string(),
            Self::Xml(path, _) => path.clone(),
        }
    }

    /// Whether having no entries can be told from having changed, as an empty array or feed can.
    pub(super) fn may_be_empty(&self) -> bool {
        match self {
            Self::Json(at, _) => at.as_ref().contains('*'),
            Self::Html(..) => false,
            Self::Xml(..) => true,
        }
    }

    /// The failure of a listing that gave nothing, where `wanted` says what an entry must be like.
    pub(super) fn nothing(&self, response: &Response, wanted: &str) -> ParseError {
        let found = if matches!(self, Self::Html(..)) { html::outline(response) } else { json::beginning(response) };
        let place = self.place();
        ParseError::unexpected(format!("expected entries at {place}{wanted}, but there are none in {found}"))
    }
}
