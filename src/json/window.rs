//! The part of the input that is in memory.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, ErrorKind, Read};

use super::{Error, Position};
use crate::model::Fault;

/// The size of one read: large enough to make system calls rare, and small enough to stay in the processor's cache.
pub(super) const CHUNK: usize = 256 * 1024;

/// Bytes that are borrowed whole, or read as they are needed and dropped once they are passed.
pub(super) struct Window<'a> {
    bytes: Cow<'a, [u8]>,
    /// `None` once the input has ended.
    source: Option<Box<dyn Read + 'a>>,
    /// A failure of the source, held back until the bytes before it have been used.
    failure: Option<io::Error>,
    /// How many bytes of the input came before `bytes`.
    dropped: u64,
    cursor: usize,
    filled: usize,
    /// Bytes from here on aren't dropped.
    mark: Option<usize>,
    lines: Cell<Lines>,
    pub(super) max_value: u64,
}

/// The line feeds in the input up to an offset.
#[derive(Clone, Copy, Default)]
struct Lines {
    counted_to: u64,
    count: u64,
    last_start: u64,
}

impl<'a> Window<'a> {
    pub(super) fn new(bytes: Cow<'a, [u8]>, source: Option<Box<dyn Read + 'a>>, max_value: u64) -> Self {
        let filled = bytes.len();
        Self {
            bytes,
            source,
            failure: None,
            dropped: 0,
            cursor: 0,
            filled,
            mark: None,
            lines: Cell::default(),
            max_value,
        }
    }

    pub(super) fn start_at(&mut self, position: Position) {
        self.dropped = position.column.saturating_sub(1);
        self.lines.set(Lines { counted_to: self.dropped, count: position.line.saturating_sub(1), last_start: 0 });
    }

    /// What is in memory and not yet passed.
    pub(super) fn rest(&self) -> &[u8] {
        &self.bytes[self.cursor..self.filled]
    }

    /// Whether [`Self::rest`] is all that remains.
    pub(super) fn has_ended(&self) -> bool {
        self.source.is_none()
    }

    pub(super) fn offset(&self) -> u64 {
        self.dropped + self.cursor as u64
    }

    /// Passes `count` bytes of the rest, and gives them.
    pub(super) fn take(&mut self, count: usize) -> &[u8] {
        self.cursor += count;
        &self.bytes[self.cursor - count..self.cursor]
    }

    /// Passes `count` bytes of the rest if they are UTF-8, and otherwise says where they aren't.
    pub(super) fn take_text(&mut self, count: usize) -> Result<&str, Position> {
        match simdutf8::compat::from_utf8(&self.bytes[self.cursor..self.cursor + count]) {
            Ok(text) => {
                self.cursor += count;
                Ok(text)
            }
            Err(error) => Err(self.position(error.valid_up_to())),
        }
    }

    pub(super) fn mark(&mut self) {
        self.mark = Some(self.cursor);
    }

    /// Clears the mark, and gives what was passed since it was set.
    pub(super) fn unmark(&mut self) -> &[u8] {
        &self.bytes[self.mark.take().unwrap_or(self.cursor)..self.cursor]
    }

    pub(super) fn rewind(&mut self) {
        self.cursor = self.mark.take().unwrap_or(self.cursor);
    }

    /// Reads until the rest is half as long again, so that parsing a value anew after each call takes linear time,
    /// however small the reads are. False if the input had nothing more.
    pub(super) fn grow(&mut self) -> Result<bool, Error> {
        if self.has_ended() {
            return Ok(false);
        }
        self.failure.take().map_or(Ok(()), Err)?;
        self.drop_passed();
        let before = self.filled;
        if before as u64 > self.max_value {
            return Err(Error::TooLarge(self.max_value));
        }
        let wanted = ((before + self.rest().len() / 2) as u64).min(self.max_value);
        while self.filled as u64 <= wanted
            && let Some(source) = &mut self.source
        {
            let (bytes, end) = (self.bytes.to_mut(), self.filled + CHUNK);
            if bytes.len() < end {
                bytes.resize(end, 0);
            }
            match source.read(&mut bytes[self.filled..end]) {
                Ok(0) => self.source = None,
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if self.filled == before => return Err(error.into()),
                Err(error) => {
                    self.failure = Some(error);
                    break;
                }
            }
        }
        Ok(self.filled > before)
    }

    /// The place of the byte that is `ahead` of the cursor.
    pub(super) fn position(&self, ahead: usize) -> Position {
        self.lines.set(self.lines_to(self.mark.unwrap_or(self.cursor)));
        let lines = self.lines_to(self.cursor + ahead);
        Position { line: lines.count + 1, column: lines.counted_to - lines.last_start + 1 }
    }

    fn drop_passed(&mut self) {
        let passed = self.mark.unwrap_or(self.cursor);
        if passed > 0 {
            self.lines.set(self.lines_to(passed));
            self.bytes.to_mut().copy_within(passed..self.filled, 0);
            self.dropped += passed as u64;
            self.cursor -= passed;
            self.filled -= passed;
            self.mark = self.mark.map(|_| 0);
        }
    }

    fn lines_to(&self, index: usize) -> Lines {
        let Lines { counted_to, count, last_start } = self.lines.get();
        let fresh = &self.bytes[(counted_to - self.dropped) as usize..index];
        let last = memchr::memrchr(b'\n', fresh);
        Lines {
            counted_to: self.dropped + index as u64,
            count: count + last.map_or(0, |_| memchr::memchr_iter(b'\n', fresh).count() as u64),
            last_start: last.map_or(last_start, |at| counted_to + at as u64 + 1),
        }
    }
}

/// Reads a window out, up to the next line that starts with some bytes.
pub(super) struct UntilLine<'w, 'a> {
    pub(super) window: &'w mut Window<'a>,
    pub(super) start: &'w [u8],
    pub(super) found: bool,
}

impl Read for UntilLine<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.found || buffer.is_empty() {
            return Ok(0);
        }
        while self.window.rest().len() <= self.start.len()
            && self.window.grow().map_err(|error| io::Error::other(Fault::from(error)))?
        {}
        let rest = self.window.rest();
        let ready = &rest[..rest.len().min(buffer.len())];
        // A line feed is read only when it comes first, since only then is what follows it sure to be in the window.
        self.found = rest.strip_prefix(b"\n").is_some_and(|line| line.starts_with(self.start));
        let to_feed = memchr::memchr_iter(b'\n', ready).find(|at| *at > 0);
        let count = if self.found { 1 } else { to_feed.unwrap_or(ready.len()) };
        buffer[..count].copy_from_slice(self.window.take(count));
        Ok(count)
    }
}
