//! Whole spans of this API's offsets answer with an error, every time, so the spider searches for the end of each.

use serde::{Deserialize, Serialize};

use crate::model::formatters::parameters;
use crate::model::{Cause, FileError, Retry};
use crate::spiders::blocks::NextLink;
use crate::spiders::blocks::json::Pointer;
use crate::spiders::prelude::*;

builtin!(
    "armenia",
    Armenia,
    r#"
country = "Armenia"
publisher = "Armenian e-Procurement System (ARMEPS)"
documentation = ["https://armeps.am/ocds/release"]
caveats = ["Some spans of pages always fail. Their releases, and up to 45 minutes after them, are missed and reported."]
"#
);

/// Offsets are Unix times in milliseconds.
const DAY: i64 = 86_400_000;
/// How near to the end of a span a search stops. Going to the millisecond would take some 20 more requests.
const MARGIN: i64 = 45 * 60 * 1000;
const MOST_DOUBLINGS: u32 = 10;

struct Armenia(Description);

#[derive(Deserialize, Serialize)]
enum Step {
    First,
    Page,
    Probe(Search),
}

/// A search for the end of the span that starts at `start`.
#[derive(Clone, Copy, Deserialize, Serialize)]
struct Search {
    start: i64,
    low: i64,
    /// The least offset known to work.
    high: Option<i64>,
    doublings: u32,
}

impl Spider for Armenia {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        only(get("https://armeps.am/ocds/release")?.named("offset-0").then(Step::First))
    }

    fn parse(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        if let Step::Probe(search) = step {
            return Search { high: Some(offset(response)?), ..search }.go_on(response, out);
        }
        let next = NextLink { required: Some(true), ..NextLink::at(Pointer::new("/next_page/uri")) };
        if let Some(url) = next.after(matches!(step, Step::First), response, out)? {
            out.follow(page(Request::get(url)), Step::Page);
        }
        out.file(response.file());
        Ok(())
    }

    fn failed(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<Verdict, ParseError> {
        let (search, verdict) = match (step, offset(response)) {
            (Step::First, _) | (_, Err(_)) => return Ok(Verdict::Failure),
            (Step::Page, Ok(start)) => (Search { start, low: start, high: None, doublings: 0 }, Verdict::Failure),
            (Step::Probe(search), Ok(failed)) if search.high.is_some() => {
                (Search { low: failed.saturating_add(1), ..search }, Verdict::Answer)
            }
            (Step::Probe(search), Ok(low)) => {
                (Search { low, doublings: search.doublings + 1, ..search }, Verdict::Answer)
            }
        };
        search.go_on(response, out).map(|()| verdict)
    }
}

impl Search {
    /// Doubles the step until an offset works, halves the gap, and then goes back to ordinary pages.
    fn go_on(self, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        let at = |offset: i64| page(Request::get(response.request.url.clone()).query("offset", &offset.to_string()));
        let now = out.plan().now.as_millisecond();
        let probe = match self.high {
            Some(high) if self.low.saturating_add(MARGIN) < high => self.low.midpoint(high),
            Some(high) => {
                out.warn(format!("skipped the releases from {} to {}, where pages fail", time(self.start), time(high)));
                out.follow(at(high), Step::Page);
                return Ok(());
            }
            None if self.low < now && self.doublings <= MOST_DOUBLINGS => now.min(self.start + (DAY << self.doublings)),
            None => {
                let message = format!("no page works after {}, so later releases are missing", time(self.start));
                out.error(FileError::new(Cause::Paging, message).at("the search for a page that works"));
                return Ok(());
            }
        };
        // The label lets the page that ends the search be asked for again, as data.
        let label = Some(format!("probe from {}", self.start));
        out.follow(Request { label, ..at(probe) }, Step::Probe(self));
        Ok(())
    }
}

fn page(request: Request) -> Request {
    Request { retry: Retry::NetworkOnly, ..request.named(parameters("offset")) }
}

fn offset(response: &Response) -> Result<i64, ParseError> {
    let offset = response.request.url.query_pairs().find(|(name, _)| name == "offset");
    offset.and_then(|(_, value)| value.parse().ok()).ok_or_else(|| ParseError::unexpected("the URL has no offset"))
}

fn time(offset: i64) -> String {
    jiff::Timestamp::from_millisecond(offset).map_or_else(|_| format!("offset {offset}"), |time| format!("{time:.0}"))
}
