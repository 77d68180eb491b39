//! ZIP. It is read by its central directory, an entry at a time, so that repeated names and sizes that follow their
//! data are no trouble, and each member can be inflated by itself.

use std::io::{self, Read, Seek, SeekFrom};

use zip::CompressionMethod;
use zip::read::{Config, OwnedZipFileEntry, ZipFileEntry, ZipReadOptions};
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;

use super::{Members, buffered, open_seekable, signature};
use crate::model::{Body, Content, Fault, Reader};

/// An XLSX or ODS workbook is a ZIP with one of these.
const WORKBOOK_PARTS: [&[u8]; 3] = [b"xl/workbook.xml", b"xl/workbook.bin", b"META-INF/manifest.xml"];

/// Sends on the members. False if it is a workbook, which a later stage converts.
pub(super) fn open(members: &mut Members) -> Result<bool, Fault> {
    let unpacker = members.unpacker;
    let body = members.archive.content.to_body(unpacker.workspace)?;
    let mut directory = ZipIterable::try_new(open_seekable(&body)?, Config::default()).map_err(unreadable_archive)?;

    // A first pass refuses what it can before anything is stored.
    let (mut declared, mut whole, mut is_workbook) = (0_u64, 0_u64, false);
    let mut listed: Option<(u64, u64)> = None;
    for entry in directory.files().map_err(unreadable_archive)? {
        let entry = entry.map_err(unreadable_archive)?;
        let first_member = listed.map_or(u64::MAX, |(first, _)| first).min(entry.header_start());
        listed = Some((first_member, entry.central_header_start()));
        is_workbook |= WORKBOOK_PARTS.contains(&entry.name_raw());
        whole = whole.saturating_add(entry.size());
        declared = declared.saturating_add(wanted_path(&entry, members).map_or(0, |_| entry.size()));
    }
    unpacker.expansion.admit(declared)?;
    if is_workbook {
        unpacker.expansion.charge(whole)?;
        let refusal = || Fault::invalid("expected JSON, but it is a spreadsheet, which has to be unflattened");
        return unpacker.recipe.converts().then_some(false).ok_or_else(refusal);
    }

    for entry in directory.files().map_err(unreadable_archive)? {
        let entry = entry.map_err(unreadable_archive)?;
        let Some(path) = wanted_path(&entry, members) else { continue };
        let (body, entry) = (body.clone(), OwnedZipFileEntry::from(entry));
        let may_be_small = entry.size() < Content::SMALL as u64;
        let content = Content::lazy(move || inflate(&body, &entry));
        members.add(&path, unpacker.expansion.metered(content), may_be_small)?;
    }
    if listed.map(|listed| has_unlisted(&body, listed)).transpose()? == Some(true) {
        return Err(Fault::invalid(
            "the ZIP archive has members that its directory doesn't count: `zip -FF` may mend it",
        ));
    }
    Ok(true)
}

/// The zip crate goes by the last directory and its count. So it misses the first of two joined archives, and what an
/// old writer put past 65,535 members.
fn has_unlisted(archive: &Body, (first_member, last_record): (u64, u64)) -> io::Result<bool> {
    /// A record of the directory has this many bytes, and then three fields whose lengths are at these places.
    const RECORD: (u64, [usize; 3]) = (46, [28, 30, 32]);
    let mut source = open_seekable(archive)?;
    let mut read = |start, length| {
        let mut bytes = Vec::new();
        source.seek(SeekFrom::Start(start))?;
        (&mut source).take(length).read_to_end(&mut bytes).map(|_| bytes)
    };
    let before = read(0, first_member.min(signature::LENGTH as u64))?;
    let record = read(last_record, RECORD.0)?;
    let lengths = RECORD.1.iter().filter_map(|at| record.get(*at..)?.first_chunk().copied().map(u16::from_le_bytes));
    let after = read(last_record + RECORD.0 + lengths.map(u64::from).sum::<u64>(), 4)?;
    Ok(memchr::memmem::find(&before, b"PK\x03\x04").is_some() || after == b"PK\x01\x02")
}

fn wanted_path(entry: &ZipFileEntry, members: &Members) -> Option<String> {
    let path = entry.name().unwrap_or_else(|_| String::from_utf8_lossy(entry.name_raw()));
    let is_folder = entry.is_dir() && entry.size() == 0;
    (!is_folder && !entry.is_symlink() && members.wants(&path)).then(|| path.into_owned())
}

/// The zip crate's own reader borrows the archive, so it only finds where the data starts.
fn inflate(archive: &Body, entry: &OwnedZipFileEntry) -> io::Result<Reader> {
    let refuse = |error| io::Error::other(fault(error, "the member can't be read"));
    let mut source = open_seekable(archive)?;
    let start = entry.as_ref().with_reader(&mut source, ZipReadOptions::new()).map_err(refuse)?.data_start();
    source.seek(SeekFrom::Start(start.ok_or(ZipError::FileNotFound).map_err(refuse)?))?;
    let packed = source.take(entry.compressed_size());
    let reader: Reader = match entry.compression() {
        _ if entry.compressed_size() == 0 => Box::new(packed),
        CompressionMethod::STORE => Box::new(packed),
        CompressionMethod::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(buffered(packed))),
        CompressionMethod::DEFLATE64 => Box::new(deflate64::Deflate64Decoder::with_buffer(buffered(packed))),
        CompressionMethod::BZIP2 => Box::new(bzip2::bufread::BzDecoder::new(buffered(packed))),
        _ => return Err(refuse(ZipError::UnsupportedArchive("its compression isn't Deflate, Deflate64 or bzip2"))),
    };
    Ok(Box::new(Checked { reader: flate2::CrcReader::new(reader), crc: entry.crc32() }))
}

struct Checked {
    reader: flate2::CrcReader<Reader>,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.reader.read(buffer)? {
            0 if !buffer.is_empty() && self.reader.crc().sum() != self.crc => {
                Err(io::Error::new(io::ErrorKind::InvalidData, "the member doesn't match its checksum"))
            }
            count => Ok(count),
        }
    }
}

fn unreadable_archive(error: ZipError) -> Fault {
    fault(error, "the ZIP archive is cut short or damaged")
}

fn fault(error: ZipError, what: &str) -> Fault {
    match error {
        // A wild offset in the archive makes a seek fail, and that is no fault of this machine's.
        ZipError::Io(error) if error.kind() != io::ErrorKind::InvalidInput => error.into(),
        other => Fault::invalid(format!("{what} ({other})")),
    }
}
