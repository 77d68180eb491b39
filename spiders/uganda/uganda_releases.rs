//! Numbered files for each fiscal year. Nothing lists them, so a 404 ends a year.

use crate::model::formatters::parameters;
use crate::spiders::prelude::*;

builtin!(
    "uganda_releases",
    Uganda,
    r#"
country = "Uganda"
publisher = "Public Procurement and Disposal of Public Assets Authority (PPDA)"
documentation = ["https://gpp.ppda.go.ug/public/open-data/ocds/ocds-datasets"]
caveats = ["A year stands for the fiscal year that starts in it: 2019 is 2019-2020."]
dates = { by = "year", first = 2019 }
# At 1 second, the server answers 403.
settings.politeness.delay = "2s"
"#
);

struct Uganda(Description);

#[derive(serde::Deserialize, serde::Serialize)]
struct Part {
    year: i16,
    code: u32,
}

impl Spider for Uganda {
    type Step = Part;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Part>, PlanError> {
        let first = get("https://cdn.ppda.go.ug/api/open-data/v2/ocds/download?fy=&format=json&code=1")?;
        Ok(Box::new(periods::years(plan).map(move |year| {
            let request = first.clone().query("fy", &format!("{year}-{}", year + 1));
            request.named(parameters("fy code")).then(Part { year, code: 1 })
        })))
    }

    fn parse(&self, part: Part, response: &Response, out: &mut Output<'_, Part>) -> Result<(), ParseError> {
        // A server that answered every number with something else would never end the year.
        json::each(response, "/releases/*", |_| Ok(()))?;
        let code = part.code + 1;
        let next = Request::get(response.request.url.clone()).query("code", &code.to_string());
        out.follow(next.named(parameters("fy code")), Part { code, ..part });
        out.file(response.file());
        Ok(())
    }

    fn failed(&self, part: Part, response: &Response, out: &mut Output<'_, Part>) -> Result<Verdict, ParseError> {
        Ok(match (response.status, part.code) {
            // If every year starts so, the endpoint has moved: the crawl then stores nothing, and fails.
            (404, 1) => Verdict::Expected,
            (404, _) => Verdict::Answer,
            (_, code) => {
                out.warn(format!("the fiscal year from {} was cut short at its file {code}", part.year));
                Verdict::Failure
            }
        })
    }
}
