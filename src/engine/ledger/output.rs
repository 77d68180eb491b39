//! The ledger as a spider sees it.

use std::collections::BTreeSet;

use super::Ledger;
use crate::engine::journal::queue;
use crate::engine::{Error, Result};
use crate::model::{Cause, Emit, File, FileError, Note, Task};

/// How many requests wait for one commit. A shorter listing that fails to parse queues nothing.
const BATCH: usize = 4096;

pub(in crate::engine) struct Output<'a> {
    ledger: &'a Ledger,
    tasks: Vec<Task<String>>,
    files: Vec<File>,
    /// A spider can't act on a failed write, so it is kept for the engine.
    failure: Option<Error>,
}

impl Ledger {
    pub(in crate::engine) fn output(&self) -> Output<'_> {
        Output { ledger: self, tasks: Vec::new(), files: Vec::new(), failure: None }
    }
}

impl Output<'_> {
    /// Queues the last of the requests, and gives the files.
    pub(in crate::engine) fn finish(mut self) -> Result<Vec<File>> {
        self.queue()?;
        self.failure.map_or(Ok(self.files), Err)
    }

    fn queue(&mut self) -> Result<()> {
        let (Ledger { context, job, .. }, tasks) = (self.ledger, std::mem::take(&mut self.tasks));
        if !tasks.is_empty() {
            let added = context.journal.write(|tables| queue::push(tables, context.header.pass, Some(job), &tasks))?;
            tracing::trace!("{} leads to {} requests, of which {added} are new", job.request.url, tasks.len());
            self.ledger.tally.lock().gave_perishable |= tasks.iter().any(|task| task.request.perishable);
            let hosts: BTreeSet<_> = tasks.iter().map(|task| task.request.host()).collect();
            self.ledger.announce(hosts.into_iter().map(str::to_owned), added);
        }
        Ok(())
    }

    fn check(&mut self, outcome: Result<()>) {
        self.failure = self.failure.take().or(outcome.err());
    }
}

impl Emit for Output<'_> {
    fn task(&mut self, task: Task<String>) {
        let url = &task.request.url;
        if url.scheme() == "file" && self.ledger.job.request.url.scheme() != "file" {
            return self.error(FileError::new(Cause::Request, format!("a remote page may not link to the file {url}")));
        }
        self.tasks.push(self.ledger.context.admit(task));
        if self.tasks.len() == BATCH {
            let outcome = self.queue();
            self.check(outcome);
        }
    }

    fn file(&mut self, file: File) {
        self.files.push(file);
    }

    fn error(&mut self, error: FileError) {
        self.check(self.ledger.record(error, None));
    }

    fn note(&mut self, note: Note) {
        self.check(self.ledger.note(note));
    }
}
