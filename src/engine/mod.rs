//! Runs one crawl, and keeps its account. It knows spiders, middlewares and pipelines only by their traits.
//!
//! [`Crawl::open`] locks a crawl directory and settles what is due. The scheduler then takes requests from the
//! journal's queue, through the frontier, and makes an attempt at each. A ledger records what comes of an attempt, and
//! puts its files in place. The [`Summary`] is read back from the journal, which is the only account.

mod attempt;
mod bodies;
mod context;
mod control;
mod derived;
pub mod directory;
mod failures;
mod frontier;
pub mod journal;
mod ledger;
mod opening;
mod passes;
mod scheduler;
mod summary;
mod superseded;
pub mod trouble;
mod verify;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use control::{Control, Ending, Progress};
pub use derived::Derived;
pub use failures::{Failure, FailureGroup};
pub use opening::Crawl;
pub use passes::{Mode, Order};
pub use summary::{Changes, Outcome, Summary};
pub(crate) use verify::digest;
pub use verify::verify;

use crate::model::{AnySpider, Fetcher, Intake, Pipeline, Settings};

/// What a crawl is run with.
pub struct Parts {
    /// Walks the source.
    pub spider: Arc<dyn AnySpider>,
    /// Completes requests before they are queued.
    pub intake: Arc<dyn Intake>,
    /// Answers requests.
    pub fetcher: Fetcher,
    /// Turns payloads into data files.
    pub pipeline: Arc<dyn Pipeline>,
    /// The settings, as they stand for this spider.
    pub settings: Settings,
    /// With a seed, the first requests are taken in a shuffled order.
    pub shuffle: Option<u64>,
}

/// Why a crawl couldn't start, or its account couldn't be kept or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user asked for something that can't be done.
    #[error("{0}")]
    Usage(String),
    /// Another process has the directory.
    #[error("{} is locked: another crawl is running in it. Wait for that to end, or stop it.", .0.display())]
    Locked(PathBuf),
    /// The journal is of a later format.
    #[error("{} was written by a newer version of crawl (format {}). Upgrade crawl to open it.", .0.display(), .1)]
    Newer(PathBuf, u32),
    /// The journal couldn't be written or read.
    #[error("the journal: {0}")]
    Journal(#[from] rusqlite::Error),
    /// The journal holds something that this version didn't write.
    #[error("the journal is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    /// A file couldn't be written or read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::other(other),
        }
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;
