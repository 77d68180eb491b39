//! Drops a byte order mark, and makes text UTF-8.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::filter::filtered;
use crate::model::text::named;
use crate::model::{Body, Content, Fault, Stage, Workspace};

/// Stands before a byte that its encoding doesn't allow. It is never valid UTF-8, so validation refuses the line or
/// file that holds it, and no other.
const INVALID: u8 = 0xFF;

/// The encoding of text that has no byte order mark.
#[derive(Debug, Default)]
pub(super) enum Text {
    #[default]
    Utf8,
    Declared(&'static Encoding),
    Utf8Or(&'static Encoding),
    /// A later stage decodes it, byte order mark and all.
    Untouched,
}

impl Text {
    pub fn declared(label: &str) -> Result<Self, String> {
        named(label).map(Self::Declared)
    }

    pub fn utf8_or(label: &str) -> Result<Self, String> {
        named(label).map(Self::Utf8Or)
    }
}

impl Stage for Text {
    fn apply(&self, input: Content, workspace: &dyn Workspace) -> Result<Content, Fault> {
        let (encoding, text) = match (Encoding::for_bom(&input.head(3)?), self) {
            (_, Self::Untouched) => return Ok(input),
            (Some((encoding, length)), _) => (encoding, without_start(input, length)),
            (None, Self::Declared(encoding)) => (*encoding, input),
            (None, Self::Utf8Or(encoding)) if !is_utf8(&input, workspace)? => (*encoding, input),
            (None, _) => (UTF_8, input),
        };
        Ok(if encoding == UTF_8 { text } else { transcode(text, encoding) })
    }
}

fn without_start(content: Content, length: usize) -> Content {
    match content.in_memory() {
        Some(bytes) => Body::from(bytes.slice(length..)).into(),
        None => content.map(move |mut reader| reader.read_exact(&mut vec![0; length]).map(|()| reader)),
    }
}

fn is_utf8(content: &Content, workspace: &dyn Workspace) -> Result<bool, Fault> {
    let mut text = BufReader::with_capacity(64 * 1024, transcode(content.clone(), UTF_8).reader()?);
    loop {
        workspace.proceed()?;
        let chunk = text.fill_buf()?;
        let length = chunk.len();
        if length == 0 || memchr::memchr(INVALID, chunk).is_some() {
            return Ok(length == 0);
        }
        text.consume(length);
    }
}

fn transcode(content: Content, encoding: &'static Encoding) -> Content {
    filtered(content, move || {
        let mut decoder = encoding.new_decoder_without_bom_handling();
        move |chunk: &[u8], out: &mut Vec<u8>| decode(&mut decoder, chunk, out)
    })
}

fn decode(decoder: &mut Decoder, mut chunk: &[u8], out: &mut Vec<u8>) {
    let last = chunk.is_empty();
    let mut decoded = [0; 16 * 1024];
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(chunk, &mut decoded, last);
        out.extend_from_slice(&decoded[..written]);
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(length, after) => {
                let end = read.saturating_sub(after.into());
                out.push(INVALID);
                out.extend(chunk[end.saturating_sub(length.into())..end].escape_ascii());
            }
        }
        chunk = &chunk[read..];
    }
}
