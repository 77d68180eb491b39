//! Turns a spreadsheet into a package.

use std::io::BufWriter;
use std::ops::ControlFlow;

use parking_lot::Mutex;

use crate::model::settings::Limits;
use crate::model::{Body, Content, Fault, Halt, OcdsVersion, Stage, UnflattenOptions, Workspace};
use crate::ocds::unflatten::{Observer, Progress, Repeats, Source, UnflattenError, Unflattener, Warning};

/// A stage sees no file names, so this is what warnings call the one sheet of a CSV file.
const SHEET: &str = "CSV";

#[derive(Debug)]
pub(super) struct Unflatten(Unflattener);

impl Unflatten {
    pub fn new(options: &UnflattenOptions, version: OcdsVersion, limits: Limits) -> Result<Self, String> {
        Unflattener::new(options, version, limits).map(Self).map_err(|error| format!("can't be used: {error}"))
    }
}

impl Stage for Unflatten {
    fn apply(&self, input: Content, workspace: &dyn Workspace) -> Result<Content, Fault> {
        let body = input.to_body(workspace)?;
        let mut package = workspace.scratch()?;
        let relay = Relay { workspace, repeats: Mutex::default() };
        let outcome =
            self.0.unflatten(Source::Body { name: SHEET, body: &body }, &mut BufWriter::new(&mut package), &relay);
        relay.repeats.into_inner().held_back().for_each(|line| workspace.warn(line));
        // Any text reads as CSV, a server's apology or an archive's README too.
        if !outcome.map_err(fault)?.fits_schema {
            return Err(Fault::invalid("expected a spreadsheet, but no heading in it names a field of the schema"));
        }
        Ok(Body::temporary(package.into_temp_path()).into())
    }
}

/// Passes warnings to the crawl, and the crawl's wish to stop back.
struct Relay<'a> {
    workspace: &'a dyn Workspace,
    repeats: Mutex<Repeats>,
}

impl Observer for Relay<'_> {
    fn warn(&self, warning: Warning) {
        if self.repeats.lock().admit(&warning) {
            self.workspace.warn(warning.to_string());
        }
    }

    fn advance(&self, _: Progress) -> ControlFlow<()> {
        if self.workspace.proceed().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

fn fault(error: UnflattenError) -> Fault {
    match error {
        UnflattenError::Invalid { reason, .. } => Fault::invalid(format!("can't be unflattened: {reason}")),
        UnflattenError::Limit(error) => error.into(),
        UnflattenError::Stopped => Halt::Stopped.into(),
        UnflattenError::Read { cause, .. } | UnflattenError::Store(cause) | UnflattenError::Write(cause) => {
            Halt::Io(cause).into()
        }
        options @ (UnflattenError::Schema(_)
        | UnflattenError::UnknownTimeZone(_)
        | UnflattenError::UnknownEncoding(_)) => Fault::invalid(options.to_string()),
    }
}
