//! Lets blocking work wait for the database, and still be stopped.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::runtime::{Handle, Runtime};

use crate::export::{Step, Watch};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Waits for the database, for as long as the watcher lets it.
pub(super) struct Waiter<'a> {
    /// Its one thread sends, while the caller's reads. It is taken only when this is dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    pub watch: Watch<'a>,
}

impl<'a> Waiter<'a> {
    pub fn new(watch: Watch<'a>) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime), watch })
    }

    pub fn wait<T, E: Into<anyhow::Error>>(&self, answer: impl Future<Output = Result<T, E>>) -> anyhow::Result<T> {
        let mut answer = pin!(answer);
        self.handle.block_on(async {
            loop {
                (self.watch)(Step::Waiting)?;
                if let Ok(answer) = tokio::time::timeout(WATCH_INTERVAL, &mut answer).await {
                    return answer.map_err(Into::into);
                }
            }
        })
    }
}

impl Drop for Waiter<'_> {
    /// A name lookup that hangs can't be cancelled, and mustn't be waited for.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
