//! Where an incrementer stands between crawls, and the stretch of it that one crawl takes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lane::ENDLESS;
use super::{Lane, Sequence};
use crate::model::{Ranges, count};

/// What earlier crawls have left to do.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Position {
    /// The first ordinal that hasn't been tried.
    pub next: u64,
    /// Those that were tried, and failed or were cut short.
    pub owed: Ranges,
    pub last_hit: Option<u64>,
    /// Whether a list is complete.
    pub filled: bool,
    /// Whether the last crawl was stopped before it had tried everything.
    pub cut_short: bool,
}

/// The part of an incrementer that one crawl takes.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Stretch {
    /// The new ordinals that it may take. A walk or a list can end before them.
    pub(crate) new: Range<u64>,
    /// Where those that are known at the start end.
    known_end: u64,
    pub(crate) owed: Ranges,
    last_hit: Option<u64>,
    /// A walk's limit of misses.
    misses: Option<u64>,
    /// Whether it fills a list, and takes each row as it is given.
    pub(crate) fills: bool,
    /// Whether it is the whole sequence.
    pub(crate) is_whole: bool,
    /// What it is, in words.
    pub about: String,
}

/// What a journal says of a stretch.
#[derive(Debug, Default)]
pub(crate) struct Answers {
    pub answered: Ranges,
    /// The ordinals whose request, or one that it led to, is queued or has failed.
    pub open: Ranges,
    pub last_hit: Option<u64>,
    /// Whether everything was tried.
    pub drained: bool,
    /// Whether every request that doesn't come of an incrementer has succeeded.
    pub listed_all: bool,
    /// A list's length.
    pub rows: Option<u64>,
}

/// The step of a request for an ordinal, around the spider's own.
#[derive(Deserialize, Serialize)]
pub(crate) struct Numbered {
    #[serde(rename = "@lane")]
    pub lane: String,
    pub ordinal: u64,
    pub step: Option<String>,
    /// Why there is no true request for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl Numbered {
    /// How its JSON starts.
    pub const START: &str = r#"{"@lane":"#;

    pub fn parse(step: &str) -> Option<Self> {
        step.starts_with(Self::START).then(|| serde_json::from_str(step).ok())?
    }
}

impl Position {
    /// The start again. A walk still goes as far as it ever did, so that a new gap can't hide what lies after it.
    pub fn reset(self) -> Self {
        Self { last_hit: self.last_hit, ..Self::default() }
    }

    /// The next crawl's stretch, with at most `most` new values. `rows` is a list's length.
    pub fn stretch(mut self, lane: &Lane, rows: u64, most: Option<u64>) -> Stretch {
        let (first, fills) = (lane.ordinals.start, lane.is_list() && !(self.filled && rows > 0));
        let end = lane.reach(self.last_hit).unwrap_or(if lane.is_list() { rows } else { lane.ordinals.end });
        self.owed.remove(0..first);
        self.owed.remove(end..ENDLESS);
        let has_loose_ends = self.cut_short && (fills || !self.owed.is_empty());
        let (again, misses) = match lane.sequence {
            Sequence::Walk { misses, rewind, .. } => ((end - misses).saturating_sub(rewind), Some(misses)),
            _ => (first, None),
        };
        let start = if self.next < end || has_loose_ends { self.next.min(end) } else { again }.max(first);
        let furthest = if fills || misses.is_some() { ENDLESS } else { end };
        let new = start..most.map_or(furthest, |most| start.saturating_add(most).min(furthest));
        self.owed.remove(new.clone());
        let mut stretch = Stretch {
            is_whole: new == (first..furthest),
            known_end: end.min(new.end),
            owed: self.owed,
            last_hit: self.last_hit,
            about: String::new(),
            new,
            misses,
            fills,
        };
        stretch.about = stretch.describe(lane, furthest);
        stretch
    }
}

impl Stretch {
    /// The ordinals to ask for at the start. New ones come first, so that those which always fail can't hold them up.
    pub(crate) fn first_ordinals(&self) -> impl Iterator<Item = Range<u64>> + Send {
        std::iter::once(self.new.start..self.known_end).chain(self.owed.runs()).filter(|_| !self.fills)
    }

    /// The ordinals that a walk must ask for after a hit.
    pub(crate) fn after_hit(&self, hit: u64) -> Range<u64> {
        (hit + 1).max(self.new.start)..(hit + 1 + self.misses.unwrap_or(0)).min(self.new.end)
    }

    /// Where the incrementer stands after its crawl.
    pub(crate) fn position(&self, answers: &Answers) -> Position {
        let last_hit = self.last_hit.max(answers.last_hit);
        let walked = self.misses.and(last_hit).map_or(0, |hit| self.after_hit(hit).end);
        let end = answers.rows.unwrap_or(self.known_end.max(walked)).min(self.new.end);
        let next = if answers.drained { end } else { answers.answered.end().unwrap_or(0).min(end) }.max(self.new.start);
        let mut owed = Ranges::default();
        if !answers.drained || (self.fills && !answers.listed_all) {
            owed = self.owed.clone();
            owed.add(self.new.start..next);
            answers.answered.runs().for_each(|run| owed.remove(run));
        }
        answers.open.runs().for_each(|run| owed.add(run));
        owed.remove(next..self.new.end);
        Position { next, owed, last_hit, filled: !self.fills || answers.listed_all, cut_short: !answers.drained }
    }

    fn describe(&self, lane: &Lane, furthest: u64) -> String {
        let (Range { start, end }, first) = (self.new.clone(), lane.ordinals.start);
        let percent = |ordinal: u64| 100.0 * (ordinal - first) as f64 / (furthest - first) as f64;
        let new = match end {
            _ if start >= end => "nothing new".to_owned(),
            ENDLESS => format!("from {}", lane.value(start)),
            _ if furthest == ENDLESS => format!("from {}, as far as {}", lane.value(start), lane.value(end - 1)),
            _ => format!(
                "{} to {} ({:.2}% to {:.2}%)",
                lane.value(start),
                lane.value(end - 1),
                percent(start),
                percent(end)
            ),
        };
        let owed = (!self.owed.is_empty()).then(|| format!(", and {} left undone", count(self.owed.len(), "values")));
        format!("{}: {new}{}", lane.incrementer, owed.unwrap_or_default())
    }
}
