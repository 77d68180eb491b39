//! gzip, which may be several files joined, and may be padded.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::buffered;
use crate::model::Reader;

/// flate2's own reader of joined files fails at the zeros of a tape block, or a line feed that a server added.
pub(super) struct Gunzip(Option<GzDecoder<BufReader<Reader>>>);

impl Gunzip {
    pub fn new(reader: Reader) -> Self {
        Self(Some(GzDecoder::new(buffered(reader))))
    }
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let more = pass_padding(decoder.get_mut())?;
            self.0 = self.0.take().filter(|_| more).map(|decoder| GzDecoder::new(decoder.into_inner()));
        }
        Ok(0)
    }
}

/// Says whether anything follows it.
pub(super) fn pass_padding(source: &mut impl BufRead) -> io::Result<bool> {
    loop {
        match source.fill_buf()?.first() {
            Some(0 | b' ' | b'\r' | b'\n') => source.consume(1),
            next => return Ok(next.is_some()),
        }
    }
}
