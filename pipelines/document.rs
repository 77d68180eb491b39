//! One JSON document's walk, in which its root path is followed and its data validated and packaged. Nothing of it is
//! kept until all of it has proved valid, except in a sample.

use std::io::Read;

use super::job::Job;
use super::names::within;
use super::package::Packager;
use super::root_path::Target;
use super::split::pass_broken;
use super::store::Writer;
use super::validate::{Outline, Take};
use crate::json::{self, Position, Problem, Walker};
use crate::model::{Cause, Fault, FileError, Halt};

/// A file, a line or a concatenated value.
pub(super) struct Document<'a> {
    pub job: &'a Job<'a>,
    pub name: String,
    pub place: String,
    /// Whether nothing but white space is no failure.
    pub may_be_blank: bool,
}

impl Document<'_> {
    /// Stores a document that is in memory, and came from `start` in its file.
    pub fn store(self, bytes: &[u8], start: Position) -> Result<(), Fault> {
        let mut walker = Walker::in_memory(bytes, self.job.stages.limits.max_value).starting_at(start);
        if !self.is_stored_as_it_came() {
            return self.repackage(&mut walker);
        }
        if let Some(entries) = self.validate(&mut walker)? {
            let mut writer = Writer::new(self.job.store, self.name, self.place)?;
            writer.put(bytes)?;
            self.job.store.keep(writer.finish(entries))?;
        }
        Ok(())
    }

    /// Stores a document of any size.
    pub fn store_stream(self, reader: impl Read) -> Result<(), Fault> {
        let max_value = self.job.stages.limits.max_value;
        if !self.is_stored_as_it_came() {
            return self.repackage(&mut Walker::reading(reader, max_value));
        }
        let mut writer = Writer::new(self.job.store, self.name.clone(), self.place.clone())?;
        let entries = self.validate(&mut Walker::reading(writer.tee(reader), max_value))?;
        Ok(entries.map_or(Ok(()), |entries| self.job.store.keep(writer.finish(entries)))?)
    }

    fn is_stored_as_it_came(&self) -> bool {
        let recipe = &self.job.stages.recipe;
        let changed = recipe.is_bare() || recipe.resize || recipe.ocid_from_id || !recipe.root_path.is_empty();
        !changed && self.job.stages.sample.is_none()
    }

    /// Counts the entries of a whole package. `None` if there is nothing to store.
    fn validate(&self, walker: &mut Walker) -> Result<Option<u64>, Fault> {
        if self.may_be_blank && walker.peek()?.is_none() {
            return Ok(None);
        }
        let outline = Outline::of::<Fault>(walker, &[self.job.stages.recipe.kind.entries()], Take::Nothing)?;
        walker.end()?;
        Ok(self.is_due(&outline)?.then_some(outline.entries))
    }

    /// Whether a value that stands alone is to be stored.
    fn is_due(&self, outline: &Outline) -> Result<bool, Fault> {
        let recipe = &self.job.stages.recipe;
        if outline.is(&recipe.kind) || (recipe.array_optional && outline.lacks_only_array()) {
            Ok(outline.entries > 0 || !recipe.skip_empty)
        } else {
            Err(Fault::invalid(outline.mismatch(&recipe.kind)))
        }
    }

    fn repackage(&self, walker: &mut Walker) -> Result<(), Fault> {
        if self.may_be_blank && walker.peek()?.is_none() {
            return Ok(());
        }
        let recipe = &self.job.stages.recipe;
        let path = &recipe.root_path;
        let mut walk =
            Walk { document: self, packager: Packager::new(self), values: 0, arrayless: 0, left_early: false };
        let tally = match path.walk(walker, &mut walk) {
            Ok(tally) => tally,
            Err(_) if walk.left_early => return Ok(walk.packager.finish()?),
            Err(fault) => return Err(fault),
        };
        walker.end()?;
        if tally.found == 0 {
            return Err(path.absent(&tally));
        }
        let warn = |message| self.job.store.warn(format!("{}: {message}", self.name));
        if tally.missed > 0 {
            warn(format!("the root path {path} leads nowhere in {} of the items", tally.missed));
        }
        if walk.arrayless > 0 && !recipe.array_optional {
            warn(format!("the array {:?} is missing from {} of the packages", recipe.kind.entries(), walk.arrayless));
        }
        Ok(walk.packager.finish()?)
    }
}

struct Walk<'a> {
    document: &'a Document<'a>,
    packager: Packager<'a>,
    /// How many values the root path has led to.
    values: u64,
    /// How many were packages without their array.
    arrayless: u64,
    /// Whether the walk was broken off because the rest of the document is more than a sample needs.
    left_early: bool,
}

impl Target for Walk<'_> {
    fn value(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        let recipe = &self.document.job.stages.recipe;
        self.values += 1;
        if recipe.root_path.has_items() {
            return self.item(walker)?.map_or(Ok(()), |broken| Err(broken.into()));
        }
        if self.values > 1 {
            return Err(Fault::invalid(format!("the root path {} is in the JSON twice", recipe.root_path)));
        }
        if !recipe.is_bare() {
            return self.package(walker);
        }
        walker.peek()?;
        let (outline, text) = walker.capture(|walker| Outline::of::<Fault>(walker, &[], Take::Nothing))?;
        self.document.is_due(&outline)?;
        Ok(self.packager.add_bare(text)?)
    }

    fn items(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        let mut items = walker.array()?;
        while items.next(walker)? {
            self.values += 1;
            let Some(broken) = self.item(walker)? else { continue };
            // Where each item starts a line, there is a way to find the next one. Otherwise nothing after this is sure.
            let cut_short = matches!(broken, json::Error::Invalid { problem: Problem::CutShort, .. });
            if cut_short || walker.position().column > 1 {
                return Err(broken.into());
            }
            let (error, bytes) = pass_broken(self.document.job, walker, broken, b"{")?;
            self.set_aside(error, &mut bytes.reader()?)?;
            if walker.peek()?.is_none() {
                self.left_early = true;
                return Err(Halt::Stopped.into());
            }
            items.resume();
        }
        Ok(())
    }
}

impl Walk<'_> {
    /// Passes a package that stands alone, holding one entry at a time.
    fn package(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        let (streaming, packager, left_early) = (!walker.has_all(), &mut self.packager, &mut self.left_early);
        let mut on_item = |so_far: &Outline, entry: &str, _| {
            packager.add(entry.as_bytes(), so_far)?;
            *left_early = streaming && packager.has_enough();
            if *left_early { Err(Fault::Halt(Halt::Stopped)) } else { Ok(()) }
        };
        let outline =
            Outline::of(walker, &[self.document.job.stages.recipe.kind.entries()], Take::Items(&mut on_item))?;
        if self.document.is_due(&outline)? {
            self.packager.end_package(&outline)?;
        }
        Ok(())
    }

    /// Passes one of many values. If it isn't JSON, the walker stays before it, and the error is given.
    fn item(&mut self, walker: &mut Walker) -> Result<Option<json::Error>, Fault> {
        let recipe = &self.document.job.stages.recipe;
        walker.peek()?;
        let (start, mut spans) = (walker.offset(), Vec::new());
        let mut on_item = |_: &Outline, _: &str, span: std::ops::Range<u64>| {
            spans.push((span.start - start) as usize..(span.end - start) as usize);
            Ok(())
        };
        let captured = walker.capture(|walker| match recipe.is_bare() {
            true => Outline::of(walker, &[], Take::Nothing),
            false => Outline::of(walker, &[recipe.kind.entries()], Take::Items(&mut on_item)),
        });
        let (outline, mut text) = match captured {
            Ok(captured) => captured,
            Err(error) => return Ok(Some(error)),
        };
        match (outline.is(&recipe.kind), recipe.is_bare()) {
            _ if outline.is_void() => {}
            (true, true) => self.packager.add_bare(text)?,
            (true, false) => self.packager.merge(&outline, spans.into_iter().map(|span| &text[span]))?,
            (false, false) if outline.lacks_only_array() => {
                self.arrayless += 1;
                self.packager.merge(&outline, [].into_iter())?;
            }
            (false, _) => self.set_aside(FileError::new(Cause::Invalid, outline.mismatch(&recipe.kind)), &mut text)?,
        }
        self.packager.count_item()?;
        Ok(None)
    }

    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        self.document.job.set_aside(error.at(within(&self.document.place, format_args!("item {}", self.values))), bytes)
    }
}
