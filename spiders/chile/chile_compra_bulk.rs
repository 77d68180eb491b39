//! A ZIP for each month, until publication stopped.

use crate::model::Granularity;
use crate::spiders::prelude::*;

builtin!(
    "chile_compra_bulk",
    Fixed::with(archives),
    r#"
country = "Chile"
publisher = "ChileCompra"
documentation = ["https://desarrolladores.mercadopublico.cl/OCDS/DescargaMasiva"]
state = "stopped"
caveats = ["It hasn't been updated since 2022. A missing month from 2022-05 on is counted, and is no failure."]
prefer = "chile_compra_api_releases"
skip_pluck = "Already covered by another spider for this publisher"
dates = { by = "month", first = "2009-01" }
settings.http.idle_timeout = "30m"
format.kind = "record_package"
"#
);

const FIRST_MISSING: &str = "202205";

fn archives(plan: &Plan) -> Result<Vec<Request>, PlanError> {
    let archive = |month: String| {
        let expected = if *month >= *FIRST_MISSING { vec![404] } else { Vec::new() };
        Ok(Request { expected, ..get(&format!("https://ocds.blob.core.windows.net/ocds/{month}.zip"))? })
    };
    periods::calendar(plan, Granularity::YearMonth).map(|month| archive(month.to_string().replace('-', ""))).collect()
}
