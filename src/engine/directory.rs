//! Crawl directories: their names, their locks, and finding the one that a user means.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::civil::DateTime;

use super::{Error, Result, journal};
use crate::model::did_you_mean;
use crate::model::layout::CRAWL_NAME;

const LOCK: &str = ".crawl-lock";
/// Holds downloads that are too large for memory, until they are stored.
pub(super) const PARTIAL: &str = ".partial";
/// Holds the bytes of what couldn't be stored as data.
pub const SET_ASIDE: &str = ".set-aside";
/// Starts the name of a file that is being written.
pub(super) const SCRATCH: &str = ".scratch-";

/// The directory of the crawl that began at `time`, among a spider's `crawls`.
pub fn at(crawls: &Path, time: DateTime) -> PathBuf {
    crawls.join(time.strftime(CRAWL_NAME).to_string())
}

/// The time that a crawl directory is named after.
pub fn time_of(directory: &Path) -> Option<DateTime> {
    DateTime::strptime(CRAWL_NAME, directory.file_name()?.to_str()?).ok()
}

/// Makes a new directory, for `time` or the first free second after it, so that two crawls never share one by chance.
pub fn create(crawls: &Path, mut time: DateTime) -> io::Result<PathBuf> {
    fs::create_dir_all(crawls)?;
    loop {
        let directory = at(crawls, time);
        match fs::create_dir(&directory) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                time = time.checked_add(Duration::from_secs(1)).map_err(io::Error::other)?;
            }
            outcome => return outcome.map(|()| directory),
        }
    }
}

/// A spider's crawl directories, newest first. Those that other tools made have no journal.
pub fn all(crawls: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = children(crawls).filter(|path| time_of(path).is_some() && path.is_dir()).collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

/// A spider's crawl directories that have a journal, newest first.
pub fn journalled(crawls: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    all(crawls).into_iter().filter(|directory| journal::exists(directory))
}

/// A spider's newest crawl that has a journal, or else its newest.
pub fn latest(crawls: &Path) -> Option<PathBuf> {
    journalled(crawls).next().or_else(|| all(crawls).into_iter().next())
}

/// The crawl that a user means by a crawl directory, a spider's directory, or a spider's name under `output`.
pub fn find(crawl: &Path, output: &Path) -> Result<PathBuf> {
    if journal::exists(crawl) || (crawl.is_dir() && time_of(crawl).is_some()) {
        return Ok(crawl.to_owned());
    }
    latest(&output.join(crawl)).or_else(|| latest(crawl)).ok_or_else(|| {
        let names: Vec<_> = children(output).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
        let hint = did_you_mean(&crawl.to_string_lossy(), names.iter().map(String::as_str).filter(|n| crawl != *n));
        let (crawl, output) = (crawl.display(), output.display());
        Error::Usage(format!("{crawl} isn't a crawl directory, nor a spider with a crawl in {output}.{hint}"))
    })
}

/// What is in a folder, or nothing if it can't be read.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Takes the directory for this process, until the file is dropped or the process dies.
pub(super) fn lock(directory: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(directory.join(LOCK))?;
    // `is_locked` holds the lock for an instant.
    for _ in 0..10 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            outcome => return Ok(outcome.map(|()| file).map_err(io::Error::from)?),
        }
    }
    Err(Error::Locked(directory.to_owned()))
}

/// Whether a crawl is running in the directory.
pub fn is_locked(directory: &Path) -> bool {
    File::open(directory.join(LOCK)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
