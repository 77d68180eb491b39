//! Undoes `Content-Encoding: gzip` and `deflate`. reqwest's own decoding drops every gzip member after the first, with
//! no error, and refuses what browsers take: deflate with no zlib header, and a plain body labelled as gzip.

use bytes::{Buf, Bytes};
use flate2::{Decompress, FlushDecompress, Status};
use http::HeaderMap;

use super::download::explain;
use crate::model::{Cause, FileError};

/// The most that is decoded at a time, however far the input expands.
const CHUNK: usize = 128 << 10;
const GZIP_FIRST_BYTE: u8 = 0x1f;
const WINDOW_BITS: u8 = 15;

/// An answer's body, decoded.
pub(super) struct Chunks {
    answer: reqwest::Response,
    state: State,
    input: Bytes,
}

enum State {
    Plain,
    Labelled { gzip: bool },
    Within(Decompress),
    BetweenMembers,
}

impl Chunks {
    /// Takes out of the answer's `headers` those that will no longer be true.
    pub(super) fn new(answer: reqwest::Response, headers: &mut HeaderMap) -> Self {
        let label = headers.get("content-encoding").map(|label| label.as_bytes().to_ascii_lowercase());
        let state = match label.as_deref() {
            Some(b"gzip" | b"x-gzip") => State::Labelled { gzip: true },
            Some(b"deflate") => State::Labelled { gzip: false },
            _ => return Self { answer, state: State::Plain, input: Bytes::new() },
        };
        headers.remove("content-encoding");
        headers.remove("content-length");
        Self { answer, state, input: Bytes::new() }
    }

    /// Before any chunk is taken, the length of a body that needs no decoding.
    pub(super) fn length(&self) -> Option<u64> {
        self.answer.content_length().filter(|_| matches!(self.state, State::Plain))
    }

    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, FileError> {
        loop {
            let decoded = self.decode()?;
            if !decoded.is_empty() {
                return Ok(Some(decoded));
            } else if !self.input.is_empty() {
                continue;
            }
            match (self.answer.chunk().await.map_err(explain)?, &self.state) {
                (Some(chunk), _) => self.input = chunk,
                (None, State::Within(_)) => return Err(damaged("it is cut short")),
                (None, _) => return Ok(None),
            }
        }
    }

    /// Gives some output, or takes some input, or changes the state, unless it needs more input.
    fn decode(&mut self) -> Result<Bytes, FileError> {
        match (&mut self.state, self.input.first().copied()) {
            (State::Plain, _) => return Ok(std::mem::take(&mut self.input)),
            (State::Within(stream), _) => {
                let (before, mut decoded) = (stream.total_in(), Vec::with_capacity(CHUNK));
                let status =
                    stream.decompress_vec(&self.input, &mut decoded, FlushDecompress::None).map_err(damaged)?;
                self.input.advance((stream.total_in() - before) as usize);
                if status == Status::StreamEnd {
                    self.state = State::BetweenMembers;
                }
                return Ok(decoded.into());
            }
            (_, None) => {}
            (_, Some(GZIP_FIRST_BYTE)) => self.state = State::Within(Decompress::new_gzip(WINDOW_BITS)),
            (State::Labelled { gzip: true }, _) => self.state = State::Plain,
            // A zlib header starts with its method, which is 8.
            (State::Labelled { .. }, Some(first)) => self.state = State::Within(Decompress::new(first & 0x0f == 8)),
            (State::BetweenMembers, Some(0 | b' ' | b'\r' | b'\n')) => self.input.advance(1),
            (State::BetweenMembers, _) => return Err(damaged("other bytes follow its end")),
        }
        Ok(Bytes::new())
    }
}

fn damaged(why: impl std::fmt::Display) -> FileError {
    FileError::new(Cause::Network, format!("the compressed body can't be decoded: {why}"))
}
