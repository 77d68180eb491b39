//! The whole command line, with a spider, a middleware and a pipeline stage of its own. The source is made up.
//!
//! ```sh
//! cargo run --example own_program -- run freedonia --replay examples/own_program.har
//! ```

use std::io::{BufRead, BufReader};
use std::process::ExitCode;
use std::sync::Arc;

use crawl::cli::Program;
use crawl::middlewares::{Middleware, ServiceExt};
use crawl::model::{Content, Decode, Fault, Fetcher, FileError, Stage, Workspace};
use crawl::spiders::Registry;
use crawl::spiders::prelude::*;
use serde::Deserialize;

const ABOUT: &str = r#"
country = "Freedonia"
publisher = "Office of Made-up Examples"
dates = { by = "month", first = "2020-01", range = "optional" }
"#;

/// The spider: one listing, of which only the months that are final are wanted.
struct Freedonia(Description);

#[derive(Deserialize)]
struct Month {
    month: String,
    state: String,
}

impl Freedonia {
    fn new(mut description: Description) -> Self {
        description.format.stages.push(Decode::Custom(Arc::new(DropGuard)));
        Self(description)
    }
}

impl Spider for Freedonia {
    type Step = ();

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
        only(get("https://publisher.example/api/months")?.then(()))
    }

    fn parse(&self, (): (), response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
        for Month { month, state } in json::all(response, "/months/*")? {
            if state == "final" && periods::is_due(out.plan(), &month) {
                out.download(Request::get(with_segment(&response.url, &month)?));
            }
        }
        Ok(())
    }
}

/// The middleware. While the source is down it sends a web page with status 200, which this makes a 503: then the host
/// is given a rest, and the request is tried again.
struct Maintenance;

impl Middleware for Maintenance {
    async fn handle(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        let response = next.oneshot(request).await?;
        let is_down = response.request.host() == "publisher.example" && response.is_success() && response.is_html();
        Ok(if is_down { Response { status: 503, ..response } } else { response })
    }
}

/// The stage. Each file starts with a line that guards against script injection, and isn't JSON.
#[derive(Debug)]
struct DropGuard;

impl Stage for DropGuard {
    fn apply(&self, input: Content, _: &dyn Workspace) -> Result<Content, Fault> {
        if input.head(4)? != ")]}'" {
            return Ok(input);
        }
        Ok(input.map(|reader| {
            let mut rest = BufReader::new(reader);
            rest.skip_until(b'\n').map(|_| rest)
        }))
    }

    fn change(&self) -> Option<String> {
        Some("The line that guards each file against script injection is removed.".to_owned())
    }
}

fn program() -> Result<Program, String> {
    let mut registry = Registry::builtin();
    registry.define("freedonia", ABOUT, Freedonia::new)?;
    Ok(Program::new(registry).middleware(Maintenance))
}

fn main() -> Result<ExitCode, String> {
    Ok(program()?.main())
}

#[test]
fn the_recording_passes_through_the_spider_the_middleware_and_the_stage() {
    let test = ["crawl", "test", "freedonia", "--replay", "examples/own_program.har"];
    assert_eq!(program().unwrap().run(test), ExitCode::SUCCESS);
}
