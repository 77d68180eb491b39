//! `crawl status`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::HumanCount;
use serde_json::Value;

use super::global::App;
use super::{Exit, Usage, logging, summary, table};
use crate::engine::journal::Journal;
use crate::engine::{self, Outcome, Summary, directory};

const WARNINGS_SHOWN: usize = 5;
const EXAMPLES: &str = "\
Examples:
  crawl status
  crawl status mexico_cdmx --verify

Exit status: 0 complete, 3 incomplete or damaged.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Status {
    /// A crawl directory, or a spider's name for its latest crawl [default: a table of each spider's latest]
    crawl: Option<PathBuf>,
    /// Reread the files, and mark those that are missing or damaged, so that --resume fetches them again
    #[arg(long)]
    verify: bool,
    /// Print JSON, with every failure
    #[arg(long)]
    json: bool,
    /// The folder that holds the crawls [default: data]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Status {
    pub(super) fn run(self, app: &App) -> Exit {
        let output = self.output.as_ref().unwrap_or(&app.settings.paths.output);
        let summaries = match &self.crawl {
            Some(crawl) => vec![self.summary(&directory::find(crawl, output)?)?],
            None => self.latest_of_each(output)?,
        };
        let mut out = io::BufWriter::new(io::stdout().lock());
        let printed = match (&summaries[..], self.crawl.is_some(), self.json) {
            ([one], true, true) => write_json(one, &mut out),
            ([one], true, false) => write_text(one, &mut out),
            (all, _, true) => Ok(writeln!(out, "{:#}", all.iter().map(json).collect::<Value>())?),
            (all, _, false) => Ok(print_table(all)?),
        };
        match printed.and_then(|()| Ok(out.flush()?)) {
            // A reader that has gone mustn't hide the exit status.
            Err(engine::Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
            other => other?,
        }
        Ok(if summaries.iter().all(Summary::is_finished) { Outcome::Complete } else { Outcome::Incomplete }
            .exit_status())
    }

    fn summary(&self, directory: &Path) -> Result<Summary, engine::Error> {
        if self.verify && directory::is_locked(directory) {
            tracing::warn!("{} is running, so its files aren't verified: try again when it ends", directory.display());
        } else if self.verify {
            let marked = engine::verify(directory)?;
            tracing::info!(
                "verified {}: {} newly missing or damaged",
                directory.display(),
                summary::count(marked, "files")
            );
        }
        Summary::read(directory)
    }

    fn latest_of_each(&self, output: &Path) -> anyhow::Result<Vec<Summary>> {
        let mut folders: Vec<_> =
            std::fs::read_dir(output).into_iter().flatten().flatten().map(|one| one.path()).collect();
        folders.sort();
        let mut summaries = Vec::new();
        for latest in folders.iter().filter_map(|folder| directory::journalled(folder).next()) {
            match self.summary(&latest) {
                Err(engine::Error::Usage(never_began)) => tracing::warn!("{never_began}"),
                summary => summaries.push(summary?),
            }
        }
        if summaries.is_empty() {
            return Err(
                Usage(format!("There are no crawls in {}. `crawl run SPIDER` makes one.", output.display())).into()
            );
        }
        Ok(summaries)
    }
}

fn json(summary: &Summary) -> Value {
    let mut object = serde_json::json!(summary);
    object["resume_command"] = summary::resume_command(summary).into();
    object
}

/// There may be millions of failures, so they are streamed.
fn write_json(summary: &Summary, out: &mut impl Write) -> Result<(), engine::Error> {
    let head = format!("{:#}", json(summary));
    write!(out, "{},\n  \"errors\": [", head.trim_end_matches('}').trim_end())?;
    let mut separator = "";
    Journal::open(&summary.directory)?.each_failure(|failure| {
        write!(out, "{}\n    {}", std::mem::replace(&mut separator, ","), serde_json::json!(failure))
    })?;
    Ok(writeln!(out, "\n  ]\n}}")?)
}

fn write_text(found: &Summary, out: &mut impl Write) -> Result<(), engine::Error> {
    let mut lines = vec![format!("{}: {}", found.spider, summary::verdict(found))];
    lines.extend(summary::holdings(found));
    lines.push(summary::field("Last run", &last_run(found)));
    lines.extend(summary::troubles(found, usize::MAX, true));
    let warnings = Journal::open(&found.directory)?.warnings(WARNINGS_SHOWN)?;
    lines.extend(warnings.iter().map(|warning| summary::field("Warning", warning)));
    if warnings.len() == WARNINGS_SHOWN && found.warnings > WARNINGS_SHOWN as u64 {
        lines.push(summary::field("", &format!("{} in all", summary::count(found.warnings, "warnings"))));
    }
    lines.extend(summary::whereabouts(found));
    Ok(writeln!(out, "{}", logging::printable(&lines.join("\n")))?)
}

fn last_run(found: &Summary) -> String {
    found.ended.or(found.started).map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string()).unwrap_or_default()
}

fn print_table(summaries: &[Summary]) -> io::Result<()> {
    let row = |found: &Summary| {
        let name =
            found.directory.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
        let [files, entries, failures] =
            [found.files, found.entries, found.failures].map(|n| HumanCount(n).to_string());
        let note = summary::main_trouble(found).unwrap_or_default();
        [name, summary::verdict(found).into(), last_run(found), files, entries, failures, note]
    };
    table::print(["SPIDER", "STATE", "LAST RUN", ">FILES", ">ENTRIES", ">FAILURES", "NOTE"], summaries.iter().map(row))
}
