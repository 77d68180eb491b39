//! A handle on a running crawl: watch it, or stop it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::model::Meter;

/// Why a run ended.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "reason", content = "detail")]
pub enum Ending {
    /// Nothing more could be asked for.
    Finished,
    /// The sample has all its files.
    SampleFull,
    /// The user stopped it.
    Interrupted,
    /// It used the time that it was given.
    OutOfTime,
    /// The source can't be crawled further just now.
    GaveUp(String),
    /// This machine failed, as with a full disk.
    Fatal(String),
}

/// Live counts of this run, for display. The journal is the account.
#[derive(Debug, Default)]
pub struct Progress {
    /// Requests known to be due, including those that are done.
    pub due: AtomicU64,
    /// Whether all the first requests are among those.
    pub all_started: AtomicBool,
    /// Requests done, for better or worse.
    pub done: AtomicU64,
    /// Failures.
    pub failures: AtomicU64,
    /// Data files stored.
    pub files: AtomicU64,
    /// Entries in those files.
    pub entries: AtomicU64,
    /// Bytes and waits.
    pub meter: Arc<Meter>,
}

/// Shared by a crawl and whoever runs it.
#[derive(Debug, Default)]
pub struct Control {
    /// How far it has got.
    pub progress: Progress,
    ending: watch::Sender<Option<Ending>>,
    cancellation: watch::Sender<Option<Ending>>,
}

impl Control {
    /// Stops the crawl, in a state that can be resumed.
    pub fn stop(&self, why: Ending) {
        if matches!(why, Ending::Interrupted | Ending::OutOfTime) {
            self.cancellation.send_replace(Some(why.clone()));
        }
        // A crawl that gave up is still finishing the payloads in hand, and can be stopped harder.
        self.ending.send_if_modified(|ending| {
            let replaces = match ending {
                None => true,
                Some(Ending::GaveUp(_)) => !matches!(why, Ending::GaveUp(_)),
                Some(_) => false,
            };
            if replaces {
                *ending = Some(why);
            }
            replaces
        });
    }

    /// Why the whole run is to stop, with whatever follows the crawl, if it is.
    pub fn cancellation(&self) -> Option<Ending> {
        self.cancellation.borrow().clone()
    }

    /// Waits for a [`Control::cancellation`].
    pub async fn cancelled(&self) -> Ending {
        self.cancellation.subscribe().wait_for(Option::is_some).await.ok();
        self.cancellation().unwrap_or(Ending::Interrupted)
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        self.ending.borrow().clone()
    }

    /// Whether even the payloads in hand are to be dropped.
    pub(super) fn is_halted(&self) -> bool {
        halts(&self.ending.borrow())
    }

    /// Waits until no more requests are to be made.
    pub(super) async fn closing(&self) {
        self.ending.subscribe().wait_for(Option::is_some).await.ok();
    }

    /// Waits until [`Control::is_halted`].
    pub(super) async fn halted(&self) {
        self.ending.subscribe().wait_for(halts).await.ok();
    }
}

fn halts(ending: &Option<Ending>) -> bool {
    !matches!(ending, None | Some(Ending::GaveUp(_)))
}
