//! The options of every command that fetches.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use url::Url;

use super::global::App;
use super::{Usage, positive};
use crate::crawler::Crawler;
use crate::middlewares::{Recorder, Recording, Route};
use crate::model::settings::CacheMode;

#[derive(Args)]
#[command(next_help_heading = "Network and place")]
pub(super) struct Fetching {
    /// Put crawl directories in this folder [default: data]
    #[arg(long, short, value_name = "DIR")]
    output: Option<String>,
    /// Send each request to this URL, followed by the publisher's
    #[arg(long, value_name = "URL", value_parser = web_url)]
    mirror: Option<Url>,
    /// Answer from a recording, with no network
    #[arg(long, value_name = "FILE.har", conflicts_with = "mirror")]
    replay: Option<PathBuf>,
    /// Save the exchanges in this file, with secrets masked
    #[arg(long, value_name = "FILE.har", value_parser = har, conflicts_with_all = ["cache", "max_age", "offline"])]
    pub record: Option<PathBuf>,
    /// Keep accepted responses, and answer from them
    #[arg(long, conflicts_with = "replay")]
    cache: bool,
    /// Use the cache, but revalidate what is older than a duration or a date: 12h, 2020-01-31
    #[arg(long, value_name = "AGE", conflicts_with = "replay")]
    max_age: Option<String>,
    /// Answer only from the cache: anything else is a failure
    #[arg(long, conflicts_with = "replay")]
    offline: bool,
    /// Requests in flight for each host [default: the spider's]
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroUsize>)]
    concurrency: Option<NonZeroUsize>,
    /// Drop every delay and load limit: only for servers that you run
    #[arg(long)]
    no_throttle: bool,
}

/// The file is replaced, so a slip mustn't name a spider or some data.
fn har(text: &str) -> Result<PathBuf, &'static str> {
    if text.to_lowercase().ends_with(".har") { Ok(text.into()) } else { Err("its name must end in .har") }
}

pub(super) fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("it must be a URL that starts with http:// or https://")
}

impl Fetching {
    pub(super) fn crawler(&self, app: &App) -> anyhow::Result<Crawler> {
        let mut config = app.config.clone();
        let flags = [
            ("paths.output", self.output.clone()),
            ("politeness.concurrency", self.concurrency.map(|number| number.to_string())),
            ("cache.max_age", self.max_age.clone()),
            ("cache.mode", self.cache_mode(app).map(str::to_owned)),
            ("politeness.throttle", self.no_throttle.then(|| "false".to_owned())),
        ];
        for (key, value) in flags {
            value.map_or(Ok(()), |value| config.set(key, &value)).map_err(Usage)?;
        }
        let route = match (&self.mirror, &self.replay) {
            (Some(url), _) => Route::Mirror(url.clone()),
            (_, Some(path)) => Route::Replay(Arc::new(Recording::open(path).map_err(Usage)?)),
            _ => Route::Direct,
        };
        let mut crawler = app.crawler(config, route);
        crawler.network.recorder = self.record.clone().map(|path| Arc::new(Recorder::new(path)));
        Ok(crawler)
    }

    fn cache_mode(&self, app: &App) -> Option<&'static str> {
        let turned_on = self.cache || (self.max_age.is_some() && app.settings.cache.mode == CacheMode::Off);
        if self.offline { Some("offline") } else { turned_on.then_some("on") }
    }

    /// These options as they would be typed again, less the output folder.
    pub(super) fn words(&self) -> Vec<String> {
        let mut words = option_words([
            ("--mirror", self.mirror.as_ref().map(Url::to_string)),
            ("--replay", self.replay.as_ref().map(|path| path.display().to_string())),
            ("--record", self.record.as_ref().map(|path| path.display().to_string())),
            ("--max-age", self.max_age.clone()),
            ("--concurrency", self.concurrency.map(|number| number.to_string())),
        ]);
        // What an offline crawl lacks, only the network has.
        words.extend((self.cache || self.offline).then(|| "--cache".to_owned()));
        words.extend(self.no_throttle.then(|| "--no-throttle".to_owned()));
        words
    }
}

/// Each option that has a value, and that value.
pub(super) fn option_words(options: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<String> {
    options.into_iter().filter_map(|(option, value)| Some([option.to_owned(), value?])).flatten().collect()
}

/// Adds `--upload` to a crawl's options, and to its command.
pub(super) fn add_upload(options: &mut crate::Options, url: Option<&String>) {
    options.command.extend(option_words([("--upload", url.cloned())]));
    options.hand_off.extend(url.map(|url| (crate::export::upload::ARGUMENT.to_owned(), url.clone())));
}
