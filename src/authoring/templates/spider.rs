//! A spider for a made-up source: a paged list of tenders, and a release package for each.

use crawl::spiders::blocks::NextLink;
use crawl::spiders::prelude::*;
use serde::{Deserialize, Serialize};

pub const ABOUT: &str = r#"
country = "Freedonia"
publisher = "Office of Made-up Examples"
documentation = ["https://publisher.example/api"]
format.kind = "release_package"
"#;

const LIST: &str = "https://publisher.example/api/tenders";

pub struct Source(pub Description);

/// Where a request sits in the crawl. It is stored with the request, so that a crawl can resume.
#[derive(Deserialize, Serialize)]
pub enum Step {
    List,
}

#[derive(Deserialize)]
struct Tender {
    id: String,
}

impl Spider for Source {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        only(get(LIST)?.then(Step::List))
    }

    fn parse(&self, Step::List: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        json::entries(response, "/data/*", |tender: Tender| {
            // The answer to a download is data, and goes straight to the pipeline.
            out.download(Request::get(with_segment(&response.url, &tender.id)?));
            Ok(())
        })?;
        if let Some(next) = NextLink::at(json::Pointer::new("/links/next")).find(response)? {
            out.follow(Request::get(next), Step::List);
        }
        Ok(())
    }
}
