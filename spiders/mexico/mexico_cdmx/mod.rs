//! Mexico City's government has two feeds: purchase plans from an API, and notices in one CSV file.

mod notices;
mod plans;

use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};

use crate::model::{File, Granularity};
use crate::spiders::prelude::*;

builtin!(
    "mexico_cdmx",
    MexicoCity,
    r#"
country = "Mexico"
publisher = "Government of Mexico City (Tianguis Digital)"
documentation = [
    "https://datosabiertostianguisdigital.cdmx.gob.mx/",
    "https://datos.cdmx.gob.mx/dataset/concursos-compras-publicas",
]
caveats = [
    "No source is known to hold the city's awards, suppliers or contracts. These are plans and calls for tender.",
    "Nothing here has been checked against the live servers. The API's shape is known only from other clients' code.",
    "Whether the plans API has any entry before 2022, and which date it filters on, are unconfirmed.",
    "The plans are OCDS in outline, but not valid OCDS. A date written dd-mm-yyyy is rewritten; nothing else is.",
    "The notices aren't published as OCDS: crawl makes a release, and its OCID, from each CSV row in the range, and keeps the row in it. They don't join with the plans.",
    "The notices end on 2023-11-29.",
]
dates = { by = "day", first = 2019-01-01 }
arguments.system = { help = "Only the API's purchase plans, or only the CSV's notices", values = ["plannings", "notices"] }
pace_unknown = true
"#
);

const LAST_NOTICE: Date = date(2023, 11, 29);

struct MexicoCity(Description);

#[derive(Deserialize, Serialize)]
enum Step {
    /// A month's plans, less joint purchases.
    Plans,
    /// A month's joint purchases, which may repeat the entries that it already gave.
    JointPlans {
        given: Vec<u64>,
    },
    Catalogue,
    Notices,
}

impl Spider for MexicoCity {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        let mut tasks = Vec::new();
        if plan.allows("system", "plannings") {
            for days in periods::calendar(plan, Granularity::YearMonth).filter_map(|month| plan.range?.clipped(month)) {
                tasks.push(plans::request(days)?.then(Step::Plans));
            }
        }
        if plan.allows("system", "notices") && plan.range.is_none_or(|range| range.from.date() <= LAST_NOTICE) {
            tasks.push(get(notices::CATALOGUE)?.then(Step::Catalogue));
        }
        Ok(Box::new(tasks.into_iter()))
    }

    fn parse(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        match step {
            Step::Plans => {
                let given = plans::store(response, &[], out)?;
                out.follow(plans::joint(&response.request), Step::JointPlans { given });
            }
            Step::JointPlans { given } => drop(plans::store(response, &given, out)?),
            Step::Catalogue => notices::request(response, out)?,
            Step::Notices => notices::store(response, out)?,
        }
        Ok(())
    }

    fn failed(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<Verdict, ParseError> {
        match step {
            // That the API takes this parameter is a guess.
            Step::JointPlans { .. } if (400..500).contains(&response.status) => {
                out.warn(format!("the API refused to list joint purchases, with status {}", response.status));
                Ok(Verdict::Answer)
            }
            Step::Catalogue => notices::request(response, out).map(|()| Verdict::Answer),
            _ => Ok(Verdict::Failure),
        }
    }
}

#[derive(Serialize)]
struct Package<'a, T> {
    uri: &'a str,
    version: &'a str,
    publisher: serde_json::Value,
    releases: &'a [T],
}

/// A release package of what one of the feeds gave.
fn package<T: Serialize>(name: String, releases: &[T], response: &Response) -> Result<File, ParseError> {
    let publisher = serde_json::json!({"name": "Gobierno de la Ciudad de México"});
    let package = Package { uri: response.request.url.as_str(), version: "1.1", publisher, releases };
    Ok(File { name, body: json::body(&package)? })
}
