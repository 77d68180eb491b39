//! A map from each year to the names of its monthly files.

use std::collections::BTreeMap;

use crate::model::formatters::parameters;
use crate::spiders::prelude::*;

builtin!(
    "rwanda_bulk",
    Listed::with(list, files),
    r#"
country = "Rwanda"
publisher = "Rwanda Public Procurement Authority (RPPA)"
documentation = ["https://ocds.umucyo.gov.rw/OpenData"]
prefer = "rwanda_api"
skip_pluck = "Already covered by another spider for this publisher"
dates = { by = "month", first = "2013-12", range = "optional" }
settings.http.idle_timeout = "30m"
"#
);

const ROOT: &str = "https://ocds.umucyo.gov.rw/opendata/api/v1/ui/data_set";

fn list(_: &Plan) -> Result<Request, PlanError> {
    Ok(get(&format!("{ROOT}/available_datasets"))?)
}

fn files(response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
    let years: Vec<BTreeMap<String, Vec<String>>> = json::all(response, "/datasets")?;
    let files = years.iter().flatten().flat_map(|(year, names)| names.iter().map(move |name| (year, name)));
    let files: Vec<_> = files.filter(|(_, name)| name.ends_with("-json.zip")).collect();
    if files.is_empty() {
        return Err(json::absent(response, "a name that ends in -json.zip at /datasets/*/*"));
    }
    for (year, name) in files.into_iter().rev() {
        if periods::is_due(out.plan(), &format!("{year}-{}", name.get(..2).unwrap_or(name))) {
            let request = get(&format!("{ROOT}/download"))?.query("year", year).query("month_file", name);
            out.download(request.named(parameters("year month_file")));
        }
    }
    Ok(())
}
