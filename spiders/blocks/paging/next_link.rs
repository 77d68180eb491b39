//! Pages that each link to the next.

use serde::{Deserialize, Serialize};
use url::Url;

use super::Turn;
use crate::model::{Cause, FileError, Output, ParseError, Response};
use crate::spiders::blocks::{Seen, Source, Spot, html, link};

/// A link to the next page. One that is absent, null or empty ends the chain.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NextLink {
    /// Where the link is.
    pub at: Spot,
    /// Whether the source is known to have several pages, so that an unfiltered crawl must find a link on the first.
    pub required: Option<bool>,
    /// A page with nothing here is past the end, whatever it links to.
    pub while_found: Option<Spot>,
    /// A page with something here is past the end.
    pub until_found: Option<Spot>,
    /// A link with none of these query parameters leads back to the start, and ends the chain.
    #[serde(default)]
    pub parameters: Vec<String>,
}

impl NextLink {
    /// The link at this place, with no further rules.
    pub fn at(at: impl Into<Spot>) -> Self {
        Self { at: at.into(), required: None, while_found: None, until_found: None, parameters: Vec::new() }
    }

    /// The page after this one, if there is one. The body is walked once.
    pub fn find(&self, response: &Response) -> Result<Option<Url>, ParseError> {
        Ok(self.read(response)?.1)
    }

    /// As [`find`](Self::find), but a link that is broken, or required and absent, is reported and the page is kept.
    pub fn after<S: Serialize>(
        &self,
        is_first: bool,
        response: &Response,
        out: &mut Output<'_, S>,
    ) -> Result<Option<Url>, ParseError> {
        Ok(self.turn(is_first, response, out)?.1)
    }

    pub(super) fn turn<S: Serialize>(
        &self,
        is_first: bool,
        response: &Response,
        out: &mut Output<'_, S>,
    ) -> Result<(Turn, Option<Url>), ParseError> {
        match self.read(response) {
            Ok((turn, None)) if self.required == Some(true) && is_first && !out.plan().is_filtered() => {
                let message = match self.at.pointer() {
                    Some(at) => format!("the first page has no next link at {at}: the paging may have changed"),
                    None => format!("{}. If one page may be all, add required = false", self.at.absent(response)),
                };
                out.error(FileError::new(Cause::Paging, message));
                Ok((turn, None))
            }
            Err(ParseError::Fail(error)) if error.cause == Cause::Paging => {
                out.error(error);
                Ok((Turn::Last, None))
            }
            other => other,
        }
    }

    fn read(&self, response: &Response) -> Result<(Turn, Option<Url>), ParseError> {
        // The next page needn't wait for this one to be checked. Only a whole walk can end the chain, though.
        if let Some(url) = self.glance(response)?.and_then(|seen| self.resolve(&seen, response).ok()?) {
            return Ok((Turn::More, Some(url)));
        }
        let spots = [Some(&self.at), self.while_found.as_ref(), self.until_found.as_ref()];
        let [next, going, ended] = Spot::see_all(response, spots)?;
        if ended.is_some_and(|seen| seen.is_set()) {
            return Ok((Turn::PastEnd, None));
        }
        // An empty array is there: a filter can empty a page that has others after it.
        if let Some(spot) = &self.while_found
            && going.is_none_or(|seen| seen.is_empty && seen.text.is_empty())
        {
            // JSON still goes to the pipeline, which knows an error from an empty package.
            return Ok((if spot.pointer().is_some() { Turn::Last } else { Turn::PastEnd }, None));
        }
        let url = next.map(|seen| self.resolve(&seen, response)).transpose()?.flatten();
        Ok((if url.is_some() { Turn::More } else { Turn::Last }, url))
    }

    fn glance(&self, response: &Response) -> std::io::Result<Option<Seen>> {
        let at = |spot: &Spot| match spot {
            Spot { source: Source::Json(at), capture: None } => crate::json::glance(&response.body, at.as_ref()),
            _ => Ok(None),
        };
        let may_be_past_end =
            self.while_found.as_ref().map(at).transpose()?.map(|text| text.is_none_or(|t| t == "null"));
        if self.until_found.is_some() || may_be_past_end == Some(true) {
            return Ok(None);
        }
        Ok(at(&self.at)?.and_then(|text| serde_json::from_str(&text).ok()).map(Seen::of))
    }

    fn resolve(&self, seen: &Seen, response: &Response) -> Result<Option<Url>, ParseError> {
        // A last page often keeps its "Next", with no address.
        let is_disabled = matches!(&self.at.source, Source::Css(_)) && self.at.href(seen).is_err();
        if is_disabled || matches!(seen.href.as_ref().unwrap_or(&seen.text).trim(), "" | "false" | "#") {
            return Ok(None);
        }
        let broken = |message| ParseError::Fail(FileError::new(Cause::Paging, message));
        let base = if self.at.pointer().is_some() { response.url.clone() } else { html::base(response) };
        let url = link(&base, self.at.href(seen).map_err(broken)?);
        let url = url.map_err(|cause| broken(format!("at {}, {cause}", self.at)))?;
        let is_set = |name: &String| url.query_pairs().any(|(key, value)| key == *name && !value.is_empty());
        Ok((self.parameters.is_empty() || self.parameters.iter().any(is_set)).then_some(url))
    }
}
