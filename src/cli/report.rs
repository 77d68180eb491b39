//! `crawl report`

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::Args;

use super::convert::OutputArgs;
use super::export::Stages;
use super::global::App;
use super::{Exit, Usage};
use crate::engine::{Outcome, directory};
use crate::export::Report;

const DEFAULT_FILE: &str = "report.html";
const EXAMPLES: &str = "\
Examples:
  crawl report mexico_cdmx
  crawl report mexico_cdmx mexico_inai --to mexico.html

Exit status: 0 done, 3 done but a crawl is incomplete or damaged, 1 failed, 2 usage.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct WriteReport {
    /// Crawl directories, or spiders' names for their latest crawls [default: each spider's latest]
    #[arg(value_name = "CRAWL")]
    crawls: Vec<PathBuf>,
    /// The page to write [default: standard output, or report.html if that is a terminal]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// Replace the file even if it isn't an earlier report
    #[arg(long)]
    force: bool,
    /// The folder that holds the crawls [default: data]. A name that ends in .html is taken as --to
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl WriteReport {
    pub(super) fn run(mut self, app: &App) -> Exit {
        let is_page = |path: &mut PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("html"));
        let file = self.to.take().or_else(|| self.output.take_if(is_page));
        let file = file.or_else(|| io::stdout().is_terminal().then(|| DEFAULT_FILE.into()));
        let file = file.filter(|file| file != Path::new("-"));
        if let Some(file) = file.as_deref().filter(|file| !self.force && file.is_file()) {
            let mut head = Vec::new();
            File::open(file)?.take(1 << 10).read_to_end(&mut head)?;
            let is_ours = head.is_empty() || Report::is_start_of_one(&head);
            ensure!(is_ours, "{} exists, and isn't an earlier report. To replace it, add --force", file.display());
        }
        let directories = self.directories(self.output.as_ref().unwrap_or(&app.settings.paths.output))?;
        let mut output = OutputArgs::from(file.clone()).open()?;

        let stages = Stages::default();
        let report = Report::of(&directories, app.settings.limits, &|step| stages.show(step))?;
        drop(stages);
        output.write_all(report.html.as_bytes())?;
        output.finish()?;

        if let Some(file) = file {
            tracing::info!("Wrote {}.", file.display());
        }
        if report.complete {
            return Ok(0);
        }
        tracing::warn!("a crawl is incomplete, and the report says why");
        Ok(Outcome::Incomplete.exit_status())
    }

    fn directories(&self, output: &Path) -> anyhow::Result<Vec<PathBuf>> {
        if !self.crawls.is_empty() {
            return self.crawls.iter().map(|crawl| Ok(directory::find(crawl, output)?)).collect();
        }
        let mut latest: Vec<_> = directory::children(output).filter_map(|crawls| directory::latest(&crawls)).collect();
        latest.sort();
        ensure!(
            !latest.is_empty(),
            Usage(format!("There are no crawls in {}. `crawl run SPIDER` makes one.", output.display()))
        );
        Ok(latest)
    }
}
