//! The two commonest shapes of a Rust spider, so that each is only a function or two.

use crate::model::{Description, Output, ParseError, Plan, PlanError, Request, Response, Spider, Task, Tasks};

/// A GET of a URL that is written in a spider's code.
pub fn get(url: &str) -> Result<Request, url::ParseError> {
    url.parse().map(Request::get)
}

/// The first tasks of a spider that has only one.
pub fn only<'a, S: Send + 'a>(task: Task<S>) -> Result<Tasks<'a, S>, PlanError> {
    Ok(Box::new(std::iter::once(task)))
}

type Files = fn(&Plan) -> Result<Vec<Request>, PlanError>;

/// A spider whose files follow from the plan alone.
pub struct Fixed(Description, Files);

impl Fixed {
    /// Makes the spider from its description.
    pub fn with(files: Files) -> impl Fn(Description) -> Self {
        move |description| Self(description, files)
    }
}

impl Spider for Fixed {
    type Step = ();

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
        Ok(Box::new(self.1(plan)?.into_iter().map(Request::stored)))
    }

    fn parse(&self, (): (), response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
        out.file(response.file());
        Ok(())
    }
}

type List = fn(&Plan) -> Result<Request, PlanError>;
type Read = fn(&Response, &mut Output<'_, ()>) -> Result<(), ParseError>;

/// A spider with one kind of listing, which leads to its files and perhaps to more of itself.
pub struct Listed(Description, List, Read);

impl Listed {
    /// Makes the spider from its description. `list` is the first request, and `read` takes each listing.
    pub fn with(list: List, read: Read) -> impl Fn(Description) -> Self {
        move |description| Self(description, list, read)
    }
}

impl Spider for Listed {
    type Step = ();

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
        only(self.1(plan)?.then(()))
    }

    fn parse(&self, (): (), response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
        self.2(response, out)
    }
}
