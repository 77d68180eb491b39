//! The spider behind `crawl get`.

use url::Url;

use crate::model::{Description, Format, Output, ParseError, Plan, PlanError, Request, Response, Spider, Task, Tasks};

/// Takes each of some URLs for data, and perhaps follows their next links.
pub struct Urls {
    description: Description,
    urls: Vec<Url>,
    follow: Option<String>,
}

impl Urls {
    /// A spider named `get`. `follow` is the JSON Pointer of each page's link to the next.
    pub fn new(urls: Vec<Url>, format: Format, follow: Option<String>) -> Self {
        Self { description: Description { name: "get".to_owned(), format, ..Description::default() }, urls, follow }
    }
}

impl Spider for Urls {
    type Step = u64;

    fn description(&self) -> &Description {
        &self.description
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, u64>, PlanError> {
        let step = self.follow.as_ref().map(|_| 1);
        Ok(Box::new(self.urls.iter().map(move |url| Task { request: Request::get(url.clone()), step })))
    }

    fn parse(&self, page: u64, response: &Response, out: &mut Output<'_, u64>) -> Result<(), ParseError> {
        let body: serde_json::Value = response.json()?;
        let link = self.follow.as_ref().and_then(|at| body.pointer(at)?.as_str()).filter(|link| !link.is_empty());
        if let Some(link) = link {
            out.follow(Request::get(response.link(link)?).named(format!("page-{}", page + 1)), page + 1);
        }
        out.file(response.file());
        Ok(())
    }
}
