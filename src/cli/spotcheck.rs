//! `crawl spotcheck`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::HumanCount;

use super::convert::status;
use super::global::App;
use super::summary::count;
use super::{Exit, logging, table};
use crate::authoring::spotcheck::{Survey, pretty};
use crate::engine::directory;
use crate::engine::journal::{self, Journal};
use crate::model::Kind;

const EXAMPLES: &str = "\
LEAST and GREATEST go by size for numbers, by time for dates, and by length for other text.

Examples:
  crawl spotcheck mexico_cdmx
  crawl spotcheck mexico_cdmx_sample --entries 0";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Spotcheck {
    /// A crawl directory, or a spider's name for its latest crawl
    crawl: PathBuf,
    /// How many entries to print
    #[arg(long, short = 'n', value_name = "N", default_value = "5")]
    entries: usize,
    /// Choose the same entries each time
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
    /// The folder that holds the crawls [default: data]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Spotcheck {
    pub(super) fn run(self, app: &App) -> Exit {
        let output = self.output.as_ref().unwrap_or(&app.settings.paths.output);
        // A spider that is being written may have nothing more yet.
        let trial = |suffix| directory::latest(&output.join(format!("{}{suffix}", self.crawl.display())));
        let crawl = directory::find(&self.crawl, output);
        let crawl = crawl.or_else(|error| ["_sample", "_replay"].into_iter().find_map(trial).ok_or(error))?;
        let kind = kind(&crawl, app)?;
        let survey = Survey::of(&crawl, &kind, app.settings.limits, self.entries, self.seed)?;

        let mut out = io::stdout().lock();
        for entry in &survey.sample {
            writeln!(out, "{}\n", logging::printable(&pretty(entry)))?;
        }
        let rows = survey.fields.iter().map(|(path, field)| {
            // Only all is 100%, and only none is 0%.
            let percent = (field.filled * 100 / survey.entries).max(field.filled.min(1));
            let [least, greatest] = field.ends();
            [path.clone(), HumanCount(field.filled).to_string(), format!("{percent}%"), least, greatest]
        });
        if survey.entries > 0 {
            table::print(["FIELD", ">FILLED", ">SHARE", "LEAST", "GREATEST"], rows)?;
        }
        let cut = if survey.is_cut() { "; only the first fields are listed" } else { "" };
        writeln!(out, "{} in {}{cut}", count(survey.entries, kind.entries()), crawl.display())?;
        Ok(status(survey.lost))
    }
}

/// Keyed records are mapped as their spider now says, if it is still there.
fn kind(crawl: &Path, app: &App) -> anyhow::Result<Kind> {
    if !journal::exists(crawl) {
        return Ok(Kind::default());
    }
    let stored = Journal::open(crawl)?.header()?.kind;
    Ok(super::export::mapping_now(crawl, app)?.map_or(stored, Kind::Keyed))
}
