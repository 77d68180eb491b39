//! One payload's way through the stages.

use std::io::{self, Read};
use std::path::Path;

use super::unpack::{Sink, Unit, Unpacker, foreign_type, in_parallel};
use super::{Stages, keyed, names, plain, split};
use crate::model::{Cause, Fault, File, FileError, Halt, Invalid, Kind, Scratch, Store, Workspace};

/// A payload, and where it goes.
pub(super) struct Job<'a> {
    pub stages: &'a Stages,
    pub payload: &'a File,
    pub store: &'a dyn Store,
}

impl Job<'_> {
    pub fn run(&self) -> Result<(), Halt> {
        let stored = if self.stages.recipe.kind == Kind::Files { plain::store(self) } else { self.unpack() };
        match stored {
            Ok(()) => Ok(()),
            Err(Fault::Unit(error) | Fault::Halt(Halt::Rejected(error))) => Err(Halt::Rejected(self.judge(error)?)),
            Err(Fault::Halt(halt)) => Err(halt),
        }
    }

    /// Takes a unit that can't be stored.
    pub fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        self.store.set_aside(self.judge(error)?, bytes)
    }

    /// `reader`, which fails once the crawl is stopping.
    pub fn watch<R: Read>(&self, reader: R) -> impl Read + use<'_, R> {
        Watched { reader, store: self.store }
    }

    fn unpack(&self) -> Result<(), Fault> {
        let unpacker = Unpacker::new(&self.stages.recipe, self.stages.limits, &self.payload.body, self);
        let payload = Unit::payload(self.payload);
        let plain = in_parallel(
            // A sample is the first members, not the quickest.
            self.stages.sample.is_none(),
            |dispatch| unpacker.open(payload, dispatch),
            |member| unpacker.member(member, &mut { self }),
        )?;
        plain.map_or(Ok(()), |file| { self }.file(&file))
    }

    /// What looks like bad data says nothing about the publisher if the download broke.
    fn judge(&self, error: FileError) -> Result<FileError, Halt> {
        if self.payload.body.is_broken() {
            return Err(io::Error::new(io::ErrorKind::ConnectionAborted, "the download broke").into());
        }
        let is_habit = matches!(self.stages.recipe.invalid, Invalid::Expected | Invalid::ExpectedParts);
        let expected = error.cause == Cause::Invalid && is_habit;
        Ok(FileError { expected, ..error })
    }
}

impl Sink for &Job<'_> {
    fn file(&mut self, unit: &Unit) -> Result<(), Fault> {
        let recipe = &self.stages.recipe;
        let name = names::json_name(if recipe.converts() { names::converted(&unit.name) } else { &unit.name });
        let workspace = AtPlace { job: self, place: &unit.place };
        let content = recipe.decode(unit.content.clone(), &workspace)?;
        let stored = match recipe.kind.keyed() {
            Some(mapping) => keyed::file(self, mapping, &content, name, &unit.place),
            None => split::file(self, &content, name, &unit.place),
        };
        stored.map_err(|fault| match fault {
            Fault::Unit(_) if let Some(found) = content.head(4).ok().and_then(|head| foreign_type(&head)) => {
                Fault::invalid(format!("expected JSON, but it is {found}"))
            }
            other => other,
        })
    }

    fn refuse(&mut self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        self.set_aside(error, bytes)
    }
}

impl Workspace for Job<'_> {
    fn scratch(&self) -> Result<Scratch, Halt> {
        Ok(self.store.scratch(&self.payload.name)?)
    }

    fn warn(&self, message: String) {
        self.store.warn(message);
    }

    fn proceed(&self) -> Result<(), Halt> {
        self.store.proceed()
    }
}

/// The workspace of one file, whose warnings say which member of an archive it is.
struct AtPlace<'a> {
    job: &'a Job<'a>,
    place: &'a str,
}

impl Workspace for AtPlace<'_> {
    fn scratch(&self) -> Result<Scratch, Halt> {
        self.job.scratch()
    }

    fn warn(&self, message: String) {
        self.job.warn(if self.place.is_empty() { message } else { format!("{}: {message}", self.place) });
    }

    fn proceed(&self) -> Result<(), Halt> {
        self.job.proceed()
    }
}

/// A workspace outside any crawl.
pub(super) struct Folder<'a>(pub &'a Path);

impl Workspace for Folder<'_> {
    fn scratch(&self) -> Result<Scratch, Halt> {
        Ok(Scratch::new_in(self.0)?)
    }

    fn warn(&self, message: String) {
        tracing::warn!("{message}");
    }

    fn proceed(&self) -> Result<(), Halt> {
        Ok(())
    }
}

struct Watched<'a, R> {
    reader: R,
    store: &'a dyn Store,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.store.proceed().map_err(|halt| io::Error::other(Fault::Halt(halt)))?;
        self.reader.read(buffer)
    }
}
