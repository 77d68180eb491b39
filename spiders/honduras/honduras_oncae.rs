//! A file for each year of each system, whose years differ.

use std::ops::RangeInclusive;

use crate::spiders::prelude::*;

builtin!(
    "honduras_oncae",
    Fixed::with(files),
    r#"
country = "Honduras"
publisher = "Oficina Normativa de Contratación y Adquisiciones del Estado (ONCAE)"
documentation = ["https://oncae.gob.hn/datos-abiertos/"]
prefer = "honduras_portal_api_releases"
skip_pluck = "Already covered by another spider for this publisher"
dates = { by = "year", first = 2005 }
arguments.system.help = "Only HonduCompras 1.0, the electronic catalogue (from 2014) or direct contracts (2010 to 2019)"
arguments.system.values = ["HC1", "CE", "DDC"]
settings.http.idle_timeout = "15m"
"#
);

const ROOT: &str = "https://datosabiertos.oncae.gob.hn/datosabiertos";
/// Each system, its years, and how its files' names end.
const SYSTEMS: [(&str, RangeInclusive<i16>, &str); 3] =
    [("HC1", 2005..=i16::MAX, ".json"), ("CE", 2014..=i16::MAX, "_json.zip"), ("DDC", 2010..=2019, "_json.zip")];

fn files(plan: &Plan) -> Result<Vec<Request>, PlanError> {
    let mut requests = Vec::new();
    for year in periods::years(plan) {
        for (system, years, ending) in SYSTEMS {
            if years.contains(&year) && plan.allows("system", system) {
                requests.push(get(&format!("{ROOT}/{system}/{system}_datos_{year}{ending}"))?);
            }
        }
    }
    Ok(requests)
}
