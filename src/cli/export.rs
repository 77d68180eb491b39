//! `crawl export`, and the options that export a crawl as it ends.

use std::cell::RefCell;
use std::path::PathBuf;

use clap::Args;

use super::convert::{Progress, status};
use super::global::App;
use super::{Exit, Usage};
use crate::crawler::{Options, export as hand_off};
use crate::engine::{Outcome, directory};
use crate::export::{Form, Replace, Selection, Source, Step, Target};
use crate::model::Period;

const EXAMPLES: &str = "\
Targets:
  NAME.jsonl, NAME.jsonl.gz, -    An entry on each line
  NAME.xlsx, NAME.sqlite          A table of releases, and one for each of their lists
  NAME.csv, NAME.parquet          A folder of those tables

Examples:
  crawl export mexico_cdmx --to mexico.xlsx
  crawl export mexico_cdmx --to processes.sqlite --compile --from-date 2021
  crawl export data/get/20200101_000000 --to - | jq .ocid

Exit status: 0 done, 3 done but the crawl is incomplete or damaged, 1 failed, 2 usage.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// A crawl directory, or a spider's name for its latest crawl
    crawl: PathBuf,
    /// Where to export to. Its ending chooses the format
    // Text, because clap would repeat a bad value, and a URL may have a password.
    #[arg(long, value_name = "TARGET")]
    to: String,
    /// Replace the target even if it isn't an earlier export
    #[arg(long)]
    force: bool,
    /// The folder that holds the crawls [default: data]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Merge the releases into one for each contracting process
    #[arg(long, help_heading = "What to export")]
    compile: bool,
    /// Leave out releases dated before this year, month, day or time
    #[arg(long, value_name = "DATE", help_heading = "What to export")]
    from_date: Option<Period>,
    /// Leave out releases dated after this one, which counts whole
    #[arg(long, value_name = "DATE", help_heading = "What to export")]
    until_date: Option<Period>,
}

impl Export {
    pub(super) fn run(self, app: &App) -> Exit {
        let target: Target = self.to.parse().map_err(Usage)?;
        if let Some((from, until)) =
            self.from_date.zip(self.until_date).filter(|(from, until)| from.start() > until.end())
        {
            return Err(Usage(format!("--from-date {from} is after --until-date {until}.")).into());
        }
        let form = if self.compile { Form::Compiled } else { Form::Stored };
        let selection = Selection { form, from: self.from_date, until: self.until_date, ..Selection::default() };
        let crawl = directory::find(&self.crawl, self.output.as_ref().unwrap_or(&app.settings.paths.output))?;
        let source = Source::open(&crawl, selection, app.settings.limits)?;

        let (replace, stages) = (if self.force { Replace::Any } else { Replace::Ours }, Stages::default());
        let exported = target.write(&source, replace, &|step| stages.show(step))?;
        drop(stages);

        tracing::info!("Exported {}.", exported.describe(&target));
        if source.is_incomplete() {
            let crawl = crawl.display();
            tracing::warn!("the crawl is incomplete, and so the export is too: `crawl status {crawl}` says why");
            return Ok(status(exported.tally.lost).max(Outcome::Incomplete.exit_status()));
        }
        Ok(status(exported.tally.lost))
    }
}

/// The progress of reading, and then of writing.
#[derive(Default)]
pub(super) struct Stages {
    reading: RefCell<Option<Progress>>,
    writing: RefCell<Option<Progress>>,
}

impl Stages {
    pub(super) fn show(&self, step: Step) -> std::io::Result<()> {
        match step {
            Step::Read => self.reading.borrow_mut().get_or_insert_with(|| Progress::new("Reading", None)).advance(1),
            Step::Wrote { rows, total } => {
                self.reading.take();
                let start = || Progress::new("Writing", Some(total)).counting("rows");
                self.writing.borrow_mut().get_or_insert_with(start).advance(rows);
            }
        }
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Afterwards")]
pub(super) struct Exporting {
    /// Export the crawl when it ends, to any target of `crawl export`. In it, {spider} is the spider's name
    #[arg(long, value_name = "TARGET", conflicts_with = "dry_run")]
    export: Option<String>,
    /// Export a compiled release for each contracting process
    #[arg(long, requires = "export")]
    compile: bool,
    /// Replace the target even if it isn't an earlier export
    #[arg(long, requires = "export")]
    force: bool,
}

impl Exporting {
    pub(super) fn add_to(&self, options: &mut Options) {
        let Some(target) = &self.export else { return };
        options.hand_off.insert(hand_off::TARGET.into(), target.clone());
        options.command.extend(["--export".into(), target.clone()]);
        for (is_set, key, word) in
            [(self.compile, hand_off::COMPILE, "--compile"), (self.force, hand_off::FORCE, "--force")]
        {
            options.hand_off.insert(key.into(), is_set.to_string());
            options.command.extend(is_set.then(|| word.into()));
        }
    }
}

/// Refuses a target that each of several spiders would write over.
pub(super) fn check_for_spiders(options: &Options, spiders: usize) -> Result<(), Usage> {
    let target = options.hand_off.get(hand_off::TARGET).filter(|target| !target.contains(hand_off::SPIDER));
    if spiders > 1 && target.is_some_and(|target| matches!(target.parse(), Ok(Target::File(..) | Target::Stdout))) {
        return Err(Usage("Each spider needs a target of its own: write one such as --export '{spider}.xlsx'.".into()));
    }
    Ok(())
}
