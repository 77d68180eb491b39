//! How the work that follows a crawl went. The engine only keeps the account.

use serde::{Deserialize, Serialize};

use super::Journal;
use crate::engine::{Outcome, Result};

const DOCUMENT: &str = "hand-offs";

/// How one hand-off stands.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct HandOffStatus {
    /// What it is called.
    pub name: String,
    /// How far it got.
    pub state: HandOffState,
    /// What it did, or why it didn't.
    pub message: String,
}

/// How far a hand-off got.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HandOffState {
    /// It hasn't ended: the crawl is running, or stopped before it.
    Due,
    /// It did all that it had to.
    Done,
    /// It didn't.
    Failed,
    /// The user stopped it.
    Interrupted,
}

impl HandOffState {
    /// How a run went whose crawl is complete, as far as this goes.
    pub(in crate::engine) fn outcome(self) -> Outcome {
        match self {
            Self::Done => Outcome::Complete,
            Self::Due | Self::Failed => Outcome::Incomplete,
            Self::Interrupted => Outcome::Interrupted,
        }
    }
}

impl Journal {
    /// The crawl's hand-offs, in the order that they finish.
    pub fn hand_offs(&self) -> Result<Vec<HandOffStatus>> {
        Ok(self.document(DOCUMENT)?.unwrap_or_default())
    }

    /// Records how the crawl's hand-offs stand.
    pub fn set_hand_offs(&self, all: &[HandOffStatus]) -> Result<()> {
        self.set_document(DOCUMENT, &all)
    }
}
