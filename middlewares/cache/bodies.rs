//! Bodies, byte for byte: small ones in the database, and large ones in files named by their digest.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::model::{Body, scratch_in};

const LARGEST_INLINE: u64 = 64 << 10;
/// A smaller file is read once, into memory, rather than once to check it and again to use it.
const LARGEST_LOADED: u64 = 2 << 20;

/// A body as its row has it.
pub(super) struct Stored {
    pub digest: String,
    pub inline: Option<Vec<u8>>,
}

pub(super) fn path(directory: &Path, digest: &str) -> PathBuf {
    directory.join("bodies").join(crate::model::layout::safe_name(digest))
}

impl Stored {
    pub(super) fn write(directory: &Path, body: &Body) -> io::Result<Self> {
        if body.len() <= LARGEST_INLINE {
            let bytes = body.bytes()?;
            return Ok(Self { digest: hex(xxh3_128(&bytes)), inline: Some(bytes.to_vec()) });
        }
        let folder = directory.join("bodies");
        fs::create_dir_all(&folder)?;
        let mut file = scratch_in(&folder, ".tmp")?;
        let digest = copy(body.reader()?, &mut file)?;
        file.persist(path(directory, &digest))?;
        Ok(Self { digest, inline: None })
    }

    /// The body, if it is still what was stored.
    pub(super) fn read(self, directory: &Path) -> Option<Body> {
        let mut body = self.inline.map_or_else(|| Body::file(path(directory, &self.digest)), Body::from);
        if body.len() <= LARGEST_LOADED {
            body = body.bytes().ok()?.into();
        }
        let digest = match body.in_memory() {
            Some(bytes) => hex(xxh3_128(bytes)),
            None => copy(body.reader().ok()?, &mut io::sink()).ok()?,
        };
        (digest == self.digest).then_some(body)
    }
}

/// Copies a stream, and gives its digest.
fn copy(reader: impl Read, out: &mut impl Write) -> io::Result<String> {
    use io::BufRead;
    let (mut reader, mut hasher) = (BufReader::with_capacity(256 << 10, reader), Xxh3::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        out.write_all(chunk)?;
        let count = chunk.len();
        reader.consume(count);
    }
    Ok(hex(hasher.digest128()))
}

fn hex(digest: u128) -> String {
    format!("{digest:032x}")
}
