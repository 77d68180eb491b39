//! The queue of one machine: jobs wait in the store, and run in this process.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::BytesMut;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::runner::Record;
use super::{Content, Job, Queue, Runner, State, Store};

const CHUNK: usize = 64 << 10;

/// Runs the store's pending jobs.
pub struct Local {
    store: Arc<Store>,
    runner: Arc<Runner>,
    most: usize,
    submitted: Notify,
}

struct Row {
    store: Arc<Store>,
    id: String,
}

impl Record for Row {
    async fn update(&self, change: impl Fn(&mut Job) + Send + Sync) -> Result<Job> {
        self.store.change(&self.id, change)
    }
}

impl Local {
    /// Runs up to `most` jobs at once. Those that were running when the last server died go first.
    pub fn new(store: Arc<Store>, runner: Arc<Runner>, most: NonZeroUsize) -> Result<Self> {
        for job in store.live(State::Running, u32::MAX)? {
            store.change(&job.id, |job| job.state = State::Pending)?;
        }
        Ok(Self { store, runner, most: most.get(), submitted: Notify::new() })
    }

    async fn dispatch(&self, stopping: watch::Receiver<bool>) -> Result<()> {
        let mut running = JoinSet::new();
        // A job is pending until its runner starts it, and mustn't be given out twice meanwhile.
        let mut taken = Vec::new();
        while !*stopping.borrow() {
            let waiting = self.store.live(State::Pending, u32::try_from(self.most).unwrap_or(u32::MAX))?;
            for job in waiting {
                if taken.len() < self.most && !taken.contains(&job.id) {
                    taken.push(job.id.clone());
                    running.spawn(run(self.runner.clone(), self.store.clone(), job, stopping.clone()));
                }
            }
            tokio::select! {
                Some(ended) = running.join_next() => {
                    let ended = ended??;
                    taken.retain(|id| *id != ended);
                }
                () = self.submitted.notified() => {}
                () = super::stopped(stopping.clone()) => {}
            }
        }
        running.join_all().await.into_iter().try_for_each(|ended| ended.map(drop))
    }
}

/// Gives the job's id, or an error if the store can't be written, which ends the server.
async fn run(runner: Arc<Runner>, store: Arc<Store>, job: Job, stopping: watch::Receiver<bool>) -> Result<String> {
    let row = Row { store, id: job.id.clone() };
    match runner.run(&job, &row, super::stopped(stopping.clone())).await {
        Ok(verdict) => _ = row.store.change(&job.id, |job| job.settle(verdict.as_ref()))?,
        Err(_) if *stopping.borrow() || row.store.get(&job.id)?.is_some_and(|job| !job.state.is_live()) => {}
        Err(error) => return Err(error).context(format!("job {}", job.id)),
    }
    Ok(job.id)
}

impl Queue for Local {
    fn work(&self, stopping: watch::Receiver<bool>) -> BoxFuture<'_, Result<()>> {
        self.dispatch(stopping).boxed()
    }

    fn submit(&self, job: Job) -> BoxFuture<'_, Result<()>> {
        async move { self.store.add(&job).map(|()| self.submitted.notify_one()) }.boxed()
    }

    fn cancel<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<State>> {
        async move {
            let mut before = State::Pending;
            self.store.change(id, |job| before = job.cancel())?;
            self.runner.nudge();
            Ok(before)
        }
        .boxed()
    }

    fn log(&self, job: &Job) -> Content {
        let chunks = |file| {
            stream::try_unfold(file, async |mut file: tokio::fs::File| {
                let mut chunk = BytesMut::with_capacity(CHUNK);
                Ok((file.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), file)))
            })
        };
        tokio::fs::File::open(self.runner.path(&job.log_path())).map_ok(chunks).try_flatten_stream().boxed()
    }

    fn report(&self, job: &Job) -> Content {
        self.runner.report(job).into_stream().boxed()
    }
}
