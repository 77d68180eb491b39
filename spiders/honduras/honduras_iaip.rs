//! One list holds the files of three portals.

use serde::Deserialize;

use crate::spiders::prelude::*;

builtin!(
    "honduras_iaip",
    Listed::with(list, files),
    r#"
country = "Honduras"
publisher = "Instituto de Acceso a la Información Pública (IAIP)"
documentation = ["https://portalunico.iaip.gob.hn/datosabierto/"]
arguments.portal.help = "Only the Covid-19 emergency, hurricane Eta or the general transparency portal"
arguments.portal.values = ["covid19", "huracanes", "oficio"]
"#
);

#[derive(Deserialize)]
struct Entry {
    json: String,
}

fn list(_: &Plan) -> Result<Request, PlanError> {
    Ok(get("https://www.contratacionesabiertas.gob.hn/api/v1/iaip_datosabiertos/?format=json")?)
}

fn files(response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
    let plan = out.plan();
    for portal in ["covid19", "huracanes", "oficio"].into_iter().filter(|portal| plan.allows("portal", portal)) {
        json::entries(response, &format!("/{portal}/*"), |Entry { json }| {
            // The others hold compiled releases.
            if !json.to_lowercase().contains("compiled") {
                out.download(Request::get(link(&response.url, &json)?));
            }
            Ok(())
        })?;
    }
    Ok(())
}
