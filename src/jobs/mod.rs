//! Crawls as jobs, behind Scrapyd's API.
//!
//! The [`web`] server checks a [`Job`] and gives it to a [`Queue`]. The [`Local`] queue runs it in this process; the
//! cluster's puts it on NATS JetStream, where a worker takes it. Either way a [`Runner`] crawls it and writes its
//! [`log`], and the server answers from its own [`Store`].

mod admission;
#[cfg(feature = "cluster")]
pub mod cluster;
mod job;
mod local;
pub mod log;
mod runner;
mod store;
pub mod web;

use std::io;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::sync::watch;

pub use admission::is_plain_name;
pub use job::{Counts, Job, State};
pub use local::Local;
pub use runner::Runner;
pub use store::Store;

/// The folder, within the output folder, that holds jobs and their logs.
pub const FOLDER: &str = ".crawl-jobs";

/// A file's bytes, a piece at a time.
pub type Content = BoxStream<'static, io::Result<Bytes>>;

/// Where jobs go to be run.
pub trait Queue: Send + Sync {
    /// Does the queue's own work. When `stopping` is true, it leaves running jobs ready to resume, and returns.
    fn work(&self, stopping: watch::Receiver<bool>) -> BoxFuture<'_, anyhow::Result<()>>;

    /// Takes a job that has been checked. It is kept by the time that this returns.
    fn submit(&self, job: Job) -> BoxFuture<'_, anyhow::Result<()>>;

    /// Cancels a job that the store has, and gives the state that it was in.
    fn cancel<'a>(&'a self, id: &'a str) -> BoxFuture<'a, anyhow::Result<State>>;

    /// The log of a job that has started, so far.
    fn log(&self, job: &Job) -> Content;

    /// The report on a job's crawl, as an HTML page.
    fn report(&self, job: &Job) -> Content;
}

/// This machine's name.
pub fn machine() -> String {
    hostname::get().unwrap_or_default().to_string_lossy().into_owned()
}

/// Waits until the process is told to stop.
async fn stopped(mut stopping: watch::Receiver<bool>) {
    stopping.wait_for(|stop| *stop).await.ok();
}
