//! A feed of processes, each of which is published as several records with different OCIDs.

use serde::{Deserialize, Serialize};

use crate::model::{File, Granularity};
use crate::spiders::blocks::json::Object;
use crate::spiders::prelude::*;

builtin!(
    "moldova_multi_record",
    Moldova,
    r#"
country = "Moldova"
publisher = "MTender"
documentation = ["https://public.mtender.gov.md/tenders/"]
caveats = [
    "Each record package is stored as a release package: its records' compiled releases, all given the process's OCID.",
    "Dates go by when a process last changed.",
]
dates = { by = "time", range = "optional" }
"#
);

const FEED: &str = "https://public.mtender.gov.md/tenders/";

struct Moldova(Description);

#[derive(Deserialize, Serialize)]
enum Step {
    Feed,
    Process(String),
}

#[derive(Deserialize)]
struct Change {
    ocid: String,
    #[serde(default)]
    date: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    compiled_release: Object,
}

impl Spider for Moldova {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        let from = plan.range.map(|range| Granularity::Datetime.format(range.from));
        only(from.iter().fold(get(FEED)?, |feed, from| feed.query("offset", from)).then(Step::Feed))
    }

    fn parse(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        let answer: Object = response.json()?;
        if answer.get::<String>("name").is_some_and(|name| name == "Error") {
            let cause: String = answer.get("message").unwrap_or_default();
            return Err(ParseError::retry(format!("the gateway answered with an error: {cause}")));
        }
        match step {
            Step::Feed if answer.is_empty() => Ok(()),
            Step::Feed => feed(&answer, response, out),
            Step::Process(ocid) => process(answer, &ocid, response).map(|file| out.file(file)),
        }
    }
}

fn feed(answer: &Object, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
    let mut is_past = false;
    let listed = json::entries(response, "/data/*", |Change { ocid, date }| {
        if periods::is_past(out.plan(), &date) {
            is_past = true;
        } else {
            out.follow(Request::get(with_segment(&FEED.parse()?, &ocid)?).named(ocid.clone()), Step::Process(ocid));
        }
        Ok(())
    })?;
    match answer.get::<json::Text>("offset") {
        Some(offset) if !is_past => {
            out.follow(Request::get(response.request.url.clone()).query("offset", &offset.0), Step::Feed);
        }
        None if listed > 0 => return Err(json::absent(response, "/offset, which leads to the next page")),
        _ => {}
    }
    Ok(())
}

fn process(mut package: Object, ocid: &str, response: &Response) -> Result<File, ParseError> {
    let records: Vec<Record> =
        package.get("records").ok_or_else(|| json::absent(response, "/records/*/compiledRelease"))?;
    let mut releases: Vec<_> = records.into_iter().map(|record| record.compiled_release).collect();
    releases.iter_mut().try_for_each(|release| release.set("ocid", &ocid))?;
    package.remove("records");
    package.set("releases", &releases)?;
    Ok(File { body: json::body(&package)?, ..response.file() })
}
