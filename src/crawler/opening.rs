//! Gives a prepared crawl its directory: a new one, or the one that it resumes or updates.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;
use tracing::Instrument;

use super::{Opened, Prepared, planned, recent, span};
use crate::engine::journal::Journal;
use crate::engine::{Control, Crawl, Error, Mode, Parts, Summary, directory};
use crate::middlewares;
use crate::model::{Period, Plan};

impl Prepared {
    /// Finds or makes the crawl directory, and locks it.
    pub async fn open(self) -> Result<Opened, Error> {
        self.try_destinations().await?;
        self.open_directory().await
    }

    /// The same, unless `control` says stop while a hand-off's destination has yet to answer.
    pub async fn open_unless_stopped(self, control: &Control) -> Option<Result<Opened, Error>> {
        let tried = tokio::select! {
            biased;
            tried = self.try_destinations() => tried,
            _ = control.cancelled() => return None,
        };
        Some(async { tried.map(|()| self)?.open_directory().await }.await)
    }

    async fn try_destinations(&self) -> Result<(), Error> {
        self.hand_offs.check().instrument(span(self.description())).await
    }

    async fn open_directory(self) -> Result<Opened, Error> {
        let span = span(self.description());
        tokio::task::spawn_blocking(move || span.in_scope(|| self.open_now())).await.map_err(std::io::Error::other)?
    }

    fn open_now(mut self) -> Result<Opened, Error> {
        self.recall()?;
        let temporary = self.options.dry_run.then(tempfile::tempdir).transpose()?;
        let directory = match &temporary {
            Some(folder) => folder.path().to_owned(),
            None => self.choose_directory()?,
        };
        let description = self.spider.describe();
        let crawl = Crawl::open(&directory, description, &self.order)?;
        self.begin_recording(&crawl)?;
        if crawl.is_resumed() {
            tracing::info!("resuming {}", directory.display());
        } else {
            self.say_dates(crawl.plan());
        }
        if let Some(hand_offs) = planned::remember(&crawl, description, &self.settings, &self.options, &self.crawls)? {
            self.hand_offs = hand_offs;
        }
        if self.settings.cache.may_be_stale() {
            crate::state::note_cached(crawl.journal())?;
        }
        let intake = middlewares::intake(description, crawl.plan(), &self.vault);
        if let Some(mut home) = self.home.take() {
            // So its host gets the credentials, as in any other crawl.
            home.handling.first = true;
            intake.admit(home);
        }
        let Self { spider, fetcher, pipeline, settings, options, hand_offs, .. } = self;
        let spider = if crawl.plan().parts.len() > 1 { Arc::new(recent::InParts(spider)) } else { spider };
        let parts = Parts { spider, intake, fetcher, pipeline, settings, shuffle: options.shuffle };
        Ok(Opened { crawl, parts, hand_offs, directory, temporary })
    }

    fn choose_directory(&self) -> Result<PathBuf, Error> {
        if let Some(time) = self.options.crawl_time {
            return Ok(directory::at(&self.crawls, time));
        }
        let wanted = |directory: &Path| match self.order.mode {
            Mode::Start => Ok(false),
            Mode::Resume => Summary::read(directory).map(|summary| !summary.is_finished()),
            Mode::Update => Ok(self.order.asks_as(&Journal::open(directory)?.header()?)),
        };
        for directory in directory::journalled(&self.crawls).filter(|_| self.order.mode != Mode::Start) {
            match wanted(&directory) {
                Ok(true) => return Ok(directory),
                // It was killed before it had a plan.
                Ok(false) | Err(Error::Usage(_)) => {}
                Err(error) => return Err(error),
            }
        }
        directory::create(&self.crawls, TimeZone::UTC.to_datetime(self.order.plan.now)).map_err(|error| {
            std::io::Error::new(error.kind(), format!("can't write in {}: {error}", self.crawls.display())).into()
        })
    }

    fn say_dates(&self, plan: &Plan) {
        let (Some(range), Some(dates), (from, until)) = (plan.range, &self.description().dates, self.order.dates)
        else {
            return;
        };
        let differs = |given: Option<Period>, end: fn(Period) -> _, used| given.is_some_and(|given| end(given) != used);
        if !plan.parts.is_empty() {
            tracing::info!("asking for {}", plan.describe_dates(dates.by).unwrap_or_default());
        } else if self.order.mode == Mode::Update {
            tracing::info!("asking for {}", range.describe(dates.by));
        } else if differs(from, Period::start, range.from) || differs(until, Period::end, range.until) {
            let (unit, range) = (dates.by.unit(), range.describe(dates.by));
            tracing::info!(
                "this source goes by {unit}, so the range is widened to {range}; `crawl export` can trim it"
            );
        }
    }
}
