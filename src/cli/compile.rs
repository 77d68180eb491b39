//! `crawl compile`: one compiled or versioned release for each contracting process.

use std::cell::Cell;
use std::io::Write;
use std::path::PathBuf;

use super::Exit;
use super::convert::{InputArgs, OutputArgs, Progress, Strays, status, warn};
use super::global::App;
use super::summary::count;
use crate::model::settings::LogLevel;
use crate::ocds::compile::{Compiled, Form, LEFT_OUT, Releases};
use crate::ocds::schema::Schema;
use crate::ocds::{Version, Visit};

/// Large data can have millions of warnings. Those that name a release as left out are shown however many there are.
const WARNINGS_SHOWN: u64 = 20;
const EXAMPLES: &str = "\
Examples:
  crawl compile mexico_cdmx --output compiled.jsonl
  crawl compile 2020.json 2021.jsonl.gz --versioned

Exit status: 0 done, 3 done without some releases, 1 failed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Compile {
    #[command(flatten)]
    input: InputArgs,
    /// Keep every value that each field has had, and the release that gave it
    #[arg(long)]
    versioned: bool,
    /// Take the merge rules from this release schema, in place of the standard's
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Compile {
    pub(super) fn run(self, app: &App) -> Exit {
        let (form, noun) = if self.versioned {
            (Form::Versioned, "versioned releases")
        } else {
            (Form::Compiled, "compiled releases")
        };
        let schema = self.schema.as_deref().map(Schema::from_file).transpose()?;
        let mut input = self.input.resolve(&app.settings, Version::V1_1, Strays::Invalid)?;
        let mut output = self.output.open()?;
        let (is_capped, remarks) = (app.settings.log.level < LogLevel::Debug, Cell::new(0));
        let warn = |warning: &str| {
            let is_remark = is_capped && !warning.contains(LEFT_OUT);
            if !is_remark || remarks.replace(remarks.get() + 1) < WARNINGS_SHOWN {
                warn(warning);
            }
        };

        let reading = Progress::new("Reading", None);
        let releases = Releases::gather(|visit: Visit| input.read(&reading, visit), warn)?;
        drop(reading);

        let merging = Progress::new("Merging", Some(releases.count()));
        let emit = |compiled: Compiled| {
            merging.advance(compiled.releases);
            writeln!(output, "{}", compiled.json)
        };
        let outcome = releases.compile(form, schema.as_ref(), emit, warn)?;
        drop(merging);
        output.finish()?;

        if let held_back @ 1.. = remarks.get().saturating_sub(WARNINGS_SHOWN) {
            tracing::warn!("{} not shown; -v shows all", count(held_back, "warnings"));
        }
        tracing::info!("Merged {} into {}.", count(outcome.releases, "releases"), count(outcome.processes, noun));
        Ok(status(outcome.left_out + input.skipped()))
    }
}
