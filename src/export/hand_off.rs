//! Work that goes with a crawl: checked before it starts, run beside it, and finished while its directory is locked.
//!
//! The crawler chooses a crawl's hand-offs. How each one went is kept in the journal, where the summary,
//! the exit status and `--resume` find it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture};
use tokio::sync::watch;

use crate::engine::journal::{HandOffState, HandOffStatus, Journal};
use crate::engine::{Control, Ending, Error, Summary};

const OWED: &str = "this run lacks its settings: give them again with --resume";

/// One destination of a crawl's data, or one step taken on it. Any of its futures is dropped if the user stops the run.
/// Its messages and errors are stored and shown, so they hold no secret.
pub trait HandOff: Send + Sync {
    /// A word that labels it in the summary, and tells it from a crawl's other hand-offs.
    fn name(&self) -> &'static str;

    /// Tries its destination before the crawl has a directory. An error stops the crawl from starting.
    fn check(&self) -> BoxFuture<'_, anyhow::Result<()>> {
        future::ok(()).boxed()
    }

    /// Gets ready, before the first request. What it fails to do, it leaves to `finish`.
    fn begin<'a>(&'a self, _site: &'a Site) -> BoxFuture<'a, ()> {
        future::ready(()).boxed()
    }

    /// Works beside the crawl. Once that has `ended`, it completes the piece in hand, and returns.
    fn accompany<'a>(&'a self, _site: &'a Site, _ended: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        future::ready(()).boxed()
    }

    /// Does the work, once the crawl has gone as far as it can, and says in a line what it did. The crawl may be
    /// incomplete. Each later run in the directory calls it again.
    fn finish<'a>(&'a self, site: &'a Site, summary: &'a Summary) -> BoxFuture<'a, anyhow::Result<String>>;
}

/// A crawl, as its hand-offs see it. Its directory stays locked for as long as any clone lives.
#[derive(Clone)]
pub struct Site {
    /// The crawl's journal, on a connection that the engine doesn't use.
    pub journal: Arc<Journal>,
    control: Arc<Control>,
    _lock: Arc<File>,
}

impl Site {
    pub(crate) fn new(directory: &Path, lock: File, control: Arc<Control>) -> Result<Self, Error> {
        Ok(Self { journal: Arc::new(Journal::open(directory)?), control, _lock: Arc::new(lock) })
    }

    /// The crawl directory.
    pub fn directory(&self) -> &Path {
        self.journal.directory()
    }

    /// Fails once the user has stopped the run. Blocking work asks often, as nothing else can end it.
    pub fn proceed(&self) -> std::io::Result<()> {
        self.control.cancellation().map_or(Ok(()), |_| Err(std::io::Error::other("it was stopped")))
    }

    /// Does blocking work on a thread of its own.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let (site, span) = (self.clone(), tracing::Span::current());
        tokio::task::spawn_blocking(move || span.in_scope(|| work(&site))).await?
    }
}

/// A crawl's hand-offs, in the order that they finish.
pub(crate) struct HandOffs(pub Vec<Arc<dyn HandOff>>);

impl HandOffs {
    pub(crate) async fn check(&self) -> Result<(), Error> {
        for hand_off in &self.0 {
            let failed = |error| std::io::Error::other(format!("{}: {error:#}", hand_off.name()));
            hand_off.check().await.map_err(failed)?;
        }
        Ok(())
    }

    /// Runs `crawl` with the hand-offs beside it, and then finishes them. `resumed` is whether it carries a pass on.
    pub(crate) async fn around(
        &self,
        site: Site,
        resumed: bool,
        crawl: impl Future<Output = Result<Summary, Error>>,
    ) -> Result<Summary, Error> {
        let mut left_out = if resumed { site.journal.hand_offs()? } else { Vec::new() };
        left_out.retain(|earlier| self.0.iter().all(|hand_off| hand_off.name() != earlier.name));
        let due = self.0.iter().map(|hand_off| status(hand_off.name(), HandOffState::Due, String::new()));
        let owed = left_out.iter().map(|earlier| status(&earlier.name, HandOffState::Failed, OWED.into()));
        let mut statuses: Vec<_> = due.chain(owed).collect();
        site.journal.set_hand_offs(&statuses)?;
        tokio::select! {
            biased;
            _ = site.control.cancelled() => {}
            _ = future::join_all(self.0.iter().map(|hand_off| hand_off.begin(&site))) => {}
        }
        let ended = watch::Sender::new(false);
        let until_ended = || {
            let mut ended = ended.subscribe();
            async move { ended.wait_for(|ended| *ended).await.map(drop).unwrap_or_default() }.boxed()
        };
        let beside = future::join_all(self.0.iter().map(|hand_off| hand_off.accompany(&site, until_ended())));
        let (summary, _) = tokio::join!(
            crawl.inspect(|_| _ = ended.send_replace(true)),
            future::select(beside, Box::pin(site.control.cancelled()))
        );
        let summary = summary?;
        // What was done stays done, if this run has added nothing to hand off.
        if site.control.progress.files.load(Relaxed) == 0 {
            let earlier = left_out.into_iter().zip(&mut statuses[self.0.len()..]);
            earlier
                .filter(|(earlier, _)| earlier.state == HandOffState::Done)
                .for_each(|(earlier, now)| *now = earlier);
            site.journal.set_hand_offs(&statuses)?;
        }
        if !matches!(summary.ending, Some(Ending::Fatal(_))) {
            for (index, hand_off) in self.0.iter().enumerate() {
                statuses[index] = finish(hand_off.as_ref(), &site, &summary).await;
                site.journal.set_hand_offs(&statuses)?;
            }
        }
        Ok(Summary { hand_offs: statuses, ..summary })
    }
}

async fn finish(hand_off: &dyn HandOff, site: &Site, summary: &Summary) -> HandOffStatus {
    let name = hand_off.name();
    tokio::select! {
        biased;
        ending = site.control.cancelled() => {
            let state = if ending == Ending::Interrupted { HandOffState::Interrupted } else { HandOffState::Due };
            status(name, state, String::new())
        }
        outcome = async { hand_off.finish(site, summary).await } => match outcome {
            Ok(message) => status(name, HandOffState::Done, message),
            Err(error) => {
                tracing::error!("{name}: {error:#}");
                status(name, HandOffState::Failed, format!("{error:#}"))
            }
        },
    }
}

fn status(name: &str, state: HandOffState, message: String) -> HandOffStatus {
    HandOffStatus { name: name.to_owned(), state, message }
}
