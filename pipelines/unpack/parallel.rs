//! Shares an archive's members among the processor's cores.

use std::sync::LazyLock;
use std::thread;

use crossbeam_channel::TrySendError;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::model::{Fault, Halt};

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(8));

/// The helping threads of all payloads together. A payload's own thread takes a core too.
static HELPERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORES - 1));

/// Runs `feed`, and does `work` on each item that it dispatches: on this thread, and if `helped`, on any spare ones.
/// The first failure of `work` stops the rest.
pub(in crate::pipelines) fn in_parallel<T: Send, R>(
    helped: bool,
    feed: impl FnOnce(&mut dyn FnMut(T) -> Result<(), Halt>) -> Result<R, Fault>,
    work: impl Fn(T) -> Result<(), Halt> + Sync,
) -> Result<R, Fault> {
    let (sender, queue) = crossbeam_channel::bounded(if helped { 2 * *CORES } else { 0 });
    let failure = Mutex::new(None);
    let has_failed = || failure.lock().is_some();
    let attempt = |item| {
        if !has_failed()
            && let Err(halt) = work(item)
        {
            failure.lock().get_or_insert(halt);
        }
    };
    let drain = || queue.iter().for_each(attempt);
    let fed = thread::scope(|scope| {
        let fed = feed(&mut |item| {
            if helped && let Ok(permit) = HELPERS.try_acquire() {
                // With no thread to be had, this one does the work.
                thread::Builder::new().spawn_scoped(scope, move || (drain(), drop(permit))).ok();
            }
            if let Err(TrySendError::Full(item)) = sender.try_send(item) {
                attempt(item);
            }
            if has_failed() { Err(Halt::Stopped) } else { Ok(()) }
        });
        drop(sender);
        drain();
        fed
    });
    failure.into_inner().map_or(fed, |halt| Err(halt.into()))
}
