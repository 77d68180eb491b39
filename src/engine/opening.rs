//! The beginning and end of a run.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::context::Context;
use super::journal::{Header, Journal, queue};
use super::{Control, Ending, Error, Mode, Order, Parts, Result, Summary};
use super::{directory, scheduler, superseded, verify};
use crate::model::{Description, Plan};

/// A locked crawl directory, with its queue ready.
pub struct Crawl {
    journal: Journal,
    header: Header,
    plan: Plan,
    run: u64,
    lock: File,
}

impl Crawl {
    /// Takes the directory, mends what an unclean stop left, and settles what is due. It may read every stored file.
    pub fn open(directory: &Path, description: &Description, order: &Order) -> Result<Self> {
        fs::create_dir_all(directory)?;
        let lock = directory::lock(directory)?;
        let journal = Journal::create(directory)?;
        let earlier = journal.read(Header::read)?;
        if earlier.as_ref().is_some_and(|header| header.kind.entries() != description.format.kind.entries()) {
            let message = format!("{} holds another kind of data. Choose another --crawl-time.", directory.display());
            return Err(Error::Usage(message));
        }
        let mut resumed = earlier.clone().filter(|_| order.mode == Mode::Resume);
        if let Some(header) = &resumed {
            order.check_resumes(header)?;
        }
        verify::recover(&journal)?;
        // A crawl that found nothing has nothing to carry on, and failed all the same.
        if resumed.is_some() && Summary::of(&journal)?.found_nothing() {
            resumed = None;
        }
        let (header, run) = journal.write(|tables| {
            tables.execute("INSERT INTO runs (started) VALUES (?)", [Timestamp::now().to_string()])?;
            let run = tables.last_insert_rowid().unsigned_abs();
            queue::retry_failed(tables)?;
            let header = match resumed {
                Some(header) => header,
                None => {
                    order.begin(description, run, earlier.as_ref(), earlier.is_some() && queue::carry_over(tables)?)
                }
            };
            header.write(tables)?;
            Ok((header, run))
        })?;
        Ok(Self { plan: order.live_plan(&header), journal, header, run, lock })
    }

    /// What the spider is to be asked for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The crawl's journal.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// A share in the directory's lock, for work that outlasts the crawl.
    pub fn share_lock(&self) -> Result<File> {
        Ok(self.lock.try_clone()?)
    }

    /// Whether this run carries on a pass that an earlier one began.
    pub fn is_resumed(&self) -> bool {
        self.header.pass < self.run
    }

    /// Crawls until nothing more can be asked for, or `control` says stop.
    pub async fn run(self, parts: Parts, control: Arc<Control>) -> Result<Summary> {
        let Self { journal, header, plan, run, lock } = self;
        let (context, queued) = Context::new(journal, header, plan, run, parts, control)?;
        if let Err(error) = scheduler::run(&context, queued).await {
            context.control.stop(Ending::Fatal(error.to_string()));
        }
        let closing = tokio::task::spawn_blocking(move || close(&context, lock));
        closing.await.map_err(std::io::Error::other)?
    }
}

fn close(context: &Context, lock: File) -> Result<Summary> {
    let Context { journal, control, .. } = context;
    if !control.is_halted()
        && let Err(error) = superseded::reconcile(context)
    {
        control.stop(Ending::Fatal(error.to_string()));
    }
    let ending = control.ending().unwrap_or(Ending::Finished);
    let recorded = journal.write(|tables| {
        let values = (Timestamp::now().to_string(), serde_json::to_string(&ending)?, context.run);
        Ok(tables.execute("UPDATE runs SET ended = ?, ending = ? WHERE id = ?", values)?)
    });
    // What stopped the crawl explains more than the journal's failure to say so.
    if let (Err(_), Ending::Fatal(cause)) = (&recorded, ending) {
        return Err(std::io::Error::other(cause).into());
    }
    recorded?;
    let summary = Summary::of(journal)?;
    if summary.is_complete() {
        fs::remove_dir_all(journal.directory().join(directory::PARTIAL)).ok();
    }
    drop(lock);
    Ok(summary)
}
