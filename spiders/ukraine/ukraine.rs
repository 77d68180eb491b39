//! A feed of changes, oldest first, that always has a next link.

use crate::model::formatters::components;
use crate::model::{Cause, FileError};
use crate::spiders::blocks::NextLink;
use crate::spiders::prelude::*;

builtin!(
    "ukraine",
    Listed::with(feed, tenders),
    r#"
country = "Ukraine"
publisher = "ProZorro"
documentation = ["https://prozorro-api-docs.readthedocs.io/uk/latest/tendering/index.html"]
caveats = ["Dates go by when a tender last changed. One that changes again during a crawl is left to the next."]
frequency = "daily"
dates = { by = "time", first = 2016-01-01 }
settings.http.browser_agent = true
"#
);

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    id: String,
    #[serde(default)]
    date_modified: String,
}

fn feed(plan: &Plan) -> Result<Request, PlanError> {
    let from = plan.range.map(|range| crate::model::Granularity::Datetime.format(range.from)).unwrap_or_default();
    Ok(get("https://public-api.prozorro.gov.ua/api/2.5/tenders")?.query("offset", &from))
}

fn tenders(response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
    let mut is_past = false;
    let listed = json::entries(response, "/data/*", |Change { id, date_modified }| {
        if periods::is_past(out.plan(), &date_modified) {
            is_past = true;
        } else {
            let tender = Request::get(with_segment(&response.request.url, &id)?).query("opt_schema", "ocds");
            out.download(tender.named(components(-2)));
        }
        Ok(())
    })?;
    if listed > 0 && !is_past {
        match NextLink::at(json::Pointer::new("/next_page/uri")).find(response)? {
            Some(next) => out.follow(Request::get(next), ()),
            None => {
                out.error(FileError::new(Cause::Paging, "expected a link at /next_page/uri, which the feed always has"))
            }
        }
    }
    Ok(())
}
