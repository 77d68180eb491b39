//! Looks for a value near either end of a large document, without walking what lies between.

use std::io::{self, Read};

use super::{Error, select_in};
use crate::model::Body;

/// How much of each end is read.
const END: usize = 16 * 1024;

/// The text of the value at `pointer`, if it is near the start or the end of a large body.
///
/// The answer is right if the body is valid JSON, which this doesn't check. `None` says nothing about the body.
pub fn glance(body: &Body, pointer: &str) -> io::Result<Option<String>> {
    if body.len() < 4 * END as u64 {
        return Ok(None);
    }
    let mut head = Vec::with_capacity(END);
    body.reader()?.take(END as u64).read_to_end(&mut head)?;
    Ok(in_tail(&body.tail(END)?, pointer).or_else(|| in_head(head, pointer)))
}

pub(super) fn in_head(head: Vec<u8>, pointer: &str) -> Option<String> {
    // A number might go on past the cut.
    walk(head, pointer).0.filter(|text| text.ends_with(['"', '}', ']']))
}

/// In valid JSON, a key from which the rest reads as the members of one object is a key at the top level.
pub(super) fn in_tail(tail: &[u8], pointer: &str) -> Option<String> {
    let key = format!("\"{}\"", pointer.split('/').nth(1)?);
    let start = memchr::memmem::rfind(tail, key.as_bytes())?;
    let follows_member = tail[..start].trim_ascii_end().ends_with(b",");
    let (found, is_whole) = walk([b"{", &tail[start..]].concat(), pointer);
    found.filter(|_| follows_member && is_whole)
}

/// The last value at `pointer`, and whether all of the text is valid.
fn walk(text: Vec<u8>, pointer: &str) -> (Option<String>, bool) {
    let mut last = None;
    let walked = select_in(&text.into(), u64::MAX, &[pointer], |found| {
        last = Some(found.text.to_owned());
        Ok::<_, Error>(())
    });
    (last, walked.is_ok())
}
