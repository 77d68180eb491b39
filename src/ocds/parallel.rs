//! Spreads a stream of jobs over every core, and keeps their order.

use std::collections::VecDeque;
use std::{io, mem, thread};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

/// The bytes of JSON that make a batch of jobs worth handing to another thread.
const BATCH_BYTES: usize = 128 << 10;

/// The bytes of lines that are worked on together.
const LINES_BYTES: usize = 512 << 10;

/// What a job is taken to hold besides its JSON, so that tiny jobs don't pile up.
const JOB_OVERHEAD: usize = 512;

/// The most bytes in unfinished batches, however many cores there are. A larger batch runs alone.
pub(crate) const MAX_PENDING_BYTES: usize = 8 << 20;

/// Takes jobs, and passes each result on in turn.
pub(crate) struct Workers<'a, Job, Done, E> {
    batch: Vec<Job>,
    batch_bytes: usize,
    queue: Sender<(Vec<Job>, Sender<Vec<Done>>)>,
    pending: VecDeque<(usize, Receiver<Vec<Done>>)>,
    max_pending: usize,
    consume: &'a mut dyn FnMut(Done) -> Result<(), E>,
}

/// Runs `work` on each job that `produce` submits. `consume` gets the results in order, on the calling thread.
pub(crate) fn in_order<Job: Send, Done: Send, E>(
    produce: impl FnOnce(&mut Workers<Job, Done, E>) -> Result<(), E>,
    work: impl Fn(Job) -> Done + Sync,
    mut consume: impl FnMut(Done) -> Result<(), E>,
) -> Result<(), E> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (queue, batches) = unbounded::<(Vec<Job>, Sender<Vec<Done>>)>();
    thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                for (batch, results) in &batches {
                    // Nobody is listening if the caller has given up.
                    let _ = results.send(batch.into_iter().map(&work).collect());
                }
            });
        }
        let (batch, pending) = (Vec::new(), VecDeque::new());
        let mut workers =
            Workers { batch, batch_bytes: 0, queue, pending, max_pending: cores * 8, consume: &mut consume };
        produce(&mut workers)?;
        workers.send_batch()?;
        workers.wait_until(|workers| workers.pending.is_empty())
    })
}

/// Takes one line, without its ending.
pub type Take<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

/// [`in_order`], for the lines that `read` gives. `work` gets many at a time, and the number of the first, from 1.
pub(crate) fn in_batches_of_lines<Done: Send>(
    read: impl FnOnce(Take<'_>) -> io::Result<()>,
    work: impl Fn(&str, u64) -> Done + Sync,
    consume: impl FnMut(Done) -> io::Result<()>,
) -> io::Result<()> {
    let produce = |workers: &mut Workers<_, _, _>| {
        let (mut lines, mut first, mut count) = (String::new(), 1, 0);
        read(&mut |line| {
            lines.extend([line, "\n"]);
            count += 1;
            if lines.len() < LINES_BYTES {
                return Ok(());
            }
            let full = mem::replace(&mut lines, String::with_capacity(2 * LINES_BYTES));
            let bytes = full.len();
            workers.submit((full, mem::replace(&mut first, count + 1)), bytes)
        })?;
        workers.submit((lines, first), 0)
    };
    in_order(produce, |(lines, first)| work(&lines, first), consume)
}

impl<Job, Done, E> Workers<'_, Job, Done, E> {
    /// Queues a job that holds this many bytes, waiting if there is no room.
    pub fn submit(&mut self, job: Job, bytes: usize) -> Result<(), E> {
        self.batch.push(job);
        self.batch_bytes += bytes + JOB_OVERHEAD;
        if self.batch_bytes < BATCH_BYTES { Ok(()) } else { self.send_batch() }
    }

    fn send_batch(&mut self) -> Result<(), E> {
        let bytes = mem::take(&mut self.batch_bytes);
        self.wait_until(|workers| {
            let pending_bytes: usize = workers.pending.iter().map(|(bytes, _)| bytes).sum();
            workers.pending.len() < workers.max_pending && pending_bytes + bytes <= MAX_PENDING_BYTES
        })?;
        let (sender, results) = bounded(1);
        self.pending.push_back((bytes, results));
        self.queue.send((mem::take(&mut self.batch), sender)).expect("the queue outlives the workers");
        Ok(())
    }

    fn wait_until(&mut self, ready: impl Fn(&Self) -> bool) -> Result<(), E> {
        while !ready(self)
            && let Some((_, results)) = self.pending.pop_front()
        {
            results.recv().expect("a worker panicked").into_iter().try_for_each(&mut self.consume)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_until_the_first_error() {
        let mut seen = Vec::new();
        let outcome = in_order(
            |workers| (0..1000).try_for_each(|n| workers.submit(n, n << 8)),
            |n| n * 2,
            |double| {
                seen.push(double);
                if double == 1000 { Err("full") } else { Ok(()) }
            },
        );
        assert_eq!(outcome, Err("full"));
        assert!(seen.into_iter().eq((0..=500).map(|n| n * 2)));
    }
}
