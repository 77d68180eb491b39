//! The Open Contracting Partnership's copies of other publishers' data, as compiled releases.

use serde::Deserialize;

use crate::spiders::prelude::*;

builtin!(
    "ocp_data_registry",
    Listed::with(list, files),
    r#"
country = "International"
publisher = "Data Registry of the Open Contracting Partnership"
documentation = ["https://data.open-contracting.org/"]
caveats = [
    "It is a copy, as fresh as its last retrieval, and the only way left to publishers that have gone.",
    "It holds compiled releases, with no individual releases and no package metadata.",
    "Dates go by the year of a process's last update, not of its start.",
]
skip_pluck = "A copy of other publishers' data"
dates = { by = "year", range = "optional" }
arguments.publication.help = "A publication's id, or the name of the spider that collected it. Without it, they are listed"
format = { kind = "release", stages = ["line_delimited"] }
"#
);

const ROOT: &str = "https://data.open-contracting.org/en";

#[derive(Deserialize)]
struct Publication {
    id: u64,
    source_id: Option<String>,
    country: Option<String>,
    title: Option<String>,
    date_from: Option<String>,
}

fn list(plan: &Plan) -> Result<Request, PlanError> {
    // A health check of every spider then skips this one, rather than failing on it.
    if plan.sample.is_some() && plan.argument("publication").is_none() {
        return Err(PlanError(
            "A sample needs -a publication=ID. `crawl run ocp_data_registry` lists them.".to_owned(),
        ));
    }
    Ok(get(&format!("{ROOT}/publications.json"))?)
}

fn files(response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
    let plan = out.plan();
    let publications: Vec<Publication> = json::all(response, "/*")?;
    let publication = choose(&publications, plan.argument("publication"))?;
    let file = |part: String| {
        get(&format!("{ROOT}/publication/{}/download?name={part}.jsonl.gz", publication.id)).map(|get| get.named(part))
    };
    if plan.range.is_none() {
        out.download(file("full".to_owned())?);
    }
    // Nothing lists the years, and one without data is a 404. A range with no start of its own begins in 1970.
    let has_start = plan.range.is_some_and(|range| range.from.year() > 1970);
    let first = publication.date_from.as_ref().filter(|_| !has_start).and_then(|date| date.get(..4)?.parse().ok());
    for year in periods::years(plan).filter(|year| Some(*year) >= first) {
        out.download(Request { expected: vec![404], ..file(year.to_string())? });
    }
    Ok(())
}

/// The one publication that `wanted` names. The error lists those that could be meant.
fn choose<'a>(all: &'a [Publication], wanted: Option<&str>) -> Result<&'a Publication, ParseError> {
    let is_wanted = |one: &&Publication| wanted.is_some_and(|name| one.id.to_string() == name || one.source() == name);
    let named: Vec<_> = all.iter().filter(is_wanted).collect();
    let choices = match (wanted, &named[..]) {
        (_, [one]) => return Ok(one),
        (Some(name), []) => {
            let hint = crate::model::did_you_mean(name, all.iter().map(Publication::source));
            return Err(ParseError::unexpected(format!("the registry has no publication {name:?}.{hint}")));
        }
        (Some(_), _) => named,
        (None, _) => all.iter().collect(),
    };
    let lines: String = choices.iter().map(|one| one.line()).collect();
    Err(ParseError::unexpected(format!("choose a publication, with -a publication=ID:{lines}")))
}

impl Publication {
    fn source(&self) -> &str {
        self.source_id.as_deref().unwrap_or_default()
    }

    fn line(&self) -> String {
        let [country, title] = [&self.country, &self.title].map(|text| text.as_deref().unwrap_or_default());
        format!("\n{:>6}  {}  {country}: {title}", self.id, self.source())
    }
}
