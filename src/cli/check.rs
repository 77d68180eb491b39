//! `crawl check`: every schema error, grouped for people or listed for programs.

use std::io::{self, Write};
use std::mem;
use std::path::PathBuf;

use indicatif::HumanCount;

use super::Exit;
use super::convert::{InputArgs, Output, OutputArgs, Progress, Strays, status};
use super::global::App;
use super::summary::count;
use crate::ocds::check::{Checker, Outcome, Summary};
use crate::ocds::schema::Schema;
use crate::ocds::{Source, Version, Visit};

const EXAMPLES: &str = "\
Examples:
  crawl check mexico_cdmx
  crawl check package.json --format json --output errors.json

Exit status: 0 no errors, 1 errors or failed, 3 no errors in what could be read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Check {
    #[command(flatten)]
    input: InputArgs,
    /// How to report the errors
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Check releases against this schema, in place of the standard's release schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    /// Grouped by kind, with counts and a few examples
    Text,
    /// Every error
    Json,
}

impl Check {
    pub(super) fn run(self, app: &App) -> Exit {
        let schema = self.schema.as_deref().map(Schema::from_file).transpose()?;
        let checker = Checker::new(schema.as_ref())?;
        let mut input = self.input.resolve(&app.settings, Version::V1_1, Strays::Packages)?;
        let mut output = self.output.open()?;

        let progress = Progress::new("Checking", None);
        let source = |visit: Visit| input.read(&progress, visit);
        let outcome = match self.format {
            Format::Text => write_text(&checker, source, &mut output),
            Format::Json => write_json(&checker, source, &mut output),
        };
        drop(progress);
        // Only a list of errors is long enough to be written before the end, and a closed pipe doesn't undo them.
        let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        if outcome.as_ref().is_err_and(is_closed) {
            return Ok(1);
        }
        let errors = outcome?.errors;
        output.finish().or_else(|error| if is_closed(&error) { Ok(()) } else { Err(error) })?;
        Ok(if errors > 0 { 1 } else { status(input.skipped()) })
    }
}

fn write_text(checker: &Checker, source: impl Source, output: &mut Output) -> io::Result<Outcome> {
    let mut summary = Summary::default();
    let outcome = checker.check(source, |violation| {
        summary.add(violation);
        Ok(())
    })?;
    let errors = if outcome.errors == 0 { "No errors".into() } else { count(outcome.errors, "errors") };
    let (entries, invalid) = (HumanCount(outcome.entries), HumanCount(outcome.invalid_entries));
    let packages = HumanCount(outcome.packages);
    writeln!(
        output,
        "{summary}{errors}. Packages: {packages}. Releases and records: {entries}, {invalid} with errors."
    )?;
    Ok(outcome)
}

/// Writes each error as it is found, on a line of its own, so that neither we nor the reader need hold them all.
fn write_json(checker: &Checker, source: impl Source, output: &mut Output) -> io::Result<Outcome> {
    let mut separator = "\n";
    output.write_all(br#"{"errors":["#)?;
    let outcome = checker.check(source, |violation| {
        output.write_all(mem::replace(&mut separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut *output, &violation)?)
    })?;
    writeln!(output, "\n],\"counts\":{}}}", serde_json::to_string(&outcome)?)?;
    Ok(outcome)
}
