//! Makes a file or folder appear whole or not at all, and never in the place of someone else's.
//!
//! An export is known to be ours by its stamp, a digest of its files' names, sizes and times, which is kept in the
//! crawl directory. So the rule is the same for every format, and a file that has been edited since is no longer ours.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail};
use xxhash_rust::xxh3::Xxh3;

use super::{FileFormat, Replace};
use crate::engine::directory::children;

/// Holds a stamp on each line. The number is its format's version.
const STAMPS: &str = ".crawl-exports-1";

/// A file or folder to export to.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub format: FileFormat,
    pub path: &'a Path,
    pub replace: Replace,
    /// The folder of the crawls whose exports are ours.
    pub crawls: &'a Path,
}

/// A hidden folder beside the destination, which goes when this is dropped.
pub(super) struct Staging {
    folder: PathBuf,
    target: PathBuf,
    _lock: File,
}

impl Destination<'_> {
    /// Fails if something is there that mustn't be replaced.
    fn check(&self) -> Result<()> {
        let Ok(existing) = self.path.metadata() else { return Ok(()) };
        let is_table =
            |path: &Path| path.is_file() && path.extension() == self.format.table_extension().map(OsStr::new);
        if existing.is_dir() && self.format.table_extension().is_some() {
            if let Some(other) = contents(self.path).into_iter().find(|path| !is_table(path)) {
                bail!("it is a folder that holds {}, and so is never replaced: choose another name", other.display());
            }
            if children(self.path).next().is_none() {
                return Ok(());
            }
        } else if !existing.is_file() {
            bail!("it isn't a plain file, and so is never replaced: choose another name, or - for standard output");
        }
        let stamp = stamp(self.path)?;
        let has_stamp = |crawl: PathBuf| fs::read_to_string(crawl.join(STAMPS)).is_ok_and(|all| all.contains(&stamp));
        if self.replace == Replace::Ours && !children(self.crawls).any(has_stamp) {
            bail!("it exists, and isn't an unchanged export of this spider. To replace it, add --force");
        }
        Ok(())
    }

    /// Checks the destination, and makes a place to write it in. What a killed export left there is cleared.
    pub(super) fn stage(&self) -> Result<Staging> {
        self.check()?;
        let target = fs::canonicalize(self.path).or_else(|_| std::path::absolute(self.path))?;
        let name = target.file_name().context("it has no name")?.to_string_lossy();
        let folder = target.with_file_name(format!(".{}.crawl-partial", &name[..name.floor_char_boundary(200)]));
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join(".lock"))?;
        lock.try_lock().context("another export is writing it")?;
        let staging = Staging { folder, target, _lock: lock };
        contents(&staging.folder)
            .iter()
            .try_for_each(|path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)))?;
        Ok(staging)
    }

    /// Puts the finished export in place, and notes in `crawl` that it is ours.
    pub(super) fn commit(&self, staging: Staging, crawl: &Path) -> Result<()> {
        self.check()?;
        let (new, old, target) = (staging.path(), staging.folder.join("old"), &staging.target);
        if let Some(existing) = target.metadata().ok().filter(|existing| existing.is_dir() == new.is_dir()) {
            fs::set_permissions(&new, existing.permissions())?;
        }
        // Only a file can be renamed over another.
        let is_moved = new.is_dir() && target.exists();
        if is_moved {
            fs::rename(target, &old)?;
        }
        fs::rename(&new, target).inspect_err(|_| drop(is_moved.then(|| fs::rename(&old, target))))?;
        let note = |mut stamps: File| writeln!(stamps, "{}", stamp(target)?);
        if let Err(error) = File::options().create(true).append(true).open(crawl.join(STAMPS)).and_then(note) {
            tracing::debug!("the export can't be noted in the crawl, so replacing it will need --force: {error}");
        }
        Ok(())
    }
}

impl Staging {
    /// Where to write the export.
    pub fn path(&self) -> PathBuf {
        self.folder.join("new")
    }

    /// A temporary file, on the disk that has room for the export.
    pub fn spool(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.folder)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).ok();
    }
}

/// What a folder holds, in order, less the hidden files that file managers and editors leave.
fn contents(folder: &Path) -> Vec<PathBuf> {
    let is_litter = |path: &Path| path.is_file() && super::is_hidden(path);
    let mut paths: Vec<_> = children(folder).filter(|path| !is_litter(path)).collect();
    paths.sort();
    paths
}

fn stamp(path: &Path) -> io::Result<String> {
    let mut digest = Xxh3::new();
    for file in if path.is_dir() { contents(path) } else { vec![fs::canonicalize(path)?] } {
        let metadata = file.metadata()?;
        let time = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        write!(digest, "{}/{}/{time}/", file.file_name().unwrap_or_default().display(), metadata.len())?;
    }
    Ok(format!("{:032x}", digest.digest128()))
}
