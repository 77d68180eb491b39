//! A page that links to a Google Drive folder for each publication.

use crate::spiders::platforms::google_drive;
use crate::spiders::prelude::*;

builtin!(
    "united_states_portland",
    Portland,
    r#"
country = "United States"
publisher = "City of Portland"
documentation = ["https://www.portland.gov/business-opportunities/ocds/ocds-data-publication"]
format.kind = "record_package"
"#
);

struct Portland(Description);

#[derive(serde::Deserialize, serde::Serialize)]
enum Step {
    Page,
    Folder,
    File,
}

impl Spider for Portland {
    type Step = Step;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, Step>, PlanError> {
        only(get("https://www.portland.gov/business-opportunities/ocds/ocds-data-publication")?.then(Step::Page))
    }

    fn parse(&self, step: Step, response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
        match step {
            Step::Page => {
                let page = html::parse(response)?;
                let newest = html::require(&page, &html::Css::new(r#"a[href*="drive.google.com"]"#)?)?[0];
                out.follow(Request::get(link(&response.url, newest.attr("href").unwrap_or_default())?), Step::Folder);
            }
            Step::Folder => {
                google_drive::files(response, "json")?.into_iter().for_each(|file| out.follow(file, Step::File))
            }
            Step::File => google_drive::download(response, out)?,
        }
        Ok(())
    }
}
