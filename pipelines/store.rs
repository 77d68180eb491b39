//! Writes data files under scratch names, with their digests, and holds them until they can be kept.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use xxhash_rust::xxh3::Xxh3Default;

use super::job::Job;
use crate::model::{Draft, Fault, Halt, Scratch, Store, Workspace};

/// How many pending pieces are remembered in memory, at about 1 kB each. Later ones are listed in a file, and have to be
/// read again for their digests.
const REMEMBERED: usize = if cfg!(test) { 3 } else { 12_000 };

/// A data file that is being written. It is removed if it is dropped.
pub(super) struct Writer {
    name: String,
    place: String,
    file: Scratch,
    digest: Digest,
}

#[derive(Default)]
struct Digest {
    hasher: Xxh3Default,
    size: u64,
}

impl Writer {
    pub fn new(store: &dyn Store, name: String, place: String) -> Result<Self, Halt> {
        Ok(Self { file: store.scratch(&name)?, name, place, digest: Digest::default() })
    }

    /// Writes bytes. A failure is this machine's, whatever its kind.
    pub fn put(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        Ok(self.write_all(bytes)?)
    }

    /// A reader that writes here all that it reads from `source`.
    pub fn tee<R: Read>(&mut self, source: R) -> impl Read + use<'_, R> {
        Tee { source, writer: self }
    }

    pub fn finish(self, entries: u64) -> Draft {
        let (piece, digest) = self.close(entries);
        piece.draft(&digest)
    }

    fn close(self, entries: u64) -> (Closed<TempPath>, Digest) {
        (Closed { name: self.name, place: self.place, path: self.file.into_temp_path(), entries }, self.digest)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.digest.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The draft of a plain file at `path` that holds, or is about to hold, these bytes.
pub(super) fn draft_of(name: String, path: TempPath, bytes: impl Read) -> io::Result<Draft> {
    let mut digest = Digest::default();
    io::copy(&mut BufReader::with_capacity(256 * 1024, bytes), &mut digest)?;
    Ok(Closed { name, place: String::new(), path, entries: 1 }.draft(&digest))
}

struct Tee<'a, R> {
    source: R,
    writer: &'a mut Writer,
}

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.writer.put(&buffer[..count]).map_err(|halt| io::Error::other(Fault::Halt(halt)))?;
        Ok(count)
    }
}

#[derive(Deserialize, Serialize)]
struct Closed<Path> {
    name: String,
    place: String,
    path: Path,
    entries: u64,
}

impl Closed<TempPath> {
    fn draft(self, digest: &Digest) -> Draft {
        let Self { name, place, path, entries } = self;
        Draft { name, place, path, size: digest.size, digest: digest.hasher.digest128(), entries }
    }
}

/// Pieces that wait, closed, for the end of their document. They are removed if this is dropped.
pub(super) struct Pending<'a> {
    job: &'a Job<'a>,
    remembered: Vec<(Closed<TempPath>, Digest)>,
    /// A line for each further piece.
    list: Option<Scratch>,
}

impl<'a> Pending<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, remembered: Vec::new(), list: None }
    }

    pub fn park(&mut self, writer: Writer, entries: u64) -> Result<(), Halt> {
        let (piece, digest) = writer.close(entries);
        if self.remembered.len() < REMEMBERED {
            self.remembered.push((piece, digest));
            return Ok(());
        }
        let Closed { name, place, mut path, entries } = piece;
        let list = self.list.take().map_or_else(|| self.job.scratch(), Ok)?;
        let line =
            serde_json::to_string(&Closed { name, place, path: path.as_os_str(), entries }).map_err(io::Error::from)?;
        self.list.insert(list).write_all((line + "\n").as_bytes())?;
        path.disable_cleanup(true);
        Ok(())
    }

    /// Appends `ending` to each piece, and keeps it.
    pub fn keep_all(&mut self, ending: &[u8]) -> Result<(), Halt> {
        let store = self.job.store;
        let keep = |piece: Closed<TempPath>, mut digest: Digest| {
            fs::File::options().append(true).open(&piece.path)?.write_all(ending)?;
            digest.write_all(ending)?;
            store.keep(piece.draft(&digest))
        };
        self.remembered.drain(..).try_for_each(|(piece, digest)| keep(piece, digest))?;
        let mut listed = self.take_listed()?;
        let kept = listed.try_for_each(|piece| {
            let (piece, mut digest) = (piece?, Digest::default());
            io::copy(&mut BufReader::with_capacity(256 * 1024, fs::File::open(&piece.path)?), &mut digest)?;
            keep(piece, digest)
        });
        remove(listed);
        kept
    }

    fn take_listed(&mut self) -> io::Result<impl Iterator<Item = io::Result<Closed<TempPath>>> + use<>> {
        let mut list = self.list.take();
        list.as_mut().map(io::Seek::rewind).transpose()?;
        Ok(list.into_iter().flat_map(|list| BufReader::new(list).lines()).map(|line| {
            let Closed::<OsString> { name, place, path, entries } = serde_json::from_str(&line?)?;
            Ok(Closed { name, place, path: TempPath::try_from_path(path)?, entries })
        }))
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.take_listed().map(remove).ok();
    }
}

/// A piece's file goes when it is dropped.
fn remove(pieces: impl Iterator<Item = io::Result<Closed<TempPath>>>) {
    pieces.map_while(Result::ok).for_each(drop);
}
