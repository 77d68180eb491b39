//! A small window on the journal's queue, from which the scheduler picks a request whose host has room.

use std::collections::{BTreeMap, HashSet, VecDeque};

use tokio::time::Instant;

use super::Result;
use super::journal::Journal;
use super::journal::queue::{self, Job};

/// How many of a host's requests are read from the journal at a time.
const WINDOW: usize = 16;
/// With this many waiting for another attempt, a host is in trouble, and is given no new requests.
const MOST_DELAYED: usize = 64;

pub(super) struct Frontier {
    /// Only hosts with something queued, waiting or under way.
    lanes: BTreeMap<String, Lane>,
    /// Requests that are queued in the journal, but are waiting or under way.
    taken: HashSet<i64>,
    abandoned: HashSet<String>,
    /// How many of one host's requests may be under way.
    width: usize,
    /// Whether requests go strictly one after another, retries included.
    in_order: bool,
}

#[derive(Default)]
struct Lane {
    ready: VecDeque<Job>,
    delayed: BTreeMap<(Instant, i64), Job>,
    /// Whether the journal may have more.
    more: bool,
    active: usize,
}

impl Frontier {
    pub(super) fn new(width: usize, in_order: bool) -> Self {
        Self { lanes: BTreeMap::new(), taken: HashSet::new(), abandoned: HashSet::new(), width, in_order }
    }

    /// Notes that the journal has new requests for a host. They may come before those already read.
    pub(super) fn queued(&mut self, host: String) {
        if !self.abandoned.contains(&host) {
            let lane = self.lanes.entry(host).or_default();
            lane.ready.clear();
            lane.more = true;
        }
    }

    /// A request that can start now.
    pub(super) fn take(&mut self, journal: &Journal) -> Result<Option<Job>> {
        let (now, busy) = (Instant::now(), self.in_order && !self.taken.is_empty());
        self.lanes.retain(|_, lane| lane.more || lane.active > 0 || !lane.ready.is_empty() || !lane.delayed.is_empty());
        let mut best: Option<&mut Lane> = None;
        for (host, lane) in self.lanes.iter_mut().filter(|(_, lane)| lane.active < self.width) {
            if let Some(due) = lane.delayed.first_entry().filter(|entry| entry.key().0 <= now) {
                lane.active += 1;
                return Ok(Some(due.remove()));
            }
            if busy || lane.delayed.len() >= MOST_DELAYED {
                continue;
            }
            if lane.ready.is_empty() && lane.more {
                let jobs = journal.read(|tables| queue::next(tables, host, WINDOW, |id| self.taken.contains(&id)))?;
                (lane.more, lane.ready) = (jobs.len() == WINDOW, jobs.into());
            }
            let rank = |lane: &Lane| lane.ready.front().map(|job| (job.priority, -job.id));
            if rank(lane) > best.as_deref().and_then(rank) {
                best = Some(lane);
                // Order across hosts matters only to a sample, and costs a look at each.
                if !self.in_order {
                    break;
                }
            }
        }
        Ok(best.and_then(|lane| {
            lane.active += 1;
            lane.ready.pop_front().inspect(|job| _ = self.taken.insert(job.id))
        }))
    }

    /// Notes the end of an attempt. With a time, the job comes up again then.
    pub(super) fn give_back(&mut self, job: Job, again: Option<Instant>) {
        let host = job.request.host().to_owned();
        let (abandoned, lane) = (self.abandoned.contains(&host), self.lanes.entry(host).or_default());
        lane.active = lane.active.saturating_sub(1);
        match again.filter(|_| !abandoned) {
            Some(time) => _ = lane.delayed.insert((time, job.id), job),
            None => {
                self.taken.remove(&job.id);
                // It may have been queued afresh while it was taken.
                lane.more |= !abandoned;
            }
        }
    }

    /// Leaves the rest of a host's requests in the journal, for another run.
    pub(super) fn abandon(&mut self, host: &str) {
        self.abandoned.insert(host.to_owned());
        if let Some(lane) = self.lanes.get_mut(host) {
            lane.delayed.values().for_each(|job| _ = self.taken.remove(&job.id));
            *lane = Lane { active: lane.active, ..Lane::default() };
        }
    }

    /// When the first waiting request whose host has room is due.
    pub(super) fn next_due(&self) -> Option<Instant> {
        let open = self.lanes.values().filter(|lane| lane.active < self.width);
        open.filter_map(|lane| lane.delayed.keys().next()).map(|(time, _)| *time).min()
    }

    /// Whether every request in the journal's queue has been taken.
    pub(super) fn is_drained(&self) -> bool {
        self.lanes.values().all(|lane| !lane.more && lane.ready.is_empty())
    }
}
