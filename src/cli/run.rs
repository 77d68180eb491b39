//! `crawl run`

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;

use super::crawling::{self, Crawling, Ran};
use super::fetching::{Fetching, option_words};
use super::get::local_urls;
use super::global::App;
use super::{Exit, Usage, logging, summary, table};
use crate::crawler::Options;
use crate::engine::Outcome;

const EXAMPLES: &str = "\
Examples:
  crawl run mexico_cdmx --from-date 2020-01 --until-date 2021-06
  crawl run germany --resume
  crawl run --all --dry-run

Exit status: 0 complete, 3 something due is missing, 1 failed, 2 usage, 130 interrupted.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Run {
    /// The spiders, which run interleaved; `crawl list` names them
    #[arg(value_name = "SPIDER", required_unless_present = "all")]
    spiders: Vec<String>,
    /// Run every spider that can run with these options
    #[arg(long, conflicts_with = "spiders")]
    all: bool,
    /// Put a file that you downloaded through the spider's pipeline, in place of crawling
    #[arg(long, value_name = "PATH", conflicts_with_all = ["all", "from_date", "until_date"])]
    from_file: Vec<PathBuf>,
    #[command(flatten)]
    crawling: Crawling,
    #[command(flatten)]
    fetching: Fetching,
}

impl Run {
    pub(super) fn run(self, app: App) -> Exit {
        let (registry, crawler) = (app.registry()?, self.fetching.crawler(&app)?);
        let mut options = self.crawling.options()?;
        for path in &self.from_file {
            options.from_files.extend(local_urls(path)?);
            options.command.extend(option_words([("--from-file", Some(path.display().to_string()))]));
        }
        let mut names: Vec<_> = if self.all { registry.names().collect() } else { Vec::new() };
        for name in &self.spiders {
            names.extend(Some(name.as_str()).filter(|name| !names.contains(name)));
        }
        if let Some(seed) = options.shuffle {
            fastrand::Rng::with_seed(seed).shuffle(&mut names);
        }
        let (mut crawls, mut skipped) = (Vec::new(), Vec::new());
        for name in names {
            let head = ["crawl", "run", name].map(str::to_owned);
            let command = [&head[..], &options.command, &self.fetching.words(), &app.words].concat();
            let prepare =
                |spider| crawler.prepare(spider, &Options { command, ..options.clone() }).map_err(|e| e.to_string());
            match registry.get(name).and_then(prepare) {
                Ok(crawl) => crawls.push(crawl),
                Err(reason) if self.all => skipped.push((name, reason)),
                Err(reason) => return Err(Usage(reason).into()),
            }
        }
        if let (true, Some((_, reason))) = (crawls.is_empty(), skipped.first()) {
            return Err(Usage(format!("No spider can run with these options. For one: {reason}")).into());
        }
        if !self.all && crawls.len() == 1 {
            return crawling::run_one(crawls.remove(0), self.crawling.max_time);
        }
        let (mut ran, interrupted) = crawling::run_all(crawls, self.crawling.max_time)?;
        ran.sort_by(|a, b| a.spider.cmp(&b.spider));
        // A reader that has gone mustn't hide the crawls' exit status.
        print_table(&ran, &skipped).ok();
        Ok(if interrupted { Outcome::Interrupted } else { overall(&ran) }.exit_status())
    }
}

/// Complete only if all are, and failed only if all are.
pub(super) fn overall(ran: &[Ran]) -> Outcome {
    let all = |outcome| ran.iter().all(|one| one.outcome() == outcome);
    [Outcome::Complete, Outcome::Failed].into_iter().find(|outcome| all(*outcome)).unwrap_or(Outcome::Incomplete)
}

fn print_table(ran: &[Ran], skipped: &[(&str, String)]) -> std::io::Result<()> {
    let without_counts = |name: &str, state: &str, note: String| {
        [name.into(), state.into(), String::new(), String::new(), String::new(), String::new(), note]
    };
    let row = |one: &Ran| match &one.result {
        None => without_counts(&one.spider, "not started", String::new()),
        Some(Err(error)) => without_counts(&one.spider, "failed", error.to_string()),
        Some(Ok(finished)) => {
            let found = &finished.summary;
            let [files, entries, failures] =
                [found.files, found.entries, found.failures].map(|n| HumanCount(n).to_string());
            let (state, note) = (summary::verdict(found).into(), summary::main_trouble(found).unwrap_or_default());
            [one.spider.clone(), state, files, entries, failures, summary::seconds(one.time), note]
        }
    };
    let rows =
        ran.iter().map(row).chain(skipped.iter().map(|(name, why)| without_counts(name, "skipped", why.clone())));
    table::print(["SPIDER", "RESULT", ">FILES", ">ENTRIES", ">FAILURES", ">TIME", "NOTE"], rows)?;
    let complete = ran.iter().filter(|one| one.outcome() == Outcome::Complete).count();
    if logging::is_chatty() {
        let advice =
            if complete < ran.len() { " `crawl status SPIDER` says more about a crawl that was kept." } else { "" };
        logging::say(&format!("{complete} of {} complete, {} skipped.{advice}", ran.len(), skipped.len()));
    }
    Ok(())
}
