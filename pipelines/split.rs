//! Cuts a file into documents: itself, its lines, or its concatenated values. Each stands alone.

use std::io;

use super::document::Document;
use super::job::Job;
use super::names::within;
use super::recipe::Split;
use crate::json::{self, Position, Walker};
use crate::model::{Body, Cause, Content, Fault, FileError, FileItem};

/// Stores the documents in one decoded file. Its `place` is empty unless it is a member of an archive.
pub(super) fn file(job: &Job, content: &Content, name: String, place: &str) -> Result<(), Fault> {
    let Some(split) = job.stages.recipe.split else {
        let document = Document { job, name, place: place.to_owned(), may_be_blank: !place.is_empty() };
        return match content.in_memory() {
            Some(bytes) => document.store(bytes, Position::START),
            None => document.store_stream(job.watch(content.reader()?)),
        };
    };
    let max_value = job.stages.limits.max_value;
    let mut walker = match content.in_memory() {
        Some(bytes) => Walker::in_memory(bytes, max_value),
        None => Walker::reading(job.watch(content.reader()?), max_value),
    };
    if walker.peek()? == Some(b'<') {
        // A web page is one failure, not one for each of its lines.
        walker.skip()?;
    }
    Splitter { job, split, name, place }.run(&mut walker)
}

struct Splitter<'a> {
    job: &'a Job<'a>,
    split: Split,
    name: String,
    place: &'a str,
}

impl Splitter<'_> {
    fn run(&self, walker: &mut Walker) -> Result<(), Fault> {
        let mut count = 0;
        while let Some(start) = next_start(walker)? {
            count += 1;
            let (part, number) = if self.split == Split::Lines { ("line", start.line) } else { ("value", count) };
            let place = || within(self.place, format_args!("{part} {number}"));
            let text = match self.split {
                Split::Lines => walker.line().map(Option::unwrap_or_default),
                Split::Concatenated => walker.value_bytes(),
            };
            let (error, bytes) = match text {
                Ok(text) if count == 1 && matches!(text.trim_ascii_end(), b"{" | b"[") => {
                    return Err(Fault::invalid("expected a value on each line, but the JSON is spread over lines"));
                }
                Ok(text) => {
                    let name = FileItem::piece_name(&self.name, number);
                    let document = Document { job: self.job, name, place: place(), may_be_blank: true };
                    match document.store(text.trim_ascii_end(), start) {
                        Err(Fault::Unit(error)) => (error, text.to_vec().into()),
                        other => {
                            other?;
                            continue;
                        }
                    }
                }
                Err(error) => {
                    pass_broken(self.job, walker, error, if self.split == Split::Lines { b"" } else { b"{" })?
                }
            };
            // If that was all, such as an error object, then the file as a whole is bad, and worth asking for again.
            if count == 1 && walker.peek()?.is_none() {
                return Err(error.into());
            }
            self.job.set_aside(error.at(place()), &mut bytes.reader()?)?;
        }
        Ok(())
    }
}

/// Moves to the next document. Files that were joined may each have had a byte order mark.
pub(super) fn next_start(walker: &mut Walker) -> Result<Option<Position>, json::Error> {
    walker.peek()?;
    walker.skip_bom()?;
    Ok(walker.peek()?.map(|_| walker.position()))
}

/// Passes what `error` is about, up to the next line that begins with `start`, and gives the bytes to set aside.
pub(super) fn pass_broken(
    job: &Job,
    walker: &mut Walker,
    error: json::Error,
    start: &[u8],
) -> Result<(FileError, Body), Fault> {
    let unreadable = matches!(error, json::Error::Io(_));
    match error.into() {
        Fault::Unit(error) if error.cause == Cause::Limit => {
            io::copy(&mut walker.until_line(start), &mut io::sink())?;
            Ok((error, Vec::new().into()))
        }
        Fault::Unit(error) if !unreadable => Ok((error, Content::spool(&mut walker.until_line(start), job)?)),
        fault => Err(fault),
    }
}
