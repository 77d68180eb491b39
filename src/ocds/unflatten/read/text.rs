//! The text of a CSV file, as UTF-8 with plain line ends.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

pub use crate::model::text::CHUNK;

/// Decodes text, drops its NULs, and turns CRLF and CR into LF. It adds a last LF, so that every row ends in one.
pub struct Text<R> {
    input: R,
    decoder: Decoder,
    decoded: Vec<u8>,
    position: usize,
    after_cr: bool,
    /// The bytes of input decoded so far.
    offset: u64,
    input_ended: bool,
    exhausted: bool,
}

impl<R: BufRead> Text<R> {
    pub fn new(input: R, encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_with_bom_removal();
        let decoded = Vec::new();
        Self { input, decoder, decoded, position: 0, after_cr: false, offset: 0, input_ended: false, exhausted: false }
    }

    /// Whether a reader has asked for more after the last LF.
    pub fn is_exhausted(&self) -> bool {
        self.exhausted
    }

    fn refill(&mut self) -> io::Result<()> {
        let bytes = self.input.fill_buf()?;
        let is_last = bytes.is_empty();
        self.decoded.resize(CHUNK, 0);
        let (outcome, read, written) =
            self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.decoded, is_last);
        self.input.consume(read);
        self.offset += read as u64;
        if let DecoderResult::Malformed(..) = outcome {
            let (encoding, offset) = (self.decoder.encoding().name(), self.offset);
            let reason = format!("it isn't valid {encoding} near byte {offset}: give its encoding with --encoding");
            return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        }
        self.decoded.truncate(written);
        self.position = 0;
        if self.after_cr || memchr::memchr2(b'\r', 0, &self.decoded).is_some() {
            self.tidy();
        }
        if is_last {
            self.decoded.push(b'\n');
            self.input_ended = true;
        }
        Ok(())
    }

    fn tidy(&mut self) {
        self.decoded.retain_mut(|byte| {
            if *byte == 0 {
                return false;
            }
            let completes_crlf = self.after_cr && *byte == b'\n';
            self.after_cr = *byte == b'\r';
            if self.after_cr {
                *byte = b'\n';
            }
            !completes_crlf
        });
    }
}

impl<R: BufRead> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.position == self.decoded.len() && !self.input_ended {
            self.refill()?;
        }
        let count = (&self.decoded[self.position..]).read(buffer)?;
        self.position += count;
        self.exhausted = count == 0 && !buffer.is_empty();
        Ok(count)
    }
}
