//! A file for each year of the Buddhist calendar.

use crate::spiders::prelude::*;

builtin!(
    "thailand_bangkok",
    Fixed::with(files),
    r#"
country = "Thailand"
publisher = "Bangkok Metropolitan Administration (BMA)"
documentation = ["https://opencontract.bangkok.go.th/ocds.html"]
caveats = ["The site is behind a Cloudflare challenge. A file saved from a browser can be read with --from-file."]
auth = "challenge"
dates = { by = "year", first = 2023 }
"#
);

const ROOT: &str = "https://opencontract.bangkok.go.th/assets/data/output/yearly";
const BUDDHIST_ERA: i16 = 543;

fn files(plan: &Plan) -> Result<Vec<Request>, PlanError> {
    periods::years(plan).map(|year| Ok(get(&format!("{ROOT}/ocds_releases_{}.json", year + BUDDHIST_ERA))?)).collect()
}
