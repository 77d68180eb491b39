//! The server's side: it puts jobs on the work queue, and copies their records into its store.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::files::File;
use super::{Cluster, PAUSE, QUEUE_SUBJECT};
use crate::jobs::{Content, Job, Queue, State, Store, stopped};

/// The queue of a server whose jobs run on workers.
pub struct Remote {
    cluster: Cluster,
    store: Arc<Store>,
}

impl Remote {
    /// A queue whose jobs are listed in `store`.
    pub fn new(cluster: Cluster, store: Arc<Store>) -> Self {
        Self { cluster, store }
    }

    /// Keeps the store up to date, until `stopping` is true.
    async fn follow(&self, stopping: watch::Receiver<bool>) -> Result<()> {
        let following = async {
            let mut seen = 0;
            loop {
                self.copy_after(&mut seen).await?;
                sleep(PAUSE).await;
            }
        };
        tokio::select! {
            failure = following => failure,
            () = stopped(stopping) => Ok(()),
        }
    }

    /// Returns when the watch breaks, or is silent for so long that NATS may have forgotten it in a restart.
    async fn copy_after(&self, seen: &mut u64) -> Result<()> {
        let Ok(mut changes) = self.cluster.jobs.watch_all_from_revision(*seen + 1).await else { return Ok(()) };
        while let Ok(Some(Ok(entry))) = timeout(self.cluster.lease_time, changes.next()).await {
            // A record that an operator has deleted has no value.
            if let Ok(job) = serde_json::from_slice(&entry.value) {
                self.store.copy(&job, entry.revision)?;
            }
            *seen = entry.revision;
        }
        Ok(())
    }

    /// The message goes first. A worker makes the record if this process dies before it does.
    async fn publish(&self, job: &Job) -> Result<(Job, u64)> {
        // While NATS is away, a message would wait in the client, and be sent after its caller was told "no".
        self.cluster.jobs.entry(&job.id).await?;
        self.cluster.jetstream.publish(QUEUE_SUBJECT, serde_json::to_vec(job)?.into()).await?.await?;
        self.cluster.register(job).await
    }
}

impl Queue for Remote {
    fn work(&self, stopping: watch::Receiver<bool>) -> BoxFuture<'_, Result<()>> {
        self.follow(stopping).boxed()
    }

    fn submit(&self, job: Job) -> BoxFuture<'_, Result<()>> {
        async move {
            let (job, revision) = self.publish(&job).await.context("NATS didn't take the job")?;
            self.store.copy(&job, revision)
        }
        .boxed()
    }

    fn cancel<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<State>> {
        async move {
            let mut before = State::Pending;
            let cancelled = self.cluster.change(id, |job| before = job.cancel()).await;
            let (job, revision) = cancelled.context("NATS didn't take the cancellation")?;
            self.store.copy(&job, revision).map(|()| before)
        }
        .boxed()
    }

    fn log(&self, job: &Job) -> Content {
        File::log(&self.cluster, &job.id).read()
    }

    /// A worker sends the report after the job ends.
    fn report(&self, job: &Job) -> Content {
        let whole_or_missing = |(first, rest): (Option<_>, Content)| {
            stream::iter([first.unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()))]).chain(rest)
        };
        File::report(&self.cluster, &job.id).read().into_future().map(whole_or_missing).flatten_stream().boxed()
    }
}
