//! One answer, and what sort of thing it is.

use scraper::Html;
use serde_json::Value;
use url::Url;

use super::rough::Rough;
use super::shape::Shape;
use crate::model::settings::Limits;
use crate::model::{ParseError, Request, Response};
use crate::pipelines::{Glimpse, peek};
use crate::spiders::blocks::html;

/// How many members of an archive are looked at, and how many bytes of each.
const LOOK: (usize, usize) = (5, 16 << 20);

pub(super) struct Page {
    /// What was asked for, with its secrets masked.
    pub url: Url,
    /// What its links are relative to.
    pub base: Url,
    pub response: Response,
    pub content: Content,
    /// How its OCDS is to be read, if it holds any.
    pub ocds: Option<Shape>,
    /// A member of its archive that holds OCDS of another shape.
    pub misfit: Option<String>,
}

pub(super) enum Content {
    /// One JSON value, not in an archive.
    Json(Value),
    Html(Html),
    Xml,
    /// JSON values, a line each or one after another.
    Values(Rough),
    Other,
    TooLarge,
}

impl Page {
    /// An answer that is cut short is worth asking for again.
    pub fn read(response: &Response, limits: Limits) -> Result<Self, ParseError> {
        let glimpses = peek(&response.file(), limits, LOOK).unwrap_or_default();
        let mut ocds: Option<Shape> = None;
        let (mut content, mut misfit) = (Content::Other, None);
        for Glimpse { place, bytes } in &glimpses {
            let rough = Rough::read(bytes);
            if rough.as_ref().is_some_and(|rough| rough.is_cut && rough.split.is_none())
                && place.is_empty()
                && bytes.len() < LOOK.1
            {
                return Err(ParseError::retry("the JSON is cut short"));
            }
            let shape = match &rough {
                Some(rough) => Shape::of_json(rough),
                None => Shape::of_table(bytes),
            };
            match (&mut ocds, shape) {
                // The same data often comes as a spreadsheet too.
                (Some(known), Some(shape)) if !known.is_table() && shape.is_table() => {}
                (Some(known), Some(shape)) if known.is_table() == shape.is_table() => {
                    misfit = misfit.or((!known.absorb(&shape)).then(|| place.clone()));
                }
                (_, Some(shape)) => ocds = Some(shape),
                _ => {}
            }
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).trim_start().to_lowercase();
            content = match rough {
                Some(mut rough) if place.is_empty() && rough.split.is_none() => Content::Json(rough.values.remove(0)),
                Some(rough) => Content::Values(rough),
                None if !place.is_empty() || !start.starts_with('<') => Content::Other,
                None if start.contains("<html") || start.contains("<!doctype html") => web_page(response),
                None if response.is_html() && !start.starts_with("<?xml") => web_page(response),
                None => Content::Xml,
            };
        }
        ocds.iter_mut().for_each(|shape| shape.note_members(&glimpses));
        Ok(Self {
            url: response.request.url.clone(),
            base: html::base(response),
            response: response.clone(),
            content,
            ocds,
            misfit,
        })
    }

    pub fn too_large(url: Url) -> Self {
        let response = Response::new(Request::get(url.clone()), 200, "");
        Self { base: url.clone(), url, response, content: Content::TooLarge, ocds: None, misfit: None }
    }

    pub fn json(&self) -> Option<&Value> {
        if let Content::Json(value) = &self.content { Some(value) } else { None }
    }

    /// Whether both are JSON, both web pages, and so on, unlike data and an error page.
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.content) == std::mem::discriminant(&other.content)
    }
}

fn web_page(response: &Response) -> Content {
    html::parse(response).map_or(Content::Other, Content::Html)
}
