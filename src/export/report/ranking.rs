//! Counts names in bounded memory, to find the commonest.

use std::cmp::Reverse;
use std::collections::HashMap;

use foldhash::fast::RandomState;

/// With more names than this, the rarer half are forgotten.
const MOST_NAMES: usize = 200_000;

#[derive(Default)]
pub(super) struct Ranking {
    counts: HashMap<String, u64, RandomState>,
    /// Whether names were forgotten, so that a count may be too low.
    pub is_partial: bool,
}

impl Ranking {
    pub fn add(&mut self, name: String, count: u64) {
        *self.counts.entry(name).or_default() += count;
        if self.counts.len() > MOST_NAMES {
            self.keep(MOST_NAMES / 2);
            self.is_partial = true;
        }
    }

    /// Forgets all but the commonest.
    pub fn keep(&mut self, most: usize) {
        self.counts = self.ranked().into_iter().take(most).map(|(name, count)| (name.to_owned(), count)).collect();
    }

    pub fn count(&self, name: &str) -> u64 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    /// The names, the commonest first.
    pub fn ranked(&self) -> Vec<(&str, u64)> {
        let mut all: Vec<_> = self.counts.iter().map(|(name, count)| (name.as_str(), *count)).collect();
        all.sort_unstable_by_key(|(name, count)| (Reverse(*count), *name));
        all
    }
}
