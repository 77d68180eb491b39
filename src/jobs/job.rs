//! A job: what was asked for, and how far it has got.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One crawl that a client scheduled.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Job {
    /// Letters, digits, `-` and `_`, so that it can name a file or a key.
    pub id: String,
    /// Scrapyd's name for a set of spiders.
    pub project: String,
    /// The spider's name.
    pub spider: String,
    /// The arguments, as `-a` takes them.
    pub arguments: Vec<(String, String)>,
    /// The settings, as `--set` takes them.
    pub settings: Vec<(String, String)>,
    /// Of the pending jobs, the highest goes first.
    pub priority: f64,
    /// Where it stands.
    pub state: State,
    /// Whether a client has asked for it to stop.
    pub cancelled: bool,
    /// When it first started.
    pub started: Option<Timestamp>,
    /// When it ended.
    pub ended: Option<Timestamp>,
    /// How many times it has started without then stopping in good order.
    pub open_starts: u32,
    /// The machine that last ran it.
    pub machine: String,
    /// The process that last ran it.
    pub pid: u32,
    /// Its crawl directory on that machine.
    pub directory: Option<PathBuf>,
    /// How much it has done.
    pub counts: Counts,
    /// Why it isn't complete, once it has ended.
    pub note: String,
}

/// Where a job stands.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It waits to start, or to resume.
    #[default]
    Pending,
    /// It is crawling.
    Running,
    /// Everything that was due is stored.
    Complete,
    /// It ended with something missing.
    Incomplete,
    /// It stored nothing, or couldn't go on.
    Failed,
    /// It was cancelled after it started.
    Cancelled,
    /// It was cancelled before it started. Scrapyd forgets such a job.
    Withdrawn,
}

/// What a job has done.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Counts {
    /// Requests that are settled.
    pub requests: u64,
    /// Requests that are known to be still due.
    pub queued: u64,
    /// Data files.
    pub files: u64,
    /// The entries in them.
    pub entries: u64,
    /// Things that were due and aren't stored.
    pub failures: u64,
}

/// How a job ended.
pub(super) struct Verdict {
    pub state: State,
    pub note: String,
    pub counts: Counts,
}

impl State {
    /// The states of a job that Scrapyd calls finished.
    pub const FINISHED: [Self; 4] = [Self::Complete, Self::Incomplete, Self::Failed, Self::Cancelled];

    /// Whether there is more to do.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }

    /// Its name, as it is stored and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Complete => "complete",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Withdrawn => "withdrawn",
        }
    }
}

impl Job {
    /// A new id, in the form of Scrapyd's.
    pub fn new_id() -> String {
        format!("{:016x}{:016x}", Timestamp::now().as_microsecond(), fastrand::u64(..))
    }

    /// Where its log is, below the server's address or its folder.
    pub fn log_path(&self) -> String {
        format!("logs/{}/{}/{}.log", self.project, self.spider, self.id)
    }

    /// Gives the state that it was in. A job that has started is left for its runner to end, with a whole log.
    pub(super) fn cancel(&mut self) -> State {
        let before = self.state;
        self.cancelled |= self.state.is_live();
        if self.state == State::Pending && self.started.is_none() {
            self.state = State::Withdrawn;
        }
        before
    }

    /// Records how a run came out. With no verdict, it was stopped in good order and is to resume.
    pub(super) fn settle(&mut self, verdict: Option<&Verdict>) {
        match verdict {
            Some(Verdict { state, note, counts }) => {
                (self.state, self.note, self.counts) = (*state, note.clone(), *counts);
                self.ended = Some(Timestamp::now());
            }
            None => (self.state, self.open_starts) = (State::Pending, self.open_starts.saturating_sub(1)),
        }
    }
}
