//! `crawl run`

use std::path::PathBuf;

use clap::Args;

use super::crawling::{self, Crawling};
use super::fetching::{Fetching, option_words};
use super::get::local_urls;
use super::global::App;
use super::portion::PortionArgs;
use super::test::{Accept, recording_of, test};
use super::{Exit, Usage, logging, several};
use crate::crawler::{Options, Prepared};
use crate::engine::Outcome;

const EXAMPLES: &str = "\
Examples:
  crawl run mexico_cdmx --from-date 2020-01 --until-date 2021-06
  crawl run germany --resume
  crawl run my_register --max-iterations 500
  crawl run --all --dry-run
  crawl run --all --due --update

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
    /// Run only those whose frequency has passed since their last complete crawl
    #[arg(long)]
    due: bool,
    /// Put a file that you downloaded through the spider's pipeline, in place of crawling
    #[arg(long, value_name = "PATH", conflicts_with_all = ["all", "from_date", "until_date"])]
    from_file: Vec<PathBuf>,
    #[command(flatten)]
    crawling: Crawling,
    #[command(flatten)]
    portion: PortionArgs,
    #[command(flatten)]
    fetching: Fetching,
}

impl Run {
    pub(super) fn run(self, app: App) -> Exit {
        let (registry, crawler) = (app.registry()?, self.fetching.crawler(&app)?);
        let mut options = self.crawling.options()?;
        self.portion.add_to(&mut options).map_err(Usage)?;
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
        super::export::check_for_spiders(&options, names.len())?;
        let (mut crawls, mut skipped) = (Vec::new(), Vec::new());
        for name in names {
            let head = ["crawl", "run", name].map(str::to_owned);
            let command = [&head[..], &options.command, &self.fetching.words(), &app.words].concat();
            let prepare =
                |spider| crawler.prepare(spider, &Options { command, ..options.clone() }).map_err(|e| e.to_string());
            match registry.get(name).and_then(prepare) {
                Ok(crawl)
                    if self.all && crawl.description().is_bulk && options.sample.is_none() && !options.dry_run =>
                {
                    skipped.push((name, "It is very large, so it runs only when it is named.".to_owned()));
                }
                Ok(crawl) => crawls.push(crawl),
                Err(reason) if self.all => skipped.push((name, reason)),
                Err(reason) => return Err(Usage(reason).into()),
            }
        }
        if let (true, Some((_, reason))) = (crawls.is_empty(), skipped.first()) {
            return Err(Usage(format!("No spider can run with these options. For one: {reason}")).into());
        }
        let runnable = crawls.len();
        crawls.retain(|crawl| !self.due || is_due(crawl));
        if crawls.is_empty() {
            tracing::info!("Nothing is due. With -v, each spider says when it will be.");
            return Ok(0);
        }
        if crawls.len() < runnable {
            tracing::info!("Due: {} of {runnable}. With -v, the others say when they will be.", crawls.len());
        }
        if !self.all && self.spiders.len() == 1 {
            let status = crawling::run_one(crawls.remove(0), self.crawling.max_time)?;
            let (name, own) = (&self.spiders[0], recording_of(&self.spiders[0], &registry, &app));
            let is_own = |path: &PathBuf| path.canonicalize().is_ok_and(|path| own.canonicalize().ok() == Some(path));
            // A new recording for the spider's test expects what the spider now makes of it.
            if status == 0 && self.fetching.record.as_ref().is_some_and(is_own) {
                logging::say(&test(&app, &registry, name, &own, Accept::IfNothingFails)?.1);
            }
            return Ok(status);
        }
        let (mut ran, interrupted) = crawling::run_all(crawls, self.crawling.max_time)?;
        ran.sort_by(|a, b| a.spider.cmp(&b.spider));
        let expected = &app.settings.quality.expected_to_fail;
        // A reader that has gone mustn't hide the crawls' exit status.
        several::print_table(&ran, &skipped, expected).ok();
        Ok(if interrupted { Outcome::Interrupted } else { several::overall(&ran, expected) }.exit_status())
    }
}

fn is_due(crawl: &Prepared) -> bool {
    let next = crawl.next_due();
    if let Some(time) = next {
        tracing::debug!("{} isn't due until {}", crawl.description().name, time.strftime("%Y-%m-%d %H:%M UTC"));
    }
    next.is_none()
}
