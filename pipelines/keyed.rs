//! Stores keyed records as they came, a file's in one array, and sets aside each that its mapping finds invalid.

use std::io::{BufWriter, Write};

use super::job::Job;
use super::names::within;
use super::recipe::Split;
use super::root_path::Target;
use super::split::{next_start, pass_broken};
use super::store::Writer;
use crate::json::Walker;
use crate::model::{Cause, Content, Fault, FileError, Halt, Keyed, Sighting};

/// Stores the records in one decoded file. At the root path is a record, or an array of them.
pub(super) fn file(job: &Job, keyed: &Keyed, content: &Content, name: String, place: &str) -> Result<(), Fault> {
    let max_value = job.stages.limits.max_value;
    let mut walker = match content.in_memory() {
        Some(bytes) => Walker::in_memory(bytes, max_value),
        None => Walker::reading(job.watch(content.reader()?), max_value),
    };
    let mut records = Records { job, keyed, name, place, out: None, seen: 0, stored: 0 };
    let walked = match job.stages.recipe.split {
        // A web page is one failure, not one for each of its lines.
        Some(split) if walker.peek()? != Some(b'<') => records.documents(&mut walker, split),
        _ if walker.peek()?.is_none() && !place.is_empty() => Ok(()),
        _ => records.document(&mut walker),
    };
    match walked {
        Err(Fault::Halt(Halt::Stopped)) if records.is_full() => records.finish(),
        other => other.and_then(|()| records.finish()),
    }
}

struct Records<'a> {
    job: &'a Job<'a>,
    keyed: &'a Keyed,
    name: String,
    place: &'a str,
    out: Option<BufWriter<Writer>>,
    seen: u64,
    stored: u64,
}

impl Records<'_> {
    fn document(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        let path = &self.job.stages.recipe.root_path;
        let tally = path.walk(walker, self)?;
        walker.end()?;
        if tally.found == 0 {
            return Err(path.absent(&tally));
        }
        if tally.missed > 0 {
            self.job.store.warn(format!("the root path {path} leads nowhere in {} of the items", tally.missed));
        }
        Ok(())
    }

    /// Lines and concatenated values stand alone, so a broken one spoils no other.
    fn documents(&mut self, walker: &mut Walker, split: Split) -> Result<(), Fault> {
        let max_value = walker.max_value();
        while let Some(start) = next_start(walker)? {
            let (text, next): (_, &[u8]) = match split {
                Split::Lines => (walker.line().map(Option::unwrap_or_default), b""),
                Split::Concatenated => (walker.value_bytes(), b"{"),
            };
            let (error, bytes) = match text {
                Ok(text) => match self.document(&mut Walker::in_memory(text, max_value).starting_at(start)) {
                    Err(Fault::Unit(error)) => (error, text.to_vec().into()),
                    other => {
                        other?;
                        continue;
                    }
                },
                Err(error) => pass_broken(self.job, walker, error, next)?,
            };
            let place = within(self.place, format_args!("line {}", start.line));
            self.job.set_aside(error.at(place), &mut bytes.reader()?)?;
        }
        Ok(())
    }

    fn add(&mut self, raw: &str) -> Result<(), Fault> {
        self.seen += 1;
        if is_void(raw) {
            return Ok(());
        }
        if let Err(cause) = self.keyed.map(raw, Sighting::ANY) {
            let place = within(self.place, format_args!("record {}", self.seen));
            return Ok(self.job.set_aside(FileError::new(Cause::Invalid, cause).at(place), &mut raw.as_bytes())?);
        }
        let out = match &mut self.out {
            Some(out) => out.write_all(b",\n").map(|()| out).map_err(Halt::Io)?,
            none => {
                let writer = Writer::new(self.job.store, self.name.clone(), self.place.to_owned())?;
                let out = none.insert(BufWriter::with_capacity(64 * 1024, writer));
                write!(out, "{{\"{}\":[", self.job.stages.recipe.kind.entries()).map(|()| out).map_err(Halt::Io)?
            }
        };
        out.write_all(raw.as_bytes()).map_err(Halt::Io)?;
        self.stored += 1;
        if self.is_full() { Err(Halt::Stopped.into()) } else { Ok(()) }
    }

    fn is_full(&self) -> bool {
        self.job.stages.sample.is_some_and(|size| self.stored >= size)
    }

    fn finish(self) -> Result<(), Fault> {
        let Some(out) = self.out else { return Ok(()) };
        let mut writer = out.into_inner().map_err(|error| Halt::Io(error.into_error()))?;
        writer.put(b"]}")?;
        Ok(self.job.store.keep(writer.finish(self.stored))?)
    }
}

fn is_void(raw: &str) -> bool {
    raw == "null" || raw.strip_prefix('{').is_some_and(|rest| rest.trim_start() == "}")
}

impl Target for Records<'_> {
    fn value(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        if walker.peek()? == Some(b'[') {
            return self.items(walker);
        }
        let raw = walker.value()?;
        let stands_alone = !self.job.stages.recipe.root_path.has_items() && !is_void(raw);
        match self.keyed.key(raw) {
            // An answer that isn't even a record, such as an error message, is worth asking for again.
            Err(cause) if stands_alone && self.keyed.map(raw, Sighting::ANY).is_err() => Err(Fault::invalid(cause)),
            _ => self.add(raw),
        }
    }

    fn items(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        let mut items = walker.array()?;
        while items.next(walker)? {
            self.add(walker.value()?)?;
        }
        Ok(())
    }
}
