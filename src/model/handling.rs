//! The boundary between the engine and the middlewares.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

use super::{FileError, Request, Response, Spool};

/// A tower service that answers requests: a whole stack of middlewares, or the rest of one.
pub type Fetcher = tower::util::BoxCloneSyncService<Request, Response, FileError>;

/// What a spider's requests pass through before they are queued.
pub trait Intake: Send + Sync {
    /// The request as it is to be kept: complete, named, and without secrets.
    fn admit(&self, request: Request) -> Request;

    /// `text`, with every secret seen so far masked.
    fn mask(&self, text: &str) -> String;
}

/// What the middlewares are told about one attempt at a request.
#[derive(Clone, Debug, Default)]
pub struct Handling {
    /// Whether it is one of the spider's first requests.
    pub first: bool,
    /// Whether it is made of what a source gave in an earlier crawl, and so is never taken for a first request.
    pub relayed: bool,
    /// How many attempts have failed already.
    pub failures: u32,
    /// Whether it came from a queue, where it can wait for its next attempt.
    pub queued: bool,
    /// Whether only a short, quick answer is of use, as with robots.txt.
    pub brief: bool,
    /// The version of the answer that is already held.
    pub conditions: Conditions,
    /// Where a large body goes. With none, it goes to a temporary file.
    pub spool: Option<Arc<Spool>>,
    /// Told when the server starts to answer.
    pub answered: Option<Arc<Notify>>,
    /// Where its bytes and waits are counted.
    pub meter: Option<Arc<Meter>>,
    /// Who is waiting to hear what came of the answer. A middleware sets it, in the response's request.
    pub judge: Option<Arc<dyn Judge>>,
}

/// Hears what came of an answer, which is known only after the stack has returned.
pub trait Judge: std::fmt::Debug + Send + Sync {
    /// Called while the body can still be read. It may block.
    fn hear(&self, response: &Response, judgement: Judgement);
}

/// What a spider and its pipeline made of an answer.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Judgement {
    /// Nothing in it failed.
    Accepted,
    /// Nothing in it failed, but it won't stay true, as with links that expire.
    Passing,
    /// Some or all of it failed.
    Rejected,
}

/// What identifies a version of an answer.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Conditions {
    /// Its `ETag`.
    pub etag: Option<String>,
    /// Its `Last-Modified`.
    pub last_modified: Option<String>,
}

/// Running totals of a crawl's traffic.
#[derive(Debug, Default)]
pub struct Meter {
    /// Bytes of bodies received.
    pub received: AtomicU64,
    /// Bytes that the downloads under way have promised and not yet brought.
    pub awaited: AtomicU64,
    politeness: AtomicU64,
    network: AtomicU64,
}

impl Meter {
    /// Counts time spent holding back, and time spent on the network.
    pub fn waited(&self, politeness: Duration, network: Duration) {
        for (total, time) in [(&self.politeness, politeness), (&self.network, network)] {
            total.fetch_add(u64::try_from(time.as_micros()).unwrap_or(0), Ordering::Relaxed);
        }
    }

    /// The time spent holding back, and on the network, summed over all requests.
    pub fn waits(&self) -> (Duration, Duration) {
        let read = |total: &AtomicU64| Duration::from_micros(total.load(Ordering::Relaxed));
        (read(&self.politeness), read(&self.network))
    }
}
