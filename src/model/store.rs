//! The boundary between a pipeline, which decodes payloads, and the engine, which accounts for what comes of them.

use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::TempPath;

use super::{Body, File, FileError};

/// Turns payloads into data files. It runs on blocking threads, on several payloads at once.
pub trait Pipeline: Send + Sync {
    /// Decodes one payload, and gives `store` each data file that it makes and each unit that it sets aside. The same
    /// payload always gives the same names and places.
    fn process(&self, file: File, store: &dyn Store) -> Result<(), Halt>;

    /// A body as its spider should see it: in UTF-8, and with the declared repairs. A large one goes in `folder`.
    fn readable(&self, body: &Body, folder: &Path) -> io::Result<Body>;

    /// Calls `visit` with the identities of each entry in a stored file. An update has found an entry again if it has
    /// found all of its identities.
    fn identify(&self, stored: &Path, visit: &mut dyn FnMut(&[u128]) -> io::Result<()>) -> io::Result<()>;

    /// Writes a stored file again with only the entries whose identities `wanted` accepts, and counts them.
    fn retain(
        &self,
        stored: &Path,
        wanted: &mut dyn FnMut(&[u128]) -> io::Result<bool>,
        out: &mut dyn Write,
    ) -> io::Result<u64>;
}

/// Takes what a pipeline makes of one response. It may be called from several threads.
pub trait Store: Sync {
    /// A new, empty, hidden file, in the folder where a data file called `name` would go.
    fn scratch(&self, name: &str) -> io::Result<Scratch>;

    /// Takes a whole, valid data file. It is put in place, under another name if its own is taken.
    fn keep(&self, draft: Draft) -> Result<(), Halt>;

    /// Takes a unit that can't be stored, with its bytes. The error's `place` says which unit.
    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt>;

    /// Notes something about this response that is no failure.
    fn warn(&self, message: String);

    /// Fails once the crawl is stopping. Long work that keeps nothing calls it now and then.
    fn proceed(&self) -> Result<(), Halt>;
}

/// A file being written, which is removed if it is dropped.
pub type Scratch = tempfile::NamedTempFile;

/// A scratch file that is to be renamed into place. It has the usual permissions: a temporary file's own would hide it
/// from other users.
pub(crate) fn scratch_in(folder: &Path, prefix: &str) -> io::Result<Scratch> {
    tempfile::Builder::new().prefix(prefix).make_in(folder, |path| std::fs::File::create_new(path))
}

/// A finished data file, not yet in place.
#[derive(Debug)]
pub struct Draft {
    /// The name that it should have.
    pub name: String,
    /// Where in the payload it came from: its member and piece. No two drafts of one payload have the same name and place.
    pub place: String,
    /// Its scratch file, closed.
    pub path: TempPath,
    /// Its size in bytes.
    pub size: u64,
    /// The XXH3-128 of its bytes.
    pub digest: u128,
    /// How many releases, records or other entries it holds.
    pub entries: u64,
}

/// Why a pipeline left a payload unfinished.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// The payload as a whole is invalid, or past a limit. The engine asks again if that might help, and otherwise
    /// sets its bytes aside.
    #[error(transparent)]
    Rejected(#[from] FileError),
    /// The sample is full, or the crawl is stopping.
    #[error("the crawl is stopping")]
    Stopped,
    /// This machine failed to write or read, or the download broke.
    #[error(transparent)]
    Io(#[from] io::Error),
}
