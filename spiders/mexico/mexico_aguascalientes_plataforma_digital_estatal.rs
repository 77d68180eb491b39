//! A page whose outside links lead to the data: today there is one, to Google Drive.

use url::Url;

use crate::spiders::platforms::google_drive;
use crate::spiders::prelude::*;

builtin!(
    "mexico_aguascalientes_plataforma_digital_estatal",
    Aguascalientes,
    r#"
country = "Mexico"
publisher = "Plataforma Digital Estatal, Aguascalientes"
documentation = ["https://plataformadigitalestatal.org/Publica/contratacionesPublicas/index.html"]
format.stages = [{ root_path = "item" }]
"#
);

struct Aguascalientes(Description);

#[derive(serde::Deserialize, serde::Serialize)]
enum Step {
    Page,
    Drive,
    /// A link that may well not be data.
    Elsewhere,
}

impl Spider for Aguascalientes {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        only(get("https://plataformadigitalestatal.org/Publica/contratacionesPublicas/index.html")?.then(Step::Page))
    }

    fn parse(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        match step {
            Step::Page => {
                let page = html::parse(response)?;
                let links = html::require(&page, &html::Css::new(r#"a[href*="http"]"#)?)?;
                let mut urls: Vec<Url> =
                    links.iter().filter_map(|a| link(&response.url, a.attr("href")?).ok()).collect();
                urls.sort_by_key(|url| !google_drive::hosts(url));
                for (index, url) in urls.into_iter().enumerate() {
                    let step = if google_drive::hosts(&url) { Step::Drive } else { Step::Elsewhere };
                    out.follow(Request::get(url).named(google_drive::file_name(index)), step);
                }
            }
            Step::Drive => google_drive::download(response, out)?,
            Step::Elsewhere if json::members(response, &["/0/releases/0/ocid"]).is_ok_and(|ocid| ocid[0].is_some()) => {
                out.file(response.file());
            }
            Step::Elsewhere => out.warn(format!("{} isn't OCDS, and was skipped", response.request.url)),
        }
        Ok(())
    }

    fn failed(&self, step: Step, _: &Response, _: &mut Output<'_, Step>) -> Result<Verdict, ParseError> {
        Ok(if matches!(step, Step::Elsewhere) { Verdict::Expected } else { Verdict::Failure })
    }
}
