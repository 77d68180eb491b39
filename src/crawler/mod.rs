//! The wiring: it joins a spider, the middlewares, the pipeline and the engine into a crawl.
//!
//! A [`Crawler`] checks the [`Options`], and gives a crawl that is [`Prepared`]. With its directory that is [`Opened`],
//! and once it has run, [`Finished`].

mod config;
mod database;
mod driver;
pub mod export;
mod fetch;
mod from_files;
mod history;
mod opening;
mod options;
mod order;
mod planned;
mod recent;
mod recorded;
mod running;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use config::Config;
pub use driver::Portion;
pub use fetch::Session;
pub use options::Options;
pub use recorded::Asked;
pub use running::{Finished, Opened};

use crate::engine::{Error, Order, Summary};
use crate::export::HandOffs;
use crate::middlewares::{self, Network, OMITTED, Route, Vault};
use crate::model::settings::{CacheMode, Robots};
use crate::model::{AnySpider, Description, Fetcher, Pipeline, Plan, Request, Settings};
use crate::pipelines::Stages;
use from_files::FromFiles;
use order::order;

/// Runs crawls. Its clones share connections and each host's pace, so crawls at once never hit a host harder than one.
#[derive(Clone, Default)]
pub struct Crawler {
    /// The settings.
    pub config: Config,
    /// Where requests go.
    pub network: Network,
}

/// A crawl whose options have been checked. Nothing has been written or asked for yet.
pub struct Prepared {
    /// The settings, as they stand for this spider.
    pub settings: Settings,
    /// The stack that its requests go through. A program can put its own tower layers around it.
    pub fetcher: Fetcher,
    /// What turns its payloads into files.
    pub pipeline: Arc<dyn Pipeline>,
    spider: Arc<dyn AnySpider>,
    options: Options,
    order: Order,
    hand_offs: HandOffs,
    vault: Arc<Vault>,
    recorder: Option<Arc<middlewares::Recorder>>,
    crawls: PathBuf,
    /// The first request of a spider that may make only [relayed](crate::model::Handling::relayed) ones this time.
    home: Option<Request>,
}

impl Crawler {
    /// A crawler with these settings, whose requests go by `route`.
    pub fn new(config: Config, route: Route) -> Self {
        Self { config, network: Network { route, ..Network::default() } }
    }

    /// Runs one crawl to its end.
    pub async fn run(&self, spider: Arc<dyn AnySpider>, options: &Options) -> Result<Summary, Error> {
        Ok(self.prepare(spider, options)?.open().await?.run(Arc::default()).await?.summary)
    }

    /// Checks the options against the spider. Every error is an [`Error::Usage`].
    pub fn prepare(&self, mut spider: Arc<dyn AnySpider>, options: &Options) -> Result<Prepared, Error> {
        if !options.from_files.is_empty() {
            spider = Arc::new(FromFiles::new(spider.describe(), options.from_files.clone()));
        }
        let description = spider.describe();
        let mut settings = self.settings_for(description).map_err(Error::Usage)?;
        options.revalidate(&mut settings.cache);
        let plan = Plan::new(description, (options.from, options.until), &options.arguments, Timestamp::now());
        let plan = match options.recent {
            Some(days) => plan.and_then(|plan| recent::window(description, days, plan)),
            None => plan,
        };
        let sample = options.sample.or(options.dry_run.then_some(1));
        let mut plan = Plan { sample, ..plan.map_err(|error| Error::Usage(error.0))? };
        let lanes = options.portion.plan(description, &mut plan).map_err(Error::Usage)?;
        let vault = Arc::new(Vault::new(&settings.secrets.parameters));
        let fetcher = middlewares::fetcher(
            &self.network,
            description,
            &settings,
            &vault,
            self.credentials(description, &settings)?,
        );
        let pipeline = Stages::new(&description.format, settings.limits, sample).map_err(Error::Usage)?;
        let suffix = if self.is_replaying() { "_replay" } else { sample.map_or("", |_| "_sample") };
        let crawls = settings.paths.output.join(format!("{}{suffix}", description.name));
        let prepared = Prepared {
            order: Order { mode: database::mode(&settings, options), ..order(description, options, plan, &vault) },
            hand_offs: planned::hand_offs(description, &settings, options, &crawls)?,
            crawls,
            fetcher: self.with_whole_answers(fetcher.map_err(Error::Usage)?, sample),
            recorder: self.network.recorder.clone(),
            pipeline: Arc::new(pipeline),
            options: options.clone(),
            home: None,
            spider,
            settings,
            vault,
        };
        prepared.driven(lanes).map_err(|error| Error::Usage(error.0))
    }

    /// Without a network, there is nobody to wait for or to obey.
    fn settings_for(&self, spider: &Description) -> Result<Settings, String> {
        let mut settings = self.config.for_spider(spider)?;
        if self.network.recorder.is_some() {
            // An answer from the cache would be missing from the recording.
            settings.cache.mode = CacheMode::Off;
        }
        if self.is_without_network(&settings) {
            (settings.retry.backoff, settings.politeness.robots) = (Duration::ZERO, Robots::Off);
        } else if spider.needs_contact
            && matches!(self.network.route, Route::Direct)
            && settings.http.contact.trim().is_empty()
        {
            let publisher = &spider.publisher;
            return Err(format!("{publisher} asks for a way to reach you: add --set http.contact=YOUR_EMAIL_OR_URL"));
        }
        Ok(settings)
    }

    fn is_without_network(&self, settings: &Settings) -> bool {
        self.is_replaying() || settings.cache.mode == CacheMode::Offline
    }

    fn is_replaying(&self) -> bool {
        matches!(self.network.route, Route::Replay(_))
    }

    fn credentials(&self, spider: &Description, settings: &Settings) -> Result<BTreeMap<String, String>, Error> {
        // A recording or a cache has its secrets masked.
        let value = |name: &str| {
            self.config.credential(name).or_else(|| self.is_without_network(settings).then(|| OMITTED.to_owned()))
        };
        let missing: Vec<_> = spider.credentials.iter().filter(|(name, _)| value(name).is_none()).collect();
        let Some((_, credential)) = missing.first() else {
            return Ok(spider.credentials.keys().filter_map(|name| Some((name.clone(), value(name)?))).collect());
        };
        let names = missing.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" and ");
        let (plural, them) = if missing.len() > 1 { ("s", "them") } else { ("", "one") };
        let needs = format!("{} needs the environment variable{plural} {names}", spider.name);
        Err(Error::Usage(format!("{needs}. Get {them} at {}", credential.from)))
    }
}

impl Prepared {
    /// The spider's description.
    pub fn description(&self) -> &Description {
        self.spider.describe()
    }

    /// The host of its first request, by which a publisher is known whatever the spider.
    pub fn first_host(&self) -> Option<String> {
        Some(self.spider.first_tasks(&self.order.plan, 0).ok()?.next()?.request.host().to_owned())
    }

    /// The folder that holds this spider's crawl directories.
    pub fn crawls(&self) -> &Path {
        &self.crawls
    }
}

/// Marks every log line of a crawl with its spider, at any level.
fn span(spider: &Description) -> tracing::Span {
    tracing::error_span!("crawl", spider = spider.name)
}
