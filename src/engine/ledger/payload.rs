//! The ledger as a pipeline sees it.

use std::fs;
use std::io::{self, Read};
use std::sync::atomic::Ordering::Relaxed;

use super::Ledger;
use crate::engine::Ending;
use crate::engine::directory::SCRATCH;
use crate::model::{Cause, Draft, FileError, Halt, Kind, Note, Scratch, Store, layout, scratch_in};

/// Takes what comes of one of a response's payloads.
pub(in crate::engine) struct Payload<'a> {
    ledger: &'a Ledger,
    number: u32,
}

impl Ledger {
    pub(in crate::engine) fn payload(&self) -> Payload<'_> {
        let mut tally = self.tally.lock();
        tally.payloads += 1;
        Payload { ledger: self, number: tally.payloads }
    }
}

impl Payload<'_> {
    fn is_plain(&self) -> bool {
        self.ledger.context.header.kind == Kind::Files
    }
}

impl Store for Payload<'_> {
    fn scratch(&self, name: &str) -> io::Result<Scratch> {
        let journal = &self.ledger.context.journal;
        // A plain file's folders are settled only when it is placed.
        let mut folder = journal.path(&if self.is_plain() { layout::safe_path("") } else { layout::safe_name(name) });
        folder.pop();
        let make = || scratch_in(&folder, SCRATCH);
        make().or_else(|_| fs::create_dir_all(&folder).and_then(|()| make()))
    }

    fn keep(&self, mut draft: Draft) -> Result<(), Halt> {
        self.proceed()?;
        let context = &self.ledger.context;
        draft.name = if self.is_plain() { layout::safe_path(&draft.name) } else { layout::safe_name(&draft.name) };
        tracing::trace!("storing {}, with {} entries", draft.name, draft.entries);
        // Two payloads of one response may be named alike. A plain file goes by its name alone, wherever it is listed.
        if self.number > 1 && !self.is_plain() {
            draft.place = format!("{}#{}", self.number, draft.place);
        }
        self.ledger.add(|pending| pending.drafts.push(draft)).map_err(io::Error::from)?;
        let Some(size) = context.plan.sample else { return Ok(()) };
        self.ledger.commit(|_| Ok(())).map_err(io::Error::from)?;
        if context.sampled + context.control.progress.files.load(Relaxed) >= size {
            context.control.stop(Ending::SampleFull);
        }
        self.proceed()
    }

    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        self.proceed()?;
        let recorded = match error.cause {
            Cause::Limit => self.ledger.record(error, None),
            _ => self.ledger.set_aside(error, bytes),
        };
        Ok(recorded.map_err(io::Error::from)?)
    }

    fn warn(&self, message: String) {
        if let Err(error) = self.ledger.note(Note::Warning(format!("{}: {message}", self.ledger.job.request.url))) {
            self.ledger.context.control.stop(Ending::Fatal(error.to_string()));
        }
    }

    fn proceed(&self) -> Result<(), Halt> {
        if self.ledger.context.control.is_halted() { Err(Halt::Stopped) } else { Ok(()) }
    }
}
