//! The data files of a crawl directory.

use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use crate::engine::journal::{self, Journal};
use crate::engine::{self, directory};
use crate::export::is_hidden;
use crate::model::Body;

/// A larger file is read a part at a time.
const LARGEST_HELD: u64 = 2 << 20;

const DAMAGED: &str =
    "left out, because it has changed since it was stored; `crawl status --verify` marks it to be fetched again";

/// A file of entries.
pub(in crate::export) struct DataFile {
    pub path: PathBuf,
    pub size: u64,
    expected: Expected,
}

/// What the journal says of a file.
enum Expected {
    Unlisted,
    Digest(u128),
    Damaged,
}

/// Visits the files that the journal lists, in the order stored. With no journal, it visits the `.json` files by path.
pub(in crate::export) fn each(crawl: &Path, mut visit: impl FnMut(DataFile) -> io::Result<()>) -> io::Result<()> {
    let size_of = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
    if journal::exists(crawl) {
        let journal = Journal::open(crawl)?;
        return journal.files_after(0).try_for_each(|stored| {
            let stored = stored?;
            let (path, expected) =
                (journal.path(&stored.name), stored.digest.map_or(Expected::Damaged, Expected::Digest));
            visit(DataFile { size: size_of(&path), path, expected })
        });
    }
    let mut due = vec![crawl.to_owned()];
    while let Some(path) = due.pop() {
        if path == crawl || (path.is_dir() && !path.is_symlink()) {
            // `children` takes a folder that can't be read for an empty one.
            path.read_dir().map_err(|error| io::Error::other(format!("can't read {}: {error}", path.display())))?;
            let mut children: Vec<_> = directory::children(&path).filter(|child| !is_hidden(child)).collect();
            children.sort_by(|a, b| b.cmp(a));
            due.append(&mut children);
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            visit(DataFile { size: size_of(&path), path, expected: Expected::Unlisted })?;
        }
    }
    Ok(())
}

impl DataFile {
    pub fn is_small(&self) -> bool {
        self.size <= LARGEST_HELD
    }

    /// Whether a journal has it, which means that it was a valid package when it was stored.
    pub fn is_listed(&self) -> bool {
        !matches!(self.expected, Expected::Unlisted)
    }

    pub fn is_known_damaged(&self) -> bool {
        matches!(self.expected, Expected::Damaged)
    }

    /// Its bytes, if they are those that were stored. Or else what is wrong.
    pub fn open(&self) -> Result<Body, String> {
        let body = if self.is_small() { std::fs::read(&self.path).map(Body::from) } else { Ok(Body::file(&self.path)) };
        let body = body.map_err(unreadable)?;
        let is_intact = match (&self.expected, body.in_memory()) {
            (Expected::Unlisted, _) => true,
            (Expected::Damaged, _) => false,
            (Expected::Digest(digest), Some(bytes)) => *digest == xxh3_128(bytes),
            (Expected::Digest(digest), None) => *digest == engine::digest(&self.path).map_err(unreadable)?,
        };
        if is_intact { Ok(body) } else { Err(DAMAGED.into()) }
    }
}

pub(super) fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "it is missing; `crawl status --verify` marks it to be fetched again".into(),
        _ => format!("it can't be read: {error}"),
    }
}
