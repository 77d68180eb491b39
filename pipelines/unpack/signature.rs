//! What a file is, by its first bytes.

use super::tar;

/// How many bytes it takes to tell: the length of a tar header.
pub(super) const LENGTH: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Signature {
    Gzip,
    Bzip2,
    Zip,
    Tar,
    Rar,
    /// Nothing, or the notes that macOS leaves in folders.
    Filler,
    Plain,
}

impl Signature {
    pub fn of(head: &[u8]) -> Self {
        // A script that makes a ZIP may print a byte order mark or a blank line first, and readers of ZIP don't mind.
        let start = &head[..head.len().min(LENGTH)];
        let unpadded = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start).trim_ascii_start();
        match head {
            [0x1F, 0x8B, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Self::Bzip2,
            [b'R', b'a', b'r', b'!', 0x1A, 7, ..] => Self::Rar,
            [] | [0, 5, 0x16, 7, ..] | [0, 0, 0, 1, b'B', b'u', b'd', b'1', ..] => Self::Filler,
            _ if matches!(unpadded, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..]) => {
                Self::Zip
            }
            _ if tar::is_header(head) => Self::Tar,
            _ => Self::Plain,
        }
    }
}

/// What a file that has proved not to be JSON is instead, if its first bytes say.
pub(in crate::pipelines) fn foreign_type(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [b'%', b'P', b'D', b'F', ..] => "a PDF document",
        [0xD0, 0xCF, 0x11, 0xE0, ..] => "an old Excel or Word document",
        [b'7', b'z', 0xBC, 0xAF, ..] => "a 7z archive, which can't be opened: unpack it first",
        [0xFD, b'7', b'z', b'X', ..] => "compressed with xz, which can't be opened: unpack it first",
        [0x28, 0xB5, 0x2F, 0xFD, ..] => "compressed with Zstandard, which can't be opened: unpack it first",
        [b'{' | b'[', 0, 1..=127, 0, ..] => "UTF-16 with no byte order mark: declare the encoding utf-16le",
        [0, b'{' | b'[', 0, 1..=127, ..] => "UTF-16 with no byte order mark: declare the encoding utf-16be",
        _ => return None,
    })
}
