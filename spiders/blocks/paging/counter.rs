//! Pages that are numbered, and don't say how many they are.

use std::num::NonZeroU64;

use serde::Deserialize;

use super::{Turn, one};
use crate::model::{Content, ParseError, Response};
use crate::spiders::blocks::{Seen, Source, Spot, json, yaml};

/// Counts pages until one shows the end. With no test of its own, that is a listing with no entries, or data that is an
/// empty array.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counter {
    /// The number of the first page.
    #[serde(default = "one")]
    pub first: u64,
    /// The number of the last page, if it is known.
    pub last: Option<u64>,
    /// How far the offset moves with each page. By default, it moves by a listing's entries.
    pub size: Option<NonZeroU64>,
    /// A page with nothing here is past the end.
    pub while_found: Option<Spot>,
    /// A page with something here is past the end.
    pub until_found: Option<Spot>,
    /// A page with nothing here, or `false`, is the last.
    pub has_more: Option<Spot>,
    /// A later page with this status is past the end.
    pub until_status: Option<u16>,
    /// What even a page past the end has, which tells it from an error page.
    pub always: Option<Spot>,
}

impl Counter {
    /// Where the page at `index` stands. `listed` is how many entries it holds, if it is a listing.
    pub(super) fn turn(&self, index: u64, listed: Option<u64>, response: &Response) -> Result<Turn, ParseError> {
        let spots = [&self.while_found, &self.until_found, &self.has_more, &self.always].map(Option::as_ref);
        let [going, ended, more, always] = Spot::see_all(response, spots)?;
        let lacks = |spot: &Spot| ParseError::unexpected(spot.absent(response));
        if let (Some(spot), None) = (&self.always, always) {
            return Err(lacks(spot));
        }
        let is_past_end = match &self.while_found {
            _ if ended.is_some_and(|seen| seen.is_set()) => true,
            Some(spot) => self.is_spent(spot, going, index, listed, response)?,
            None if self.has_more.is_some() || self.until_found.is_some() => false,
            None if listed.is_some() => listed == Some(0) && self.last.is_none(),
            None => self.last.is_none() && self.until_status.is_none() && is_empty_array(response)?,
        };
        let is_last = match (&self.has_more, more) {
            _ if is_past_end => return Ok(Turn::PastEnd),
            (Some(spot), None) if index == 0 && spot.pointer().is_some() => return Err(lacks(spot)),
            (Some(_), more) => !more.is_some_and(|seen| seen.is_set() && seen.text != "0"),
            (None, _) => false,
        };
        let is_last = is_last || self.last.is_some_and(|last| self.first.saturating_add(index) >= last);
        Ok(if is_last { Turn::Last } else { Turn::More })
    }

    /// Whether a page has run out of what is at `spot`. One that lacks the very place has changed, or is an error.
    fn is_spent(
        &self,
        spot: &Spot,
        seen: Option<Seen>,
        index: u64,
        listed: Option<u64>,
        response: &Response,
    ) -> Result<bool, ParseError> {
        match (seen, &spot.source) {
            (Some(seen), _) if seen.text == "false" => {
                Err(ParseError::unexpected(format!("{spot} is false, so its page may have data: use has_more for it")))
            }
            (Some(seen), _) => Ok(seen.is_empty),
            (None, _) if self.always.is_some() && (index > 0 || listed.is_some()) => Ok(true),
            (None, Source::Json(at)) => json::each(response, at, |_| Ok(())).map(|_| true),
            (None, Source::Yaml(at)) => json::each(&yaml::as_json(response)?, at, |_| Ok(())).map(|_| true),
            (None, _) if index == 0 => Err(ParseError::unexpected(spot.absent(response))),
            (None, _) => Ok(true),
        }
    }
}

fn is_empty_array(response: &Response) -> Result<bool, ParseError> {
    let head = Content::from(response.body.clone()).head(1024)?;
    if head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start().starts_with(b"[") {
        return Ok(json::each(response, "/*", |_| Ok(()))? == 0);
    }
    let found = json::beginning(response);
    Err(ParseError::unexpected(format!("expected an array, as pages.counter has no while_found, but found {found}")))
}
