//! `crawl test`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::global::App;
use super::summary::count;
use super::{Exit, Usage, logging};
use crate::authoring::scaffold::TRANSCRIPTS;
use crate::authoring::trial::{Replayed, Trial};
use crate::middlewares::Route;
use crate::spiders::Registry;

const DIFFERENCES_SHOWN: usize = 20;
const EXAMPLES: &str = "\
A spider's recording is NAME.har, beside its file or in ./spiders. Nothing is asked of the network, or kept.

Examples:
  crawl run freedonia --sample 3 --record spiders/freedonia.har
  crawl test freedonia
  crawl test freedonia --accept

Exit status: 0 as expected, 1 not, 2 usage.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Test {
    /// The spiders [default: all that have a recording]
    #[arg(value_name = "SPIDER")]
    spiders: Vec<String>,
    /// Replay this recording, in place of the spider's own
    #[arg(long, value_name = "FILE.har", requires = "spiders")]
    replay: Option<PathBuf>,
    /// Save what is stored, and how many failures there are, as what is expected
    #[arg(long, requires = "spiders")]
    accept: bool,
}

/// When what a replay stores becomes what is expected.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Accept {
    Never,
    IfNothingFails,
    Always,
}

impl Test {
    pub(super) fn run(self, app: &App) -> Exit {
        let registry = app.registry()?;
        let recording = |name: &str| self.replay.clone().unwrap_or_else(|| recording_of(name, &registry, app));
        let mut names: Vec<_> = self.spiders.iter().map(String::as_str).collect();
        if names.is_empty() {
            names.extend(registry.names().filter(|name| recording(name).exists()));
        }
        if names.is_empty() {
            return Err(Usage("No spider here has a recording. `crawl new NAME` starts one that has.".into()).into());
        }
        let (accept, mut passed) = (if self.accept { Accept::Always } else { Accept::Never }, true);
        for name in names {
            let (is_right, text) = test(app, &registry, name, &recording(name), accept)?;
            // A reader that has gone mustn't hide the exit status.
            writeln!(io::stdout(), "{text}").ok();
            passed &= is_right;
        }
        Ok(u8::from(!passed))
    }
}

/// Where a spider's recording is, or else is to go.
pub(super) fn recording_of(name: &str, registry: &Registry, app: &App) -> PathBuf {
    let file = format!("{name}.har");
    let own = registry.path(name).map_or_else(|| app.settings.paths.spiders.join(&file), |at| at.with_extension("har"));
    Some(Path::new(TRANSCRIPTS).join(file)).filter(|built_in| built_in.exists() && !own.exists()).unwrap_or(own)
}

/// Replays a recording, and says whether it passed, and how.
pub(super) fn test(
    app: &App,
    registry: &Registry,
    name: &str,
    path: &Path,
    accept: Accept,
) -> anyhow::Result<(bool, String)> {
    let spider = registry.get(name).map_err(Usage)?;
    if !path.exists() {
        let advice = format!("`crawl run {name} --sample 3 --record {}` makes one", path.display());
        return Err(Usage(format!("{name} has no recording: {advice}.")).into());
    }
    let mut trial = Trial::open(path)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let replayed = runtime.block_on(trial.replay(app.crawler(app.config.clone(), Route::Direct), spider))?;
    let Replayed { amount, failures, unanswered, .. } = &replayed;
    let is_taken = accept == Accept::Always || (accept == Accept::IfNothingFails && failures.is_empty());
    let (passed, mut text) = if is_taken && !replayed.is_empty() {
        trial.accept(name, &replayed)?;
        let failed = format!(" and {}", count(failures.len() as u64, "failures"));
        let failed = if failures.is_empty() { "" } else { &failed };
        (true, format!("{name}: {} now expects {amount}{failed}", path.display()))
    } else {
        judge(name, &trial, &replayed)
    };
    if passed && *unanswered > 0 {
        text += &format!("; its recording is a sample, which leaves out {}", count(*unanswered, "requests"));
    }
    Ok((passed, logging::printable(&text)))
}

fn judge(name: &str, trial: &Trial, replayed: &Replayed) -> (bool, String) {
    let (amount, mut lines) = (&replayed.amount, trial.differences(replayed));
    if lines.is_empty() && trial.is_accepted() {
        return (true, format!("{name}: passed, with {amount}"));
    }
    if lines.len() > DIFFERENCES_SHOWN {
        let more = lines.drain(DIFFERENCES_SHOWN..).count();
        lines.push(format!("and {more} more"));
    }
    let why = if trial.is_accepted() { "" } else { ", and its recording expects nothing yet" };
    lines.insert(0, format!("{name}: failed, with {amount}{why}"));
    lines.push(if replayed.is_empty() {
        "If the spider now makes other requests, record it again.".to_owned()
    } else {
        format!("If that is right, `crawl test {name} --accept` makes it what is expected.")
    });
    (false, lines.join("\n  "))
}
