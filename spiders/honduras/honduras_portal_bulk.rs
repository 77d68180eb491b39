//! A list of monthly files, which names each one's publisher and system in full.

use serde::Deserialize;

use crate::spiders::prelude::*;

builtin!(
    "honduras_portal_bulk",
    Listed::with(list, files),
    r#"
country = "Honduras"
publisher = "Joint portal of ONCAE and SEFIN"
documentation = ["http://www.contratacionesabiertas.gob.hn/descargas/"]
prefer = "honduras_portal_api_releases"
skip_pluck = "Already covered by another spider for this publisher"
dates = { by = "month", first = "2005-11", range = "optional" }
arguments.publisher = { help = "Only this publisher's data", values = ["oncae", "sefin"] }
arguments.system = { help = "With publisher=oncae, only this system's data", values = ["HC1", "CE", "DDC"] }
"#
);

/// How the list spells each value of the arguments.
const SPELLINGS: [(&str, &str); 5] = [
    ("oncae", "Oficina Normativa de Contratación y Adquisiciones del Estado (ONCAE) / Honduras"),
    ("sefin", "Secretaria de Finanzas de Honduras"),
    ("HC1", "HonduCompras 1.0 - Módulo de Difusión de Compras y Contrataciones"),
    ("CE", "Catálogo Electrónico"),
    ("DDC", "Módulo de Difusión Directa de Contratos"),
];

#[derive(Deserialize)]
struct Entry {
    year: json::Text,
    month: json::Text,
    publicador: Option<String>,
    sistema: Option<String>,
    urls: Urls,
}

#[derive(Deserialize)]
struct Urls {
    json: String,
}

fn list(plan: &Plan) -> Result<Request, PlanError> {
    if plan.argument("system").is_some() && plan.argument("publisher") != Some("oncae") {
        return Err(PlanError("Only ONCAE has systems: add -a publisher=oncae.".to_owned()));
    }
    Ok(get("http://www.contratacionesabiertas.gob.hn/api/v1/descargas/?format=json")?)
}

fn files(response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
    let plan = out.plan();
    let is_chosen = |name, listed: &Option<String>| {
        plan.argument(name).is_none_or(|value| SPELLINGS.contains(&(value, listed.as_deref().unwrap_or_default())))
    };
    let mut entries: Vec<Entry> = json::all(response, "/*")?;
    entries.retain(|entry| is_chosen("publisher", &entry.publicador) && is_chosen("system", &entry.sistema));
    if entries.is_empty() {
        return Err(json::absent(response, "a file of the chosen publisher and system"));
    }
    for entry in entries.iter().filter(|entry| periods::is_due(plan, &format!("{}-{}", entry.year.0, entry.month.0))) {
        out.download(Request::get(link(&response.url, &entry.urls.json)?));
    }
    Ok(())
}
