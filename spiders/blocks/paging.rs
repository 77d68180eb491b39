//! How a source's pages lead to each other.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use url::Url;

use super::html::{self, Css};
use super::json::{self, Pointer};
use super::link;
use crate::model::{Cause, FileError, Output, ParseError, Response};

/// A count of pages past this is a fault of the source's, and isn't queued.
const MOST_PAGES: u64 = 10_000_000;

/// A way of paging.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Paging {
    /// Each page links to the next.
    NextLink(NextLink),
    /// The first page says how many pages there are.
    Count {
        /// Where it says so.
        at: Pointer,
        /// The number of the first page.
        #[serde(default = "one")]
        first: u64,
    },
    /// The first page says how many entries there are.
    Total {
        /// Where it says so.
        at: Pointer,
        /// How many entries a page holds.
        size: PageSize,
        /// The number of the first page.
        #[serde(default = "one")]
        first: u64,
        /// How many entries the source can page through. Any more are reported.
        max: Option<u64>,
    },
    /// The first page says how many entries there are, but a page's size can't be trusted: go on until all are listed.
    Listed {
        /// Where it says so.
        at: Pointer,
    },
    /// Web pages are numbered, and go on for as long as they list anything.
    WhileCss {
        /// What a page that isn't past the end has.
        at: Css,
        /// What even a page past the end has, which tells it from an error page.
        always: Option<Css>,
    },
}

fn one() -> u64 {
    1
}

/// The size of a page.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a page's size must be a positive number, or a JSON Pointer to one")]
pub enum PageSize {
    /// The spider knows it.
    Fixed(NonZeroU64),
    /// The first page states it here.
    Stated(Pointer),
}

/// A link to the next page. One that is absent, null or empty ends the chain.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NextLink {
    /// Where the link is.
    pub at: Pointer,
    /// Whether the source is known to have several pages, so that an unfiltered crawl must find a link on the first.
    #[serde(default)]
    pub required: bool,
    /// A page with nothing here is past the end, whatever it links to.
    pub while_found: Option<Pointer>,
    /// A link with none of these query parameters leads back to the start, and ends the chain.
    #[serde(default)]
    pub parameters: Vec<String>,
}

/// Where a page stands among its fellows. It goes in a request's step; the default is the first page.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Page {
    /// How many pages come before it.
    pub index: u64,
    /// How many entries they hold, where that is known.
    pub offset: u64,
    /// The size of a page, once the source has stated it.
    pub size: u64,
    /// How many entries there are in all, once the source has stated it.
    pub total: u64,
    /// Whether it is known to be the last.
    pub is_last: bool,
}

impl NextLink {
    /// The link at this pointer, with no further rules.
    pub fn at(at: Pointer) -> Self {
        Self { at, ..Self::default() }
    }

    /// The page after this one, if there is one.
    pub fn find(&self, response: &Response) -> Result<Option<Url>, ParseError> {
        // The next page needn't wait for this one to be checked. Only a whole walk can end the chain, though.
        let glanced = self.glance(response)?.and_then(|href| self.resolve(&href, response).ok()?);
        glanced.map_or_else(|| self.resolve(&self.walk(response)?, response), |url| Ok(Some(url)))
    }

    fn glance(&self, response: &Response) -> std::io::Result<Option<String>> {
        let at = |pointer: &Pointer| crate::json::glance(&response.body, pointer.as_ref());
        if let Some(pointer) = &self.while_found
            && at(pointer)?.is_none_or(|text| text == "null")
        {
            return Ok(None);
        }
        Ok(at(&self.at)?.and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// The link as it is written, or nothing.
    fn walk(&self, response: &Response) -> Result<String, ParseError> {
        let pointers: Vec<_> = [&self.at].into_iter().chain(&self.while_found).collect();
        let (mut href, mut goes_on) = (String::new(), self.while_found.is_none());
        crate::json::select(response, &pointers, |found| {
            match found.pattern {
                _ if found.text == "null" => {}
                0 => href = found.scalar().unwrap_or_else(|| found.text.to_owned()),
                _ => goes_on = true,
            }
            Ok(())
        })?;
        Ok(if goes_on { href } else { String::new() })
    }

    fn resolve(&self, href: &str, response: &Response) -> Result<Option<Url>, ParseError> {
        if matches!(href.trim(), "" | "false") {
            return Ok(None);
        }
        let broken = |cause| ParseError::Fail(FileError::new(Cause::Paging, format!("at {}, {cause}", self.at)));
        if !href.contains(['/', '?', '.']) || href.starts_with(['{', '[']) {
            return Err(broken(format!("expected a link, but found {}", json::excerpt(href))));
        }
        let url = link(&response.url, href).map_err(|cause| broken(cause.to_string()))?;
        let is_set = |name: &String| url.query_pairs().any(|(key, value)| key == *name && !value.is_empty());
        Ok((self.parameters.is_empty() || self.parameters.iter().any(is_set)).then_some(url))
    }

    /// As [`find`](Self::find), but a link that is broken, or required and absent, is reported and the page is kept.
    pub fn after<S: Serialize>(
        &self,
        is_first: bool,
        response: &Response,
        out: &mut Output<'_, S>,
    ) -> Result<Option<Url>, ParseError> {
        match self.find(response) {
            Ok(None) if self.required && is_first && !out.plan().is_filtered() => {
                let message = format!("the first page has no next link at {}: the paging may have changed", self.at);
                out.error(FileError::new(Cause::Paging, message));
            }
            Err(ParseError::Fail(error)) if error.cause == Cause::Paging => out.error(error),
            other => return other,
        }
        Ok(None)
    }
}

impl Paging {
    /// The names of the values that [`values`](Self::values) gives.
    pub const NAMES: [&str; 3] = ["page", "offset", "size"];

    /// The number, offset and size of a page.
    pub fn values(&self, page: Page) -> impl Iterator<Item = (String, String)> {
        let (first, size) = match self {
            Self::Total { first, size: PageSize::Fixed(size), .. } => (*first, size.get()),
            Self::Total { first, .. } | Self::Count { first, .. } => (*first, page.size),
            _ => (1, page.size),
        };
        let numbers = [first.saturating_add(page.index), page.offset, size];
        Self::NAMES.map(str::to_owned).into_iter().zip(numbers.map(|number| number.to_string()))
    }

    /// Whether this page must be read to find others. Once they are counted, only the first is.
    pub fn reads(&self, page: Page) -> bool {
        page.index == 0 || !matches!(self, Self::Count { .. } | Self::Total { .. })
    }

    /// Calls `queue` for each page that this one leads to, with its link if it has one, and says whether this one is
    /// the last. `listed` is how many entries it holds, if it is a listing. Paging that breaks off is reported.
    pub fn follow<S: Serialize>(
        &self,
        (page, listed): (Page, Option<u64>),
        response: &Response,
        out: &mut Output<'_, S>,
        mut queue: impl FnMut(Page, Option<Url>, &mut Output<'_, S>) -> Result<(), ParseError>,
    ) -> Result<bool, ParseError> {
        if !self.reads(page) {
            return Ok(page.is_last);
        }
        let mut next = Page { index: page.index + 1, offset: page.offset + listed.unwrap_or(0), ..page };
        let mut url = None;
        let has_more = match self {
            Self::NextLink(link) => {
                url = link.after(page.index == 0, response, out)?;
                url.is_some()
            }
            Self::WhileCss { at, always } => {
                let document = html::parse(response)?;
                always.as_ref().map(|css| html::require(&document, css)).transpose()?;
                document.select(at).next().is_some()
            }
            Self::Listed { at } => {
                if page.index == 0 {
                    next.total = stated(response, &[at], listed, out)?.first().copied().unwrap_or(0);
                }
                let is_short = next.offset < next.total;
                if is_short && next.offset == page.offset {
                    let message = format!("the page is empty after only {} of {} entries", next.offset, next.total);
                    out.error(FileError::new(Cause::Paging, message));
                }
                is_short && next.offset > page.offset
            }
            Self::Count { .. } | Self::Total { .. } => {
                let (pages, size) = self.count(response, listed, out)?;
                for index in 1..pages {
                    let offset = index.saturating_mul(size);
                    queue(Page { index, offset, size, is_last: index + 1 == pages, ..page }, None, out)?;
                }
                return Ok(pages <= 1);
            }
        };
        if has_more {
            queue(next, url, out)?;
        }
        Ok(!has_more)
    }

    /// How many pages there are, and their size if it is known.
    fn count<S: Serialize>(
        &self,
        response: &Response,
        listed: Option<u64>,
        out: &mut Output<'_, S>,
    ) -> Result<(u64, u64), ParseError> {
        let (pointers, fixed, max) = match self {
            Self::Total { at, size: PageSize::Fixed(size), max, .. } => (vec![at], size.get(), *max),
            Self::Total { at, size: PageSize::Stated(size), max, .. } => (vec![at, size], 0, *max),
            Self::Count { at, .. } => (vec![at], 0, None),
            _ => return Ok((1, 0)),
        };
        let numbers = stated(response, &pointers, listed, out)?;
        let (total, size) = (numbers.first().copied().unwrap_or(0), numbers.get(1).copied().unwrap_or(fixed));
        let reach = max.map_or(total, |max| max.min(total));
        if reach < total {
            let message = format!("the source has {total} entries here, but gives only the first {reach}");
            out.error(FileError::new(Cause::Paging, message));
        }
        let pages = reach.div_ceil(size.max(1));
        if pages > MOST_PAGES {
            out.error(FileError::new(Cause::Paging, format!("the source claims {pages} pages, which can't be right")));
            return Ok((1, size));
        }
        Ok((pages, size))
    }
}

/// The whole number at each pointer. If one is missing there are none, which is reported unless nothing is listed.
fn stated<S: Serialize>(
    response: &Response,
    pointers: &[&Pointer],
    listed: Option<u64>,
    out: &mut Output<'_, S>,
) -> Result<Vec<u64>, ParseError> {
    let whole = |text: &str| text.trim().trim_end_matches(".0").parse::<u64>().ok();
    let found = json::members(response, pointers)?.into_iter().zip(pointers);
    let numbers: Result<_, _> = found.map(|(text, at)| text.as_deref().and_then(whole).ok_or(at)).collect();
    Ok(numbers.unwrap_or_else(|at| {
        if listed != Some(0) {
            out.error(FileError::new(Cause::Paging, format!("expected a count at {at}, so later pages are missing")));
        }
        Vec::new()
    }))
}
