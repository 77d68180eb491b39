//! Pages that are numbered, and don't say how many they are.

use std::io;
use std::num::NonZeroU64;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{Page, Turn, one};
use crate::model::{Content, Output, ParseError, Response};
use crate::spiders::blocks::{Found, Seen, Source, Spot, html, json, yaml};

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
    /// Says where a page stands, and fills in what the `next` must know of it.
    pub(super) fn follow<S: Serialize>(
        &self,
        (page, next): (Page, &mut Page),
        found: Option<&Found>,
        response: &Response,
        out: &mut Output<'_, S>,
    ) -> Result<Turn, ParseError> {
        next.offset = self.size.map_or(next.offset, |size| page.offset.saturating_add(size.get()));
        // A web page may differ at each visit, though its entries don't.
        let entries = found.filter(|found| found.entries > 0 && self.while_found.is_none());
        next.previous = entries.map_or_else(|| digest(response), |found| Ok(found.digest))?;
        next.title = title(response)?;
        let is_marked = self.until_found.is_some() || self.always.is_some();
        match self.turn(page.index, found.map(|found| found.entries), response)? {
            Turn::More if self.last.is_none() && page.index > 0 && next.previous == page.previous => {
                out.warn(format!(
                    "{} repeats the page before it, so that was taken for the last",
                    response.request.url
                ));
                Ok(Turn::PastEnd)
            }
            Turn::PastEnd if !is_marked && page.title != 0 && next.title != page.title => {
                let found = html::outline(response);
                Err(ParseError::retry(format!(
                    "expected another page, but found {found}. If that is the end, add until_found"
                )))
            }
            turn => Ok(turn),
        }
    }

    /// Where the page at `index` stands by the tests. `listed` is how many entries it holds, if it is a listing.
    fn turn(&self, index: u64, listed: Option<u64>, response: &Response) -> Result<Turn, ParseError> {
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

fn digest(response: &Response) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    io::copy(&mut response.body.reader()?, &mut hasher).map(|_| hasher.digest())
}

/// A digest of the first word of a web page's title, or 0. The rest may differ from page to page.
fn title(response: &Response) -> io::Result<u64> {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)<title[^>]*>[^<a-z\x80-\xff]*([a-z\x80-\xff]{1,9})").expect("the pattern is valid")
    });
    let head = Content::from(response.body.clone()).head(32 << 10)?;
    let word = TITLE.captures(&head).filter(|_| response.is_html() || head.starts_with(b"<!"));
    Ok(word.map_or(0, |found| xxh3_64(&found[1])))
}
