//! tar. It can only be read from start to end, so each member is first copied out.

use std::io::{BufRead, Read};

use super::gzip::pass_padding;
use super::{Members, buffered};
use crate::model::{Content, Fault};

/// Whether these bytes start with a header whose checksum is right. The oldest format has no other signature.
pub(super) fn is_header(head: &[u8]) -> bool {
    let mut header = tar::Header::new_old();
    let Some(block) = head.first_chunk().filter(|block| block.contains(&0)) else { return false };
    *header.as_mut_bytes() = *block;
    let stated = header.cksum().ok();
    header.set_cksum();
    stated == header.cksum().ok()
}

/// Sends on the members, of one archive or of several that were joined.
pub(super) fn open(members: &mut Members) -> Result<(), Fault> {
    let mut source = buffered(members.archive.content.reader()?);
    loop {
        open_one(&mut source, members)?;
        // Two blocks of zeros end an archive. The tar crate takes the first, or is content with none.
        if source.fill_buf()?.is_empty() {
            return Err(Fault::invalid("the tar archive is cut short: it has no end mark, so members may be missing"));
        }
        // This also reaches a compressed file's checksum.
        if !pass_padding(&mut source)? {
            return Ok(());
        }
    }
}

fn open_one(source: impl Read, members: &mut Members) -> Result<(), Fault> {
    let unpacker = members.unpacker;
    for entry in tar::Archive::new(source).entries()? {
        let entry = entry?;
        let (path, kind) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.header().entry_type());
        let path = path.trim_start_matches("./");
        if !(kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse()) || !members.wants(path) {
            continue;
        }
        let size = entry.size();
        // Only a sparse member is larger than its part of the archive.
        let mut bytes: Box<dyn Read> =
            if kind.is_gnu_sparse() { Box::new(unpacker.expansion.meter(entry)) } else { Box::new(entry) };
        let body = Content::spool(&mut bytes, unpacker.workspace)?;
        if body.len() < size {
            return Err(Fault::invalid(format!("the tar archive is cut short in {path:?}")));
        }
        members.add(path, body.into(), false)?;
    }
    Ok(())
}
