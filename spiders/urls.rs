//! The spider behind `crawl get`.

use serde::{Deserialize, Serialize};
use url::Url;

use super::blocks::NextLink;
use super::blocks::json::Pointer;
use crate::model::{Description, Format, Output, ParseError, Plan, PlanError, Request, Response, Spider, Task, Tasks};

/// Takes each of some URLs for data, and perhaps follows their next links.
pub struct Urls {
    description: Description,
    urls: Vec<Url>,
    follow: Option<Result<NextLink, String>>,
}

/// A page in a chain of next links. Those after the first are named after it: `releases-page-2.json`.
#[derive(Deserialize, Serialize)]
pub struct Page {
    first_name: Option<String>,
    number: u64,
}

impl Urls {
    /// A spider named `get`. `follow` is the JSON Pointer of each page's link to the next.
    pub fn new(urls: Vec<Url>, format: Format, follow: Option<String>) -> Self {
        let description = Description { name: "get".to_owned(), format, ..Description::default() };
        Self { description, urls, follow: follow.map(|pointer| Pointer::try_from(pointer).map(NextLink::at)) }
    }
}

impl Spider for Urls {
    type Step = Page;

    fn description(&self) -> &Description {
        &self.description
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, Page>, PlanError> {
        if let Some(Err(mistake)) = &self.follow {
            return Err(PlanError(format!("--follow: {mistake}.")));
        }
        let step = || self.follow.as_ref().map(|_| Page { first_name: None, number: 1 });
        Ok(Box::new(self.urls.iter().map(move |url| Task { request: Request::get(url.clone()), step: step() })))
    }

    fn parse(&self, page: Page, response: &Response, out: &mut Output<'_, Page>) -> Result<(), ParseError> {
        let file = response.file();
        if let Some(Ok(next)) = &self.follow {
            match next.after(page.number == 1, response, out)? {
                Some(url) => {
                    let first = page.first_name.unwrap_or_else(|| file.name.trim_end_matches(".json").to_owned());
                    let request = Request::get(url).named(format!("{first}-page-{}.json", page.number + 1));
                    out.follow(request, Page { first_name: Some(first), number: page.number + 1 });
                }
                None if page.number == 1 => {
                    out.warn(format!("{} has no next link at {}", response.request.url, next.at))
                }
                None => {}
            }
        }
        out.file(file);
        Ok(())
    }
}
