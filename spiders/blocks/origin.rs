//! The page that a request starts from: by one of its links, by its form, or by a URL that is relative to it.

use scraper::Html;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::html::{self, Form};
use super::request::TextOr;
use super::{RequestTemplate, Spot, Template, Unusable, Values, link};
use crate::model::{ParseError, Request, Response};

/// Which of a page's links to follow.
#[derive(Clone, Debug)]
pub enum Click {
    /// The one that reads so, by the rules of [`html::link_by_text`].
    Text(Template),
    /// The one at this place.
    At(Spot),
}

impl Click {
    pub(super) fn text(&self) -> Option<&Template> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl<'de> Deserialize<'de> for Click {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(match TextOr::deserialize(input)? {
            TextOr::Text(text) => Self::Text(text.as_str().into()),
            TextOr::Table(spot) => Self::At(spot),
        })
    }
}

/// A page, read once for all the requests that one template makes from it.
pub struct Origin<'a> {
    template: &'a RequestTemplate,
    base: Url,
    way: Way<'a>,
}

enum Way<'a> {
    Address,
    Link(Url),
    Search(Html, &'a Template),
    Form(Form),
}

impl<'a> Origin<'a> {
    /// Fails if the page lacks the form or the link that the template starts from.
    pub fn new(template: &'a RequestTemplate, page: &Response) -> Result<Self, ParseError> {
        let base = html::base(page);
        let way = match (&template.submit, &template.click) {
            (Some(css), _) => Way::Form(Form::find(page, css)?),
            (_, Some(Click::Text(text))) => Way::Search(html::parse(page)?, text),
            (_, Some(Click::At(spot))) => {
                let seen = spot.see(page)?.filter(|seen| !seen.is_empty);
                let seen = seen.ok_or_else(|| ParseError::unexpected(spot.absent(page)))?;
                Way::Link(link(&base, spot.href(&seen).map_err(ParseError::unexpected)?)?)
            }
            (None, None) => Way::Address,
        };
        Ok(Self { template, base, way })
    }

    /// The template's request for these values.
    pub fn request(&self, values: &Values) -> Result<Request, Unusable> {
        let url = match &self.way {
            Way::Form(form) => return self.template.submit(form, values),
            Way::Address => return self.template.send(self.template.address(values, Some(&self.base))?, values),
            Way::Link(url) => url.clone(),
            Way::Search(page, text) => {
                let text = text.text(values)?;
                let href = html::link_by_text(page, &text).and_then(|found| found.attr("href"));
                let absent =
                    || format!("expected a link that reads {text:?}, but there is none in {}", html::summary(page));
                link(&self.base, href.ok_or_else(|| Unusable::Invalid(absent()))?)?
            }
        };
        // It may need the cookies of the pages before it, which a resumed crawl has lost.
        Ok(Request { perishable: true, ..self.template.send(url, values)? })
    }
}
