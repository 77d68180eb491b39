//! The life of one collection, across any number of runs.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::api::{Api, NewCollection};
use super::broker::{Broker, Publisher};
use super::{Terms, outbox};
use crate::engine::journal::Readiness;
use crate::engine::{Ending, Summary, directory};
use crate::export::{HandOff, Site};
use crate::model::{OcdsVersion, Settings};

/// The hand-off's name, and its document's.
const NAME: &str = "process";
/// The least wait between two looks at the journal, or two attempts at the broker.
const PAUSE: Duration = Duration::from_millis(500);
/// A look at a large journal takes a while, and the next waits this many times as long.
const IDLE_RATIO: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Delivery {
    api: Api,
    broker: Broker,
    terms: Terms,
    patience: Duration,
    /// The collection's id, once this run has made or found it.
    id: OnceLock<u64>,
}

/// What the journal remembers, as Process refuses to create a collection twice.
#[derive(Deserialize, Serialize)]
struct Collection {
    address: String,
    id: u64,
    /// The count of files that it was closed with.
    closed_with: Option<u64>,
}

impl HandOff for Delivery {
    fn name(&self) -> &'static str {
        NAME
    }

    fn begin<'a>(&'a self, site: &'a Site) -> BoxFuture<'a, ()> {
        let warn = |error| tracing::warn!("{error:#}. It will be tried again when the crawl ends");
        self.open(site).map(move |opened| opened.map_or_else(warn, drop)).boxed()
    }

    fn accompany<'a>(&'a self, site: &'a Site, mut ended: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        async move {
            let Some(&id) = self.id.get() else { return };
            let (mut publisher, mut backoff) = (None, None);
            loop {
                let started = Instant::now();
                let pause = match self.announce_settled(site, id, &mut publisher).await {
                    Ok(()) => {
                        if backoff.take().is_some() {
                            tracing::info!("RabbitMQ takes announcements again");
                        }
                        started.elapsed() * IDLE_RATIO
                    }
                    Err(error) => {
                        if backoff.is_none() {
                            tracing::warn!("{error:#}. The crawl goes on, and its files will be announced later");
                        }
                        *backoff.insert(backoff.map_or(PAUSE, |last| LONGEST_PAUSE.min(last * 2)))
                    }
                };
                if timeout(pause.clamp(PAUSE, LONGEST_PAUSE), &mut ended).await.is_ok() {
                    break;
                }
            }
            if let Some(publisher) = publisher {
                publisher.close().await;
            }
        }
        .boxed()
    }

    fn finish<'a>(&'a self, site: &'a Site, summary: &'a Summary) -> BoxFuture<'a, anyhow::Result<String>> {
        async move {
            let collection = self.open(site).await?;
            let id = collection.id;
            self.announce_the_rest(site, id).await.with_context(|| format!("collection {id} lacks files"))?;
            let files = site.journal.announced()?;
            let state = self.close(site, collection, summary, files).await?;
            Ok(format!("collection {id} {state}; files announced: {}", HumanCount(files)))
        }
        .boxed()
    }
}

impl Delivery {
    pub fn new(settings: &Settings, terms: Terms) -> Result<Self, String> {
        let (api, broker) = (Api::new(settings)?, Broker::new(settings)?);
        Ok(Self { api, broker, terms, patience: settings.process.patience, id: OnceLock::new() })
    }

    /// The crawl's collection, which is created if this Process has none.
    async fn open(&self, site: &Site) -> anyhow::Result<Collection> {
        let time = directory::time_of(site.directory()).context("the crawl directory isn't named after a time")?;
        let data_version = time.strftime("%Y-%m-%d %H:%M:%S").to_string();
        let known = site.journal.document::<Collection>(NAME)?.filter(|known| known.address == self.api.address());
        let (collection, when) = match known {
            Some(collection) => (collection, " in an earlier run"),
            None => (self.create(site, &data_version).await?, ""),
        };
        if self.id.set(collection.id).is_ok() {
            // The Data Registry finds the id and the version in the log, by this wording.
            tracing::info!("Created collection {} in Kingfisher Process ({data_version}){when}", collection.id);
        }
        Ok(collection)
    }

    async fn create(&self, site: &Site, data_version: &str) -> anyhow::Result<Collection> {
        let (header, address) = (site.journal.header()?, self.api.address());
        let new = NewCollection {
            source_id: &header.spider,
            data_version,
            sample: header.plan.sample.is_some(),
            upgrade: header.ocds_version == OcdsVersion::V1_0,
            compile: self.terms.steps.compile,
            check: self.terms.steps.check,
            note: self.terms.note.as_deref(),
            job: self.terms.job.as_deref(),
        };
        let id = self.api.create(&new).await.with_context(|| format!("can't create a collection at {address}"))?;
        let collection = Collection { address, id, closed_with: None };
        site.journal.empty_outbox()?;
        site.journal.set_document(NAME, &collection)?;
        Ok(collection)
    }

    /// Announces the files that have settled. `kept` holds the connection for the next time, unless it failed.
    async fn announce_settled<'a>(
        &'a self,
        site: &Site,
        id: u64,
        kept: &mut Option<Publisher<'a>>,
    ) -> anyhow::Result<()> {
        let publisher = match kept.take() {
            Some(publisher) => publisher,
            None => self.broker.connect().await?,
        };
        outbox::flush(site, &publisher, id, Readiness::Settled).await?;
        *kept = Some(publisher);
        Ok(())
    }

    async fn announce_the_rest(&self, site: &Site, id: u64) -> anyhow::Result<()> {
        let attempt = || async {
            let publisher = self.broker.connect().await?;
            let flushed = outbox::flush(site, &publisher, id, Readiness::All).await;
            publisher.close().await;
            flushed
        };
        let mut failing_since = None;
        while let Err(error) = attempt().await {
            if failing_since.is_none() && !self.patience.is_zero() {
                tracing::info!("{error:#}. Trying for {}", humantime::format_duration(self.patience));
            }
            if failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
                return Err(error);
            }
            sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Closes the collection if it is to be closed, and says how it stands.
    async fn close(&self, site: &Site, collection: Collection, summary: &Summary, files: u64) -> anyhow::Result<&str> {
        let id = collection.id;
        let state = match collection.closed_with {
            None if self.terms.keep_open => return Ok("is kept open"),
            None => "is closed",
            Some(earlier) if earlier == files => return Ok("is closed"),
            Some(_) => {
                tracing::warn!(
                    "collection {id} was closed before, so Process may have compiled it without the new files"
                );
                "is closed again, with more files"
            }
        };
        let reason = match summary.ending {
            Some(Ending::SampleFull) => "sample",
            Some(Ending::GaveUp(_)) => "gave_up",
            _ => "finished",
        };
        self.api.close(id, reason, files).await.with_context(|| format!("can't close collection {id}"))?;
        site.journal.set_document(NAME, &Collection { closed_with: Some(files), ..collection })?;
        Ok(state)
    }
}
