//! The server's side: it puts jobs on the work queue, and copies their records into its store.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;
use tokio::time::sleep;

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

    /// Keeps the store up to date, for as long as it can be written.
    async fn follow(&self) -> Result<()> {
        let (mut followed, mut seen) = (None, 0);
        loop {
            // This makes the streams again, if NATS has come back without them.
            if let Ok(fresh) = Cluster::set_up(self.cluster.jetstream.clone(), self.cluster.lease_time).await {
                let bucket = Some(fresh.jobs.stream.cached_info().created);
                if bucket != followed && self.restore().await? {
                    (followed, seen) = (bucket, 0);
                }
                self.copy_after(&mut seen).await?;
            }
            sleep(PAUSE).await;
        }
    }

    /// Queues again the unfinished jobs that NATS has lost, and says whether it now has them all.
    async fn restore(&self) -> Result<bool> {
        for job in [self.store.live(State::Running, u32::MAX)?, self.store.live(State::Pending, u32::MAX)?].concat() {
            let Ok(record) = self.cluster.jobs.entry(&job.id).await else { return Ok(false) };
            if record.is_none() {
                tracing::warn!("NATS has lost job {}, so it is queued again", job.id);
                // Revisions start again in a new bucket.
                self.store.copy(&job, 0)?;
                if self.publish(&Job { state: State::Pending, ..job }).await.is_err() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Returns when the watch breaks, or after a while in any case, since a watch that NATS has forgotten is just silent.
    async fn copy_after(&self, seen: &mut u64) -> Result<()> {
        let Ok(changes) = self.cluster.jobs.watch_all_from_revision(*seen + 1).await else { return Ok(()) };
        let mut changes = pin!(changes.take_until(sleep(self.cluster.lease_time)));
        while let Some(Ok(entry)) = changes.next().await {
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
        self.cluster.check_connection()?;
        // If NATS has gone unnoticed, a message would wait in the client, and be sent after its caller was told "no".
        self.cluster.jobs.entry(&job.id).await?;
        self.cluster.jetstream.publish(QUEUE_SUBJECT, serde_json::to_vec(job)?.into()).await?.await?;
        self.cluster.register(job).await
    }
}

impl Queue for Remote {
    fn work(&self, stopping: watch::Receiver<bool>) -> BoxFuture<'_, Result<()>> {
        async move {
            tokio::select! {
                failure = self.follow() => failure,
                () = stopped(stopping) => Ok(()),
            }
        }
        .boxed()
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
            let cancelling = async {
                self.cluster.check_connection()?;
                self.cluster.change(id, |job| before = job.cancel()).await
            };
            let (job, revision) = cancelling.await.context("NATS didn't take the cancellation")?;
            self.store.copy(&job, revision).map(|()| before)
        }
        .boxed()
    }

    /// The Data Registry fails a job whose log is missing, and a worker that starts it again first clears it.
    fn log(&self, job: &Job) -> Content {
        let log = File::log(&self.cluster, &job.id).read();
        if job.state.is_live() { log } else { missing_if_empty(log) }
    }

    /// A worker sends the report after the job ends.
    fn report(&self, job: &Job) -> Content {
        missing_if_empty(File::report(&self.cluster, &job.id).read())
    }
}

fn missing_if_empty(content: Content) -> Content {
    let whole = |(first, rest): (Option<_>, Content)| {
        stream::iter([first.unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()))]).chain(rest)
    };
    content.into_future().map(whole).flatten_stream().boxed()
}
