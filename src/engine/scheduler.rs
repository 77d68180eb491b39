//! Keeps each host busy, as far as its pace allows, until the queue is empty or the crawl stops.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::attempt::{self, Next};
use super::context::Context;
use super::frontier::Frontier;
use super::journal::{Header, queue};
use super::{Ending, Error, Result};
use crate::model::{Task, Tasks};

/// How many first requests are queued at a time, and so shuffled together.
const START_BATCH: usize = 2048;
/// Attempts under way in one crawl, however many hosts it has, unless its concurrency asks for more.
const MOST_ATTEMPTS: usize = 16;

/// `queued` gives the host of each batch of requests that an attempt adds.
pub(super) async fn run(context: &Arc<Context>, mut queued: UnboundedReceiver<String>) -> Result<()> {
    let Context { journal, control, plan, parts, .. } = &**context;
    // As many can be being stored as are being fetched. That bounds both memory and what a kill repeats.
    let width = if plan.sample.is_some() { 1 } else { parts.settings.politeness.concurrency.get().saturating_mul(2) };
    let mut frontier = Frontier::new(width, plan.sample.is_some());
    for (host, count) in journal.read(queue::hosts)? {
        control.progress.due.fetch_add(count, Relaxed);
        frontier.queued(host);
    }
    let mut starts = Starts::new(context)?;
    let mut attempts = JoinSet::new();
    let mut fill = |frontier: &mut Frontier, attempts: &mut JoinSet<_>| {
        while attempts.len() < MOST_ATTEMPTS.max(width) && control.ending().is_none() {
            match frontier.take(journal)? {
                Some(job) => _ = attempts.spawn(attempt::make(context.clone(), job)),
                None if frontier.is_drained() && starts.queue_more(frontier)? => {}
                None => break,
            }
        }
        Ok::<_, Error>(())
    };
    loop {
        while let Ok(host) = queued.try_recv() {
            frontier.queued(host);
        }
        if let Err(error) = fill(&mut frontier, &mut attempts) {
            control.stop(Ending::Fatal(error.to_string()));
        }
        let due =
            frontier.next_due().filter(|_| control.ending().is_none() && attempts.len() < MOST_ATTEMPTS.max(width));
        if attempts.is_empty() && due.is_none() {
            return Ok(());
        }
        tokio::select! {
            Some(host) = queued.recv() => frontier.queued(host),
            Some(ended) = attempts.join_next() => match ended {
                Ok((job, Next::Again(wait))) => frontier.give_back(job, Some(Instant::now() + wait)),
                Ok((job, next)) => {
                    if next == Next::AbandonHost {
                        frontier.abandon(job.request.host());
                    }
                    frontier.give_back(job, None);
                }
                Err(panic) => control.stop(Ending::Fatal(format!("a fault in crawl itself: {panic}"))),
            },
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            () = control.closing(), if due.is_some() => {}
        }
    }
}

/// The spider's first requests, queued a batch at a time.
struct Starts<'a> {
    context: &'a Context,
    rest: Option<Tasks<'a, String>>,
    taken: usize,
}

impl<'a> Starts<'a> {
    fn new(context: &'a Context) -> Result<Self> {
        let Context { header, plan, parts, control, .. } = context;
        let tasks = |taken| parts.spider.first_tasks(plan, taken).map_err(|error| Error::Usage(error.0));
        // The journal has them without their secrets, which the intake must see again.
        tasks(0)?.take(header.started.min(START_BATCH)).for_each(|task| _ = admit(context, task));
        control.progress.all_started.store(header.all_started, Relaxed);
        let rest = if header.all_started { None } else { Some(tasks(header.started)?) };
        let mut starts = Self { context, rest, taken: header.started };
        // A new pass comes before what an earlier one left, so that a request in both is made once.
        if header.started == 0 {
            starts.queue_batch(|host| _ = context.queued.send(host))?;
        }
        Ok(starts)
    }

    fn queue_more(&mut self, frontier: &mut Frontier) -> Result<bool> {
        self.queue_batch(|host| frontier.queued(host))
    }

    fn queue_batch(&mut self, mut queued: impl FnMut(String)) -> Result<bool> {
        let (context, Some(rest)) = (self.context, &mut self.rest) else { return Ok(false) };
        let mut batch: Vec<_> = rest.take(START_BATCH).map(|task| admit(context, task)).collect();
        if let Some(seed) = context.parts.shuffle {
            fastrand::Rng::with_seed(seed ^ self.taken as u64).shuffle(&mut batch);
        }
        self.taken += batch.len();
        let all = batch.len() < START_BATCH;
        let added = context.journal.write(|tables| {
            Header::update(tables, |header| (header.started, header.all_started) = (self.taken, all))?;
            queue::push(tables, context.header.pass, None, &batch)
        })?;
        context.control.progress.due.fetch_add(added, Relaxed);
        context.control.progress.all_started.store(all, Relaxed);
        batch.iter().for_each(|task| queued(task.request.host().to_owned()));
        self.rest.take_if(|_| all);
        Ok(true)
    }
}

fn admit(context: &Context, mut task: Task<String>) -> Task<String> {
    task.request.handling.first = !task.request.handling.relayed;
    context.admit(task)
}
