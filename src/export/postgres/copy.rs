//! Rows of one `jsonb` column, in the binary format of `COPY`.

use std::borrow::Cow;
use std::io;
use std::sync::LazyLock;

use bytes::{BufMut, Bytes, BytesMut};
use regex::{Captures, Regex};

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const JSONB_VERSION: u8 = 1;
const CHUNK_BYTES: usize = 256 << 10;

/// The escapes that `jsonb` refuses, in groups, after those that it accepts and that could be mistaken for them.
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(?<nul>\\u0000)|(?<surrogate>\\u[dD][89a-fA-F]..)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What may be a number with a long exponent, and the same outside of any string.
static EXPONENTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"[0-9][eE][+-]?[0-9]{5,}[,\]}]", r#""(?:[^"\\]|\\.)*"|-?[0-9.]+[eE][+-]?(?<exponent>[0-9]{5,})"#]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});
/// `jsonb` holds 16,383 digits after the point.
const GREATEST_EXPONENT: u32 = 16_000;

pub(super) struct Rows {
    buffer: BytesMut,
    /// How many had something that `jsonb` can't hold.
    pub mended: u64,
}

impl Rows {
    pub fn new() -> Self {
        Self { buffer: HEADER.into(), mended: 0 }
    }

    /// Adds a row, and gives a chunk to send if there is enough for one.
    pub fn add(&mut self, json: &str) -> io::Result<Option<Bytes>> {
        let quoted = with_vast_numbers_quoted(json);
        let storable = storable(&quoted);
        self.mended += u64::from(storable != json);
        self.buffer.put_i16(1);
        self.buffer.put_i32(i32::try_from(storable.len() + 1).map_err(io::Error::other)?);
        self.buffer.put_u8(JSONB_VERSION);
        self.buffer.put_slice(storable.as_bytes());
        Ok((self.buffer.len() >= CHUNK_BYTES).then(|| self.buffer.split().freeze()))
    }

    /// The last chunk.
    pub fn end(&mut self) -> Bytes {
        self.buffer.put_i16(-1);
        self.buffer.split().freeze()
    }
}

fn with_vast_numbers_quoted(json: &str) -> Cow<'_, str> {
    let [likely, exact] = &*EXPONENTS;
    if !likely.is_match(json) {
        return json.into();
    }
    exact.replace_all(json, |found: &Captures<'_>| match found.name("exponent").map(|digits| digits.as_str().parse()) {
        None | Some(Ok(..=GREATEST_EXPONENT)) => found[0].to_owned(),
        Some(_) => format!("\"{}\"", &found[0]),
    })
}

/// Valid JSON without its NUL characters, and with U+FFFD for each half of a surrogate pair that stands alone.
fn storable(json: &str) -> Cow<'_, str> {
    ESCAPES.replace_all(json, |found: &Captures<'_>| match (found.name("nul"), found.name("surrogate")) {
        (Some(_), _) => String::new(),
        (_, Some(_)) => char::REPLACEMENT_CHARACTER.into(),
        _ => found[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_escapes_that_jsonb_refuses_are_changed() {
        assert_eq!(storable(r#""a\u0000b\\\u0000""#), r#""ab\\""#);
        assert_eq!(storable(r#""\ud83d \uDE00\ud83d\ud83d\ude00""#), "\"\u{FFFD} \u{FFFD}\u{FFFD}\\ud83d\\ude00\"");
        let fine = r#""C:\\u0000 \\\\ud800 \uD83D\uDE00 \u00e9 \ud7ff""#;
        assert_eq!(storable(fine), fine);
    }
}
