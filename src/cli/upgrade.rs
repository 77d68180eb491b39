//! `crawl upgrade`: OCDS 1.0 to 1.1.

use indicatif::HumanCount;

use super::Exit;
use super::convert::{InputArgs, OutputArgs, Progress, Strays, status, warn};
use super::global::App;
use crate::ocds::upgrade::upgrade;
use crate::ocds::{Version, Visit};

const EXAMPLES: &str = "\
Examples:
  crawl upgrade old.json --output new.json
  crawl upgrade mexico_cdmx | crawl compile -

Exit status: 0 done, 3 done without part of the input, 1 failed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Upgrade {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Upgrade {
    pub(super) fn run(self, app: &App) -> Exit {
        let mut input = self.input.resolve(&app.settings, Version::V1_0, Strays::Invalid)?;
        let mut output = self.output.open()?;

        let progress = Progress::new("Upgrading", None);
        let outcome = upgrade(|visit: Visit| input.read(&progress, visit), &mut output, warn)?;
        drop(progress);
        output.finish()?;

        let (upgraded, current) = (HumanCount(outcome.upgraded), HumanCount(outcome.current));
        tracing::info!("Releases and records: {upgraded} upgraded, {current} already OCDS 1.1.");
        Ok(status(outcome.failed + input.skipped()))
    }
}
