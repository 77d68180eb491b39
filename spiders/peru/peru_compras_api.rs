//! The orders under each framework agreement, which are listed in a text format of the site's own.

use crate::model::Granularity;
use crate::model::formatters::parameters;
use crate::spiders::prelude::*;

builtin!(
    "peru_compras_api",
    Listed::with(list, files),
    r#"
country = "Peru"
publisher = "Perú Compras"
documentation = ["https://www.catalogos.perucompras.gob.pe/ConsultaOrdenesPub"]
caveats = ["It holds only orders under framework agreements."]
dates = { by = "day", first = 2017-01-01 }
format.stages = [{ repair = "control_characters" }]
"#
);

const ROOT: &str = "https://www.catalogos.perucompras.gob.pe/ConsultaOrdenesPub";

fn list(_: &Plan) -> Result<Request, PlanError> {
    Ok(get(&format!("{ROOT}/obtenerFiltros"))?)
}

fn files(response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
    // There are several lists, of which the first is the agreements.
    let text = response.text()?;
    let items = text.split('¯').next().unwrap_or_default().split('¬').map(str::trim).filter(|item| !item.is_empty());
    let ids: Option<Vec<_>> = items.map(|item| item.split_once('^')?.0.split('-').next()).collect();
    let ids = ids.filter(|ids| !ids.is_empty() && !text.contains(char::REPLACEMENT_CHARACTER));
    let mut orders = get(&format!("{ROOT}/DescargaJsonOCDS?pAcuerdo="))?.named(parameters("pAcuerdo"));
    for (name, day) in out.plan().range.iter().flat_map(|range| [("pFechaIni", range.from), ("pFechaFin", range.until)])
    {
        orders = orders.query(name, &Granularity::Date.format(day));
    }
    for id in ids.ok_or_else(|| json::absent(response, "a list of agreements like ID-TYPE^NAME¬"))? {
        out.download(orders.clone().query("pAcuerdo", id));
    }
    Ok(())
}
