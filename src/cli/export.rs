//! `crawl export`, and the options that export a crawl as it ends.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use clap::Args;

use super::convert::{Progress, status};
use super::crawling::on_each_signal;
use super::global::App;
use super::{Exit, Usage};
use crate::crawler::{Options, export as hand_off};
use crate::engine::journal::Journal;
use crate::engine::{Outcome, directory};
use crate::export::{Choice, Form, Replace, Selection, Source, Step, Target};
use crate::model::{Keyed, Period};

const EXAMPLES: &str = "\
Targets:
  NAME.jsonl, NAME.jsonl.gz, -    An entry on each line
  NAME.xlsx, NAME.sqlite          A table of releases, and one for each of their lists
  NAME.csv, NAME.parquet          A folder of those tables
  postgresql://USER@HOST/NAME     A table of jsonb, which is topped up. Add ?table=NAME to name it

Examples:
  crawl export mexico_cdmx --to mexico.xlsx
  crawl export mexico_cdmx --to processes.sqlite --compile --from-date 2021
  crawl export data/get/20200101_000000 --to - | jq .ocid
  crawl export my_register --to news.jsonl --changed
  crawl export mexico_cdmx --to postgresql://me@localhost/tenders

Exit status: 0 done, 3 done but the crawl is incomplete or damaged, 1 failed, 2 usage, 130 interrupted.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// A crawl directory, or a spider's name for its latest crawl
    crawl: PathBuf,
    /// Where to export to. Its ending chooses the format
    // Text, because clap would repeat a bad value, and a URL may have a password.
    #[arg(long, value_name = "TARGET")]
    to: String,
    /// Replace the target even if it isn't an earlier export. In PostgreSQL, remove the table's other rows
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
    /// Only the record with this key. It can be repeated
    #[arg(long, value_name = "KEY", help_heading = "Keyed records")]
    identifier: Vec<String>,
    /// Only what has changed since the last export with this option
    #[arg(long, conflicts_with = "identifier", help_heading = "Keyed records")]
    changed: bool,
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
        let choice = Choice { mapping: mapping_now(&crawl, app)?, keys: self.identifier, changed: self.changed };
        let source = Source::choosing(&crawl, selection, choice, app.settings.limits)?;

        let (replace, stages) = (if self.force { Replace::Any } else { Replace::Ours }, Stages::default());
        // Only a file leaves something to clear away. Any other target is safe to kill.
        let is_stopped = if matches!(target, Target::File(..)) { catch_interrupt()? } else { Arc::default() };
        let watch = |step| if is_stopped.load(Relaxed) { Err(io::Error::other("stopped")) } else { stages.show(step) };
        let exported = target.write(&source, replace, &watch);
        drop(stages);
        if exported.is_err() && is_stopped.load(Relaxed) {
            tracing::info!("Stopped, and {target} is left as it was.");
            return Ok(Outcome::Interrupted.exit_status());
        }
        let exported = exported?;

        tracing::info!("Exported {}.", exported.describe(&target));
        if source.is_incomplete() {
            let crawl = crawl.display();
            tracing::warn!("the crawl is incomplete, and so the export is too: `crawl status {crawl}` says why");
            return Ok(status(exported.tally.lost).max(Outcome::Incomplete.exit_status()));
        }
        Ok(status(exported.tally.lost))
    }
}

/// The mapping of a crawl's keyed records as their spider now has it, unless the spider has gone.
pub(super) fn mapping_now(crawl: &Path, app: &App) -> anyhow::Result<Option<Keyed>> {
    let header = Journal::open(crawl).and_then(|journal| journal.header());
    let Some(header) = header.ok().filter(|header| header.kind.keyed().is_some()) else { return Ok(None) };
    let registry = app.registry()?;
    if registry.names().all(|name| name != header.spider) {
        tracing::info!("there is no spider {} here, so the mapping is the one that the crawl had", header.spider);
        return Ok(None);
    }
    Ok(registry.get(&header.spider).map_err(Usage)?.describe().format.kind.keyed().cloned())
}

/// Gives a flag that Ctrl-C sets. A second Ctrl-C ends the process.
fn catch_interrupt() -> io::Result<Arc<AtomicBool>> {
    let is_stopped = Arc::<AtomicBool>::default();
    let flag = is_stopped.clone();
    on_each_signal(move || {
        if flag.swap(true, Relaxed) {
            std::process::exit(Outcome::Interrupted.exit_status().into());
        }
    })?;
    Ok(is_stopped)
}

/// The progress of whichever stage an export is at.
#[derive(Default)]
pub(super) struct Stages(RefCell<Option<(&'static str, Progress)>>);

impl Stages {
    pub(super) fn show(&self, step: Step) -> io::Result<()> {
        let (verb, unit, more, total) = match step {
            Step::Read(entries) => ("Reading", "entries", entries, None),
            Step::Compiled => ("Compiling", "processes", 1, None),
            Step::Checked => ("Checking", "entries", 1, None),
            Step::Wrote { rows, total } => ("Writing", "rows", rows, Some(total)),
            Step::Waiting => return Ok(()),
        };
        let mut stage = self.0.borrow_mut();
        stage.take_if(|(current, _)| *current != verb);
        stage.get_or_insert_with(|| (verb, Progress::new(verb, total).counting(unit))).1.advance(more);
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
    let is_forced = options.hand_off.get(hand_off::FORCE).is_some_and(|force| force == "true");
    let is_shared = |target: Target| match target {
        Target::Database(database) => is_forced && database.table().is_some(),
        Target::File(..) | Target::Stdout => true,
    };
    if spiders > 1 && target.is_some_and(|target| target.parse().is_ok_and(is_shared)) {
        return Err(Usage("Each spider needs a target of its own: write one such as --export '{spider}.xlsx'.".into()));
    }
    Ok(())
}
