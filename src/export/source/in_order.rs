//! Reads a crawl's files on several threads, and gives their entries in order.

use std::path::Path;
use std::{io, thread};

use crossbeam_channel::{Receiver, bounded};

use super::batch::{Batch, Reader};
use super::files::{self, DataFile};
use crate::ocds::parallel::{MAX_PENDING_BYTES, in_order};

/// How many large files may wait behind the one that is being given, and how many parts of each.
const LARGE_FILES_AHEAD: usize = 2;
const PARTS_AHEAD: usize = 16;

enum Job {
    /// A small file, for a worker to read.
    Read(DataFile),
    /// A large file, which has a thread of its own, since it stops and starts as its parts are taken.
    Follow(Receiver<Batch>),
}

pub(super) fn each_batch(
    crawl: &Path,
    reader: &Reader,
    mut take: impl FnMut(Batch) -> io::Result<()>,
) -> io::Result<()> {
    thread::scope(|scope| {
        in_order(
            |workers| {
                files::each(crawl, |file| {
                    if file.is_small() {
                        let size = file.size as usize;
                        return workers.submit(Job::Read(file), size);
                    }
                    let (sender, parts) = bounded(PARTS_AHEAD);
                    scope.spawn(move || reader.read_in_parts(&file, &sender));
                    workers.submit(Job::Follow(parts), MAX_PENDING_BYTES / (LARGE_FILES_AHEAD + 1))
                })
            },
            |job| match job {
                Job::Read(file) => (Some(reader.read(&file)), None),
                Job::Follow(parts) => (None, Some(parts)),
            },
            |(whole, parts)| whole.into_iter().chain(parts.into_iter().flatten()).try_for_each(&mut take),
        )
    })
}
