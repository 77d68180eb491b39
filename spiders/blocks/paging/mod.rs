//! How a source's pages lead to each other.

mod counter;
mod next_link;

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use url::Url;

pub use counter::Counter;
pub use next_link::NextLink;

use super::{Found, Seen, Spot, json};
use crate::model::{Cause, FileError, Output, ParseError, Response};

/// A count of pages past this is a fault of the source's, and isn't queued.
const MOST_PAGES: u64 = 10_000_000;

/// A way of paging.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Paging {
    /// Each page links to the next.
    NextLink(Box<NextLink>),
    /// The first page says how many pages there are.
    Count {
        /// Where it says so.
        at: Spot,
        /// The number of the first page.
        #[serde(default = "one")]
        first: u64,
    },
    /// The first page says how many entries there are.
    Total {
        /// Where it says so.
        at: Spot,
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
        at: Spot,
    },
    /// Pages are numbered, and go on until one shows the end.
    Counter(Box<Counter>),
    /// Each page gives a token for the next.
    Cursor {
        /// Where it is. One that is absent, null or empty ends the chain.
        at: Spot,
    },
}

fn one() -> u64 {
    1
}

/// The size of a page.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a page's size must be a positive number, or the place of one")]
pub enum PageSize {
    /// The spider knows it.
    Fixed(NonZeroU64),
    /// The first page states it here.
    Stated(Spot),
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
    /// A digest of the page before it, by which a source that repeats itself for ever is known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub previous: u64,
    /// A digest of how that page's title starts, by which an error page is told from the end.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub title: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// What a page says of the pages after it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Turn {
    /// There are more.
    More,
    /// It is the last.
    Last,
    /// It is past the end, and so isn't data.
    PastEnd,
}

/// How a page is asked for.
#[derive(Clone, Debug)]
pub enum Lead {
    /// By its number or offset.
    Number,
    /// By this link.
    Link(Url),
    /// By this token.
    Cursor(String),
}

impl Paging {
    /// The names of the values that [`values`](Self::values) gives, and that of a [`Lead::Cursor`].
    pub const NAMES: [&str; 4] = ["page", "offset", "size", "cursor"];

    /// The number, offset and size of a page.
    pub fn values(&self, page: Page) -> impl Iterator<Item = (String, String)> {
        let (first, size) = match self {
            Self::Total { first, size: PageSize::Fixed(size), .. } => (*first, size.get()),
            Self::Total { first, .. } | Self::Count { first, .. } => (*first, page.size),
            Self::Counter(counter) => (counter.first, counter.size.map_or(0, NonZeroU64::get)),
            _ => (1, page.size),
        };
        let numbers = [first.saturating_add(page.index), page.offset, size];
        Self::NAMES.map(str::to_owned).into_iter().zip(numbers.map(|number| number.to_string()))
    }

    /// Whether this page must be read to find others. Once they are counted, only the first is.
    pub fn reads(&self, page: Page) -> bool {
        page.index == 0 || !matches!(self, Self::Count { .. } | Self::Total { .. })
    }

    /// The names of the values that differ from one page to the next. `is_listing` says that entries are counted.
    pub fn moving_names(&self, is_listing: bool) -> &'static [&'static str] {
        match self {
            Self::NextLink(_) => &[],
            Self::Cursor { .. } => &["cursor"],
            Self::Count { .. } => &["page"],
            Self::Counter(counter) if counter.size.is_none() && !is_listing => &["page"],
            _ => &["page", "offset"],
        }
    }

    /// Whether a page that stands so may have no entries, even in a format where that looks like an error.
    pub fn excuses(&self, page: Page, turn: Turn) -> bool {
        match (self, turn) {
            (Self::NextLink(link), Turn::PastEnd) => page.index > 0 || link.until_found.is_some(),
            (Self::Counter(counter), Turn::PastEnd) => page.index > 0 || counter.until_found.is_some(),
            (Self::Counter(counter), _) => counter.while_found.is_some(),
            _ => false,
        }
    }

    /// Whether an error status at this page only shows that it is past the end.
    pub fn ends_with(&self, page: Page, status: u16) -> bool {
        page.index > 0 && matches!(self, Self::Counter(counter) if counter.until_status == Some(status))
    }

    /// Calls `queue` for each page that this one leads to, and says where this one stands. `found` is what it holds, if
    /// it is a listing. Paging that breaks off is reported.
    pub fn follow<S: Serialize>(
        &self,
        (page, found): (Page, Option<&Found>),
        response: &Response,
        out: &mut Output<'_, S>,
        mut queue: impl FnMut(Page, Lead, &mut Output<'_, S>) -> Result<(), ParseError>,
    ) -> Result<Turn, ParseError> {
        let unless = |is_last| if is_last { Turn::Last } else { Turn::More };
        if !self.reads(page) {
            return Ok(unless(page.is_last));
        }
        let listed = found.map(|found| found.entries);
        let mut next = Page { index: page.index + 1, offset: page.offset + listed.unwrap_or(0), ..page };
        let (turn, lead) = match self {
            Self::NextLink(link) => {
                let (turn, url) = link.turn(page.index == 0, response, out)?;
                (turn, url.map_or(Lead::Number, Lead::Link))
            }
            Self::Cursor { at } => match at.see(response)?.filter(Seen::is_set) {
                Some(token) => (Turn::More, Lead::Cursor(token.text)),
                None => (Turn::Last, Lead::Number),
            },
            Self::Counter(counter) => (counter.follow((page, &mut next), found, response, out)?, Lead::Number),
            Self::Listed { at } => {
                if page.index == 0 {
                    next.total = stated(response, [Some(at), None], listed, out)?[0];
                }
                let is_short = next.offset < next.total;
                if is_short && next.offset == page.offset {
                    let message = format!("the page is empty after only {} of {} entries", next.offset, next.total);
                    out.error(FileError::new(Cause::Paging, message));
                }
                (unless(!is_short || next.offset == page.offset), Lead::Number)
            }
            Self::Count { .. } | Self::Total { .. } => {
                let (pages, size) = self.count(response, listed, out)?;
                for index in 1..pages {
                    let offset = index.saturating_mul(size);
                    queue(Page { index, offset, size, is_last: index + 1 == pages, ..page }, Lead::Number, out)?;
                }
                return Ok(unless(pages <= 1));
            }
        };
        if turn == Turn::More {
            queue(next, lead, out)?;
        }
        Ok(turn)
    }

    /// How many pages there are, and their size if it is known.
    fn count<S: Serialize>(
        &self,
        response: &Response,
        listed: Option<u64>,
        out: &mut Output<'_, S>,
    ) -> Result<(u64, u64), ParseError> {
        let (spots, fixed, max) = match self {
            Self::Total { at, size: PageSize::Fixed(size), max, .. } => ([Some(at), None], size.get(), *max),
            Self::Total { at, size: PageSize::Stated(size), max, .. } => ([Some(at), Some(size)], 0, *max),
            Self::Count { at, .. } => ([Some(at), None], 0, None),
            _ => return Ok((1, 0)),
        };
        let [total, size] = stated(response, spots, listed, out)?;
        let (size, reach) = (size.max(fixed), max.map_or(total, |max| max.min(total)));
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

/// The whole number at each spot. If one is missing, all are 0, which is reported unless nothing is listed.
fn stated<S: Serialize>(
    response: &Response,
    spots: [Option<&Spot>; 2],
    listed: Option<u64>,
    out: &mut Output<'_, S>,
) -> Result<[u64; 2], ParseError> {
    let mut numbers = [0; 2];
    for ((spot, seen), number) in spots.iter().zip(Spot::see_all(response, spots)?).zip(&mut numbers) {
        match (spot, seen.as_ref().and_then(|seen| whole(&seen.text))) {
            (None, _) => {}
            (_, Some(stated)) => *number = stated,
            (Some(_), None) if listed == Some(0) => return Ok([0; 2]),
            (Some(spot), None) => {
                let wrong =
                    |seen: Seen| format!("expected a count at {spot}, but found {:?}", json::excerpt(&seen.text));
                let cause = seen.map_or_else(|| spot.absent(response), wrong);
                out.error(FileError::new(Cause::Paging, format!("later pages are missing: {cause}")));
                return Ok([0; 2]);
            }
        }
    }
    Ok(numbers)
}

/// A whole number, perhaps with marks between its thousands.
fn whole(text: &str) -> Option<u64> {
    let groups: Vec<_> =
        text.trim().trim_end_matches(".0").split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    groups[1..].iter().all(|group| group.len() == 3).then(|| groups.concat().parse().ok())?
}
