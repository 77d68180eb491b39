//! What text doesn't always say about itself: its encoding, and what separates its columns.

use std::cmp::Reverse;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{ByteRecord, ReaderBuilder};
use encoding_rs::{DecoderResult, Encoding};
use regex::bytes::Regex;

/// How much text is read at a time.
pub const CHUNK: usize = 64 << 10;
/// In order of preference.
const SEPARATORS: [u8; 3] = *b",;\t";
/// The separator is judged by this many rows.
const SAMPLE_ROWS: usize = 10;

/// Takes the labels of the WHATWG Encoding Standard, and Python's spellings of them, such as `latin-1` and `utf_8`.
pub fn named(label: &str) -> Result<&'static Encoding, String> {
    let hyphenated = label.to_ascii_lowercase().replace('_', "-").replace("-sig", "");
    let spellings = [label, &hyphenated, &hyphenated.replace('-', "")];
    let known = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    known
        .ok_or_else(|| format!("names {label:?}, which isn't an encoding such as iso-8859-1, windows-1252 or utf-16le"))
}

/// The encoding that the start of a web page or an XML document declares.
pub fn declared(head: &[u8]) -> Option<&'static Encoding> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?i-u)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?\s*([\w:.-]+)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let label = DECLARATION.captures(head.trim_ascii_start().starts_with(b"<").then_some(head)?)?.get(1)?;
    // A declaration that could be read as ASCII isn't in UTF-16, whatever it says.
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
}

/// Whether all of `input` is valid in an encoding.
pub fn is_valid(mut input: impl BufRead, encoding: &'static Encoding) -> io::Result<bool> {
    let (mut decoder, mut decoded) = (encoding.new_decoder(), vec![0; CHUNK]);
    loop {
        let chunk = input.fill_buf()?;
        let is_last = chunk.is_empty();
        match decoder.decode_to_utf8_without_replacement(chunk, &mut decoded, is_last) {
            (DecoderResult::Malformed(..), ..) => return Ok(false),
            _ if is_last => return Ok(true),
            (_, read, _) => input.consume(read),
        }
    }
}

/// The encoding that `chardetng` names. It is slow on text that isn't ASCII, so it gets only a sample of that.
pub fn detect(input: &mut impl BufRead) -> io::Result<&'static Encoding> {
    const SAMPLE: usize = 256 << 10;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut sampled = 0;
    while sampled < SAMPLE {
        let available = input.fill_buf()?;
        let chunk = &available[..available.len().min(CHUNK)];
        let length = chunk.len();
        if detector.feed(chunk, length == 0) {
            sampled += length;
        }
        if length == 0 {
            break;
        }
        input.consume(length);
    }
    Ok(detector.guess(None, Utf8Detection::Allow))
}

/// What separates the columns of CSV text, and the length of a first line of `sep=X` if that says so.
pub fn separator(text: impl Read) -> io::Result<(u8, u64)> {
    let mut sample = Vec::new();
    text.take(1 << 20).read_to_end(&mut sample)?;
    Ok(named_separator(&sample).unwrap_or_else(|| (likeliest_separator(&sample), 0)))
}

fn named_separator(sample: &[u8]) -> Option<(u8, u64)> {
    let line = sample.split_inclusive(|byte| *byte == b'\n').next()?;
    let bare = line.strip_suffix(b"\n")?;
    match bare.strip_suffix(b"\r").unwrap_or(bare) {
        [word @ .., b'=', separator] | [b'"', word @ .., b'=', separator, b'"']
            if word.eq_ignore_ascii_case(b"sep") =>
        {
            Some((*separator, line.len() as u64))
        }
        _ => None,
    }
}

/// The separator that gives the most rows of one width, and then the greater width.
fn likeliest_separator(sample: &[u8]) -> u8 {
    let score = |separator| {
        let parser = ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(sample);
        let records = parser.into_byte_records().map_while(Result::ok).take(SAMPLE_ROWS);
        let widths: Vec<usize> = records.map(|record: ByteRecord| record.len()).filter(|width| *width > 1).collect();
        widths.iter().map(|width| (widths.iter().filter(|other| *other == width).count(), *width)).max()
    };
    SEPARATORS.into_iter().min_by_key(|separator| Reverse(score(*separator))).unwrap_or(b',')
}
