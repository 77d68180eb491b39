//! The walker.

use std::borrow::Cow;
use std::io::Read;

use serde::de::IgnoredAny;

use super::window::{CHUNK, UntilLine, Window};
use super::{Error, Position, Problem};
use crate::model::Body;

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// How many levels [`Walker::skip`] enters to avoid holding a value. Each may parse the window once more.
const SKIP_DEPTH: u32 = 8;

/// A cursor in JSON text. Whatever it has passed is valid JSON in UTF-8.
///
/// ```
/// let mut walker = crawl::json::Walker::in_memory(br#"{"n": [1e9999, 0.10]}"#, u64::MAX);
/// let mut members = walker.object()?;
/// assert_eq!(members.next(&mut walker)?.map(|key| key.name().into_owned()).as_deref(), Some("n"));
/// assert_eq!(walker.value()?, "[1e9999, 0.10]");
/// assert!(members.next(&mut walker)?.is_none());
/// walker.end()?;
/// # Ok::<(), crawl::json::Error>(())
/// ```
pub struct Walker<'a>(Window<'a>);

impl<'a> Walker<'a> {
    /// Walks bytes in place. No value that it gives is longer than `max_value` bytes.
    pub fn in_memory(bytes: &'a [u8], max_value: u64) -> Self {
        Self(Window::new(Cow::Borrowed(bytes), None, max_value))
    }

    /// Walks a stream, which needs no buffer of its own.
    pub fn reading(source: impl Read + 'a, max_value: u64) -> Self {
        Self(Window::new(Cow::Owned(Vec::new()), Some(Box::new(source)), max_value))
    }

    /// Walks a body, from after any UTF-8 byte order mark.
    pub fn of(body: &'a Body, max_value: u64) -> Result<Self, Error> {
        let mut walker = match body.in_memory() {
            Some(bytes) => Self::in_memory(bytes, max_value),
            None => Self::reading(body.reader()?, max_value),
        };
        walker.skip_bom()?;
        Ok(walker)
    }

    /// Counts lines and columns from `position`, for a new walker of bytes that were taken from there.
    pub fn starting_at(mut self, position: Position) -> Self {
        self.0.start_at(position);
        self
    }

    /// Passes whatever comes before `offset`, unchecked.
    pub fn jump_to(&mut self, offset: u64) -> Result<(), Error> {
        loop {
            self.0.take(offset.saturating_sub(self.offset()).min(self.0.rest().len() as u64) as usize);
            if self.offset() >= offset || !self.0.grow()? {
                return Ok(());
            }
        }
    }

    /// Passes a UTF-8 byte order mark, if one is next.
    pub fn skip_bom(&mut self) -> Result<(), Error> {
        while self.0.rest().len() < BOM.len() && BOM.starts_with(self.0.rest()) && self.0.grow()? {}
        if self.0.rest().starts_with(BOM) {
            self.0.take(BOM.len());
        }
        Ok(())
    }

    /// How many bytes it has passed.
    pub fn offset(&self) -> u64 {
        self.0.offset()
    }

    /// The line and column that it is at.
    pub fn position(&self) -> Position {
        self.0.position(0)
    }

    /// The most bytes that it holds as one value.
    pub fn max_value(&self) -> u64 {
        self.0.max_value
    }

    /// Whether the rest of the input is in memory.
    pub fn has_all(&self) -> bool {
        self.0.has_ended()
    }

    /// Passes white space, and gives the next byte, or `None` at the end.
    pub fn peek(&mut self) -> Result<Option<u8>, Error> {
        loop {
            let rest = self.0.rest();
            let blank = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count();
            let next = rest.get(blank).copied();
            self.0.take(blank);
            if next.is_some() || !self.0.grow()? {
                return Ok(next);
            }
        }
    }

    /// Passes the next value, and gives its text.
    pub fn value(&mut self) -> Result<&str, Error> {
        let length = self.measure()?;
        self.within_limit(length)?;
        self.text(length)
    }

    /// Passes the next value, and gives its bytes, which may not be UTF-8.
    pub fn value_bytes(&mut self) -> Result<&[u8], Error> {
        let length = self.measure()?;
        Ok(self.0.take(length))
    }

    /// Passes the next value without holding all of it.
    pub fn skip(&mut self) -> Result<(), Error> {
        self.skip_within(SKIP_DEPTH)
    }

    /// Checks that nothing but white space remains.
    pub fn end(&mut self) -> Result<(), Error> {
        match self.peek()? {
            None => Ok(()),
            Some(b'{' | b'[') => Err(self.invalid(Problem::SecondValue, 0)),
            Some(_) => Err(self.unexpected("trailing characters")),
        }
    }

    /// Runs `walk`, and also gives the bytes that it passed. If it fails, the walker is back where it was.
    pub fn capture<T, E: From<Error>>(
        &mut self,
        walk: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<(T, &[u8]), E> {
        let start = self.offset();
        self.0.mark();
        let walked =
            walk(self).and_then(|result| Ok(self.within_limit((self.offset() - start) as usize).map(|()| result)?));
        match walked {
            Ok(result) => Ok((result, self.0.unmark())),
            Err(error) => {
                self.0.rewind();
                Err(error)
            }
        }
    }

    /// Passes the next line, whatever it holds, and gives it without its line feed. `None` at the end.
    pub fn line(&mut self) -> Result<Option<&[u8]>, Error> {
        let mut searched = 0;
        let (length, ending) = loop {
            if let Some(at) = memchr::memchr(b'\n', &self.0.rest()[searched..]) {
                break (searched + at, 1);
            }
            searched = self.0.rest().len();
            if !self.0.grow()? {
                break (searched, 0);
            }
        };
        self.within_limit(length)?;
        Ok((length + ending > 0).then(|| &self.0.take(length + ending)[..length]))
    }

    /// Reads out whatever comes before the next line that starts with `start`, or else before the end. That is how
    /// to get past something broken, in constant memory.
    pub fn until_line<'w>(&'w mut self, start: &'w [u8]) -> impl Read + use<'w, 'a> {
        UntilLine { window: &mut self.0, start, found: false }
    }

    fn skip_within(&mut self, depth: u32) -> Result<(), Error> {
        let first = self.peek()?;
        let length = loop {
            if let Some(length) = self.length_in_window()? {
                break length;
            }
            let enter = depth > 0 && self.0.rest().len() as u64 >= self.0.max_value.min(CHUNK as u64 / 2);
            if enter && first == Some(b'[') {
                let mut items = self.array()?;
                while items.next(self)? {
                    self.skip_within(depth - 1)?;
                }
                return Ok(());
            }
            if enter && first == Some(b'{') {
                let mut members = self.object()?;
                while members.next(self)?.is_some() {
                    self.skip_within(depth - 1)?;
                }
                return Ok(());
            }
            self.0.grow()?;
        };
        self.text(length).map(drop)
    }

    /// Brings all of the next value into the window, and gives its length.
    fn measure(&mut self) -> Result<usize, Error> {
        self.peek()?;
        loop {
            match self.length_in_window()? {
                Some(length) => return Ok(length),
                None => self.0.grow()?,
            };
        }
    }

    /// The length of the value at the cursor, or `None` if it takes more input to tell.
    fn length_in_window(&self) -> Result<Option<usize>, Error> {
        let (rest, ended) = (self.0.rest(), self.0.has_ended());
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        let error = match values.next() {
            Some(Ok(_)) => {
                // `12` may be the start of `125`, and `true` of `truer`.
                let closed = values.byte_offset() < rest.len() || matches!(rest.last(), Some(b'}' | b']' | b'"'));
                return Ok((closed || ended).then(|| values.byte_offset()));
            }
            Some(Err(error)) if rest.first() != Some(&b'<') => error,
            _ => return Err(self.unexpected("expected a value")),
        };
        let line_start = error.line().checked_sub(2).and_then(|skipped| memchr::memchr_iter(b'\n', rest).nth(skipped));
        let after = if error.is_eof() { rest.len() } else { line_start.map_or(0, |at| at + 1) + error.column() };
        // To serde_json, a number that is cut after `-`, `.` or `e` is a syntax error.
        if after >= rest.len() && !ended {
            return Ok(None);
        }
        let message = error.to_string();
        let reason = message.split(" at line ").next().unwrap_or_default();
        let cut_number = after >= rest.len()
            && reason == "invalid number"
            && rest.last().is_some_and(|last| b"-+.eE".contains(last));
        Err(if error.is_eof() || cut_number {
            self.invalid(Problem::CutShort, rest.len())
        } else {
            self.invalid(Problem::Syntax(reason.to_owned()), after.min(rest.len()).saturating_sub(1))
        })
    }

    /// Passes `length` bytes, which serde_json has skipped without checking that they are UTF-8.
    fn text(&mut self, length: usize) -> Result<&str, Error> {
        self.0.take_text(length).map_err(|at| Error::Invalid { problem: Problem::Encoding, at })
    }

    fn within_limit(&self, length: usize) -> Result<(), Error> {
        if length as u64 > self.0.max_value { Err(Error::TooLarge(self.0.max_value)) } else { Ok(()) }
    }

    /// Passes `byte`, if it is next.
    pub(super) fn eat(&mut self, byte: u8) -> Result<bool, Error> {
        let found = self.peek()? == Some(byte);
        self.0.take(usize::from(found));
        Ok(found)
    }

    /// The error for whatever is at the cursor.
    pub(super) fn unexpected(&self, reason: &str) -> Error {
        let problem = match self.0.rest().first() {
            None if self.offset() == 0 => Problem::Empty,
            None => Problem::CutShort,
            Some(b'<') => Problem::Html,
            Some(_) => Problem::Syntax(reason.to_owned()),
        };
        self.invalid(problem, 0)
    }

    fn invalid(&self, problem: Problem, ahead: usize) -> Error {
        Error::Invalid { problem, at: self.0.position(ahead) }
    }
}
