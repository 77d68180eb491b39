//! Files that the user downloaded, in place of a spider's own requests.

use url::Url;

use crate::model::{Description, Output, ParseError, Plan, PlanError, Request, Response, Spider, Tasks};

/// Has another spider's name and format, and takes these files for its data.
pub(super) struct FromFiles {
    description: Description,
    files: Vec<Url>,
}

impl FromFiles {
    pub(super) fn new(spider: &Description, files: Vec<Url>) -> Self {
        let Description { name, format, settings, .. } = spider.clone();
        Self { description: Description { name, format, settings, ..Description::default() }, files }
    }
}

impl Spider for FromFiles {
    type Step = ();

    fn description(&self) -> &Description {
        &self.description
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
        Ok(Box::new(self.files.iter().map(|url| Request::get(url.clone()).stored())))
    }

    fn parse(&self, (): (), response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
        out.file(response.file());
        Ok(())
    }
}
