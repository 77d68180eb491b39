//! A file for each fiscal year of the Nepali calendar.

use crate::spiders::prelude::*;

builtin!(
    "nepal_dhangadhi",
    Dhangadhi,
    r#"
country = "Nepal"
publisher = "Infrastructure Management System (IMS), Dhangadhi"
documentation = ["https://ims.susasan.org/dhangadhi/about"]
caveats = ["Fiscal years from 2080 need a login. They are counted, and are no failure."]
"#
);

const ROOT: &str = "https://admin.ims.susasan.org";
const FIRST_LOCKED: &str = "2080";

struct Dhangadhi(Description);

#[derive(serde::Deserialize, serde::Serialize)]
enum Step {
    Years,
    LockedYear,
}

impl Spider for Dhangadhi {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        only(get(&format!("{ROOT}/api/static-data/dhangadhi"))?.then(Step::Years))
    }

    fn parse(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        if let Step::LockedYear = step {
            out.file(response.file());
            return Ok(());
        }
        for name in json::all::<String>(response, "/data/fiscal_years/*/name")?.iter().rev() {
            let url = with_segment(&format!("{ROOT}/ocds/json").parse()?, &format!("dhangadhi-{name}.json"))?;
            // A redirect leads to the login page.
            let request = Request { no_redirects: true, ..Request::get(url) };
            out.task(Task { request, step: (**name >= *FIRST_LOCKED).then_some(Step::LockedYear) });
        }
        Ok(())
    }

    fn failed(&self, step: Step, _: &Response, _: &mut Output<'_, Step>) -> Result<Verdict, ParseError> {
        Ok(if let Step::LockedYear = step { Verdict::Expected } else { Verdict::Failure })
    }
}
