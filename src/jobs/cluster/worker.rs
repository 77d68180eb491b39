//! The worker's side: it takes jobs from the work queue, and runs each under a lease on its publisher's host.

use std::io::{self, SeekFrom};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_nats::jetstream::{AckKind, Message};
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::files::{File, PIECE};
use super::lease::Lease;
use super::{Cluster, PAUSE};
use crate::jobs::runner::Record;
use crate::jobs::{Job, Runner, stopped};

/// How long one request for a job stays open. A restart of NATS forgets it.
const PULL: Duration = Duration::from_secs(2);
/// A job whose host is busy is offered again after a wait that grows to this many pauses.
const MOST_PAUSES: i64 = 20;

/// Runs up to `most` jobs at once. When `stopping` is true, it hands them back, ready to resume, and returns.
pub async fn work(cluster: Cluster, runner: Arc<Runner>, most: NonZeroUsize, stopping: watch::Receiver<bool>) {
    let mut running = JoinSet::new();
    loop {
        let next = async {
            while running.try_join_next().is_some() {}
            if running.len() >= most.get() {
                running.join_next().await;
            }
            cluster.next_message().await
        };
        let message = tokio::select! {
            biased;
            () = stopped(stopping.clone()) => break,
            message = next => message,
        };
        let (cluster, runner, stopping) = (cluster.clone(), runner.clone(), stopping.clone());
        running.spawn(async move {
            let answer = match serde_json::from_slice::<Job>(&message.payload) {
                Ok(job) => cluster.take(&job, &message, &runner, stopping).await.unwrap_or_else(|error| {
                    tracing::warn!("job {} goes back to the queue: {error:#}", job.id);
                    AckKind::Nak(Some(PULL))
                }),
                Err(error) => {
                    tracing::error!("a message in the queue isn't a job, and is dropped: {error}");
                    AckKind::Term
                }
            };
            // If this is lost, the job is delivered again, and its record says what is left to do.
            message.double_ack_with(answer).await.ok();
        });
    }
    while running.join_next().await.is_some() {}
}

impl Cluster {
    async fn next_message(&self) -> Message {
        loop {
            let pull =
                async { Some(self.queue.batch().max_messages(1).expires(PULL).messages().await.ok()?.next().await) };
            match tokio::time::timeout(PULL * 2, pull).await {
                Ok(Some(Some(Ok(message)))) => return message,
                Ok(Some(None)) | Err(_) => {}
                Ok(None | Some(Some(Err(_)))) => sleep(PAUSE).await,
            }
        }
    }

    /// Runs a job if it is due and its host is free, and gives the answer to its message.
    async fn take(
        &self,
        job: &Job,
        message: &Message,
        runner: &Runner,
        stopping: watch::Receiver<bool>,
    ) -> Result<AckKind> {
        let (job, _) = self.register(job).await?;
        if !job.state.is_live() {
            return Ok(AckKind::Ack);
        }
        // A job that can't be prepared here is still run, to fail with its reason in its log.
        let host = runner.prepare(&job).ok().and_then(|crawl| crawl.first_host());
        let Some(lease) = Lease::take(self, host.as_deref().unwrap_or(&job.spider), &job.id).await? else {
            let pauses = message.info().map_or(1, |info| info.delivered).min(MOST_PAUSES);
            return Ok(AckKind::Nak(Some(PAUSE * u32::try_from(pauses)?)));
        };
        // Directories are named by the second, and the publisher's next job may be on another machine.
        let next_name_at = Instant::now() + Duration::from_secs(1);
        let outcome = {
            let log = runner.path(&job.log_path());
            let held = Held { cluster: self, lease: &lease, id: &job.id, log, sent: Mutex::default() };
            let lost = lease.keep(message).shared();
            let stop = async {
                tokio::select! {
                    () = lost.clone() => {}
                    () = stopped(stopping) => {}
                }
            };
            tokio::select! {
                outcome = held.run(runner, stop.shared()) => outcome,
                never = lost.clone().then(|()| std::future::pending()) => never,
            }
        };
        match outcome {
            Ok(AckKind::Ack) if Instant::now() < next_name_at => drop(tokio::spawn(lease.release(next_name_at))),
            _ => drop(lease.release(Instant::now()).await),
        }
        outcome
    }
}

/// A job that this worker has the lease for.
struct Held<'a> {
    cluster: &'a Cluster,
    lease: &'a Lease,
    id: &'a str,
    log: PathBuf,
    /// How much of the log NATS has.
    sent: Mutex<u64>,
}

impl Held<'_> {
    async fn run(&self, runner: &Runner, stop: impl Future<Output = ()> + Clone + Send) -> Result<AckKind> {
        // The worker that had the lease before may have finished this very job.
        let (job, _) = self.cluster.change(self.id, |_| {}).await?;
        if !job.state.is_live() {
            return Ok(AckKind::Ack);
        }
        let verdict = runner.run(&job, self, stop.clone()).await?;
        let job = self.update(|job| job.settle(verdict.as_ref())).await?;
        if job.state.is_live() {
            return Ok(AckKind::Nak(None));
        }
        // It reads the whole crawl, so the job is finished first.
        let sending = async {
            let (page, file) = (runner.report(&job).await?, File::report(self.cluster, self.id));
            self.persist(|| file.write(0, page.clone())).await
        };
        tokio::select! {
            sent = sending => sent.unwrap_or_else(|error| tracing::warn!("job {} has no report: {error:#}", job.id)),
            () = stop => {}
        }
        Ok(AckKind::Ack)
    }

    /// Tries something until it works, for as long as the lease lasts without NATS.
    async fn persist<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let deadline = Instant::now() + self.cluster.lease_time;
        loop {
            self.lease.check()?;
            match attempt().await {
                Err(_) if Instant::now() < deadline => sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    async fn send_log(&self) -> Result<()> {
        let mut sent = self.sent.lock().await;
        let mut log = match tokio::fs::File::open(&self.log).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            log => log?,
        };
        log.seek(SeekFrom::Start(*sent)).await?;
        loop {
            let mut piece = Vec::new();
            let length = (&mut log).take(PIECE as u64).read_to_end(&mut piece).await? as u64;
            if length == 0 {
                return Ok(());
            }
            File::log(self.cluster, self.id).write(*sent, piece.into()).await?;
            *sent += length;
        }
    }
}

impl Record for Held<'_> {
    /// The log goes first, so that it is whole by the time that the job is seen to have finished.
    async fn update(&self, change: impl Fn(&mut Job) + Send + Sync) -> Result<Job> {
        self.persist(|| self.send_log()).await?;
        Ok(self.persist(|| self.cluster.change(self.id, &change)).await?.0)
    }
}
