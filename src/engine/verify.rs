//! Compares a crawl directory with its journal. No file is synced by itself, so this is what finds a power cut's losses.

use std::fs;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::directory::{self, SCRATCH, SET_ASIDE};
use super::journal::files::{self, Origin};
use super::journal::{Journal, StoredFile, errors};
use super::{Result, superseded};
use crate::model::{Cause, FileError};

/// Rereads every data file, and marks each missing or damaged one as a failure of its request, so that a resumed crawl
/// fetches it again. Returns how many it marked.
pub fn verify(directory: &Path) -> Result<u64> {
    let journal = Journal::open(directory)?;
    let _lock = directory::lock(directory)?;
    mark_damaged(&journal)
}

/// Mends what a kill or a power cut left, if the last run didn't end cleanly.
pub(super) fn recover(journal: &Journal) -> Result<()> {
    let unclean: Option<String> = journal.read(|tables| {
        let sql = "SELECT min(started) FROM runs
                   WHERE id > (SELECT coalesce(max(id), 0) FROM runs WHERE ending ->> 'reason' <> 'fatal')";
        Ok(tables.query_row(sql, [], |row| row.get(0))?)
    })?;
    let Some(since) = unclean.and_then(|time| time.parse().ok()) else { return Ok(()) };
    tracing::info!("the last run didn't end cleanly: checking its files");
    sweep(journal, since)?;
    mark_damaged(journal).map(drop)
}

/// Removes half-written files, and sets aside those that were put in place after the journal's last commit.
fn sweep(journal: &Journal, since: Timestamp) -> Result<()> {
    let root = journal.directory();
    // Some file systems keep times only to two seconds.
    let since = UNIX_EPOCH + Duration::from_secs(since.as_second().unsigned_abs().saturating_sub(2));
    let folders = directory::children(root).filter(|folder| folder.file_name().is_some_and(|name| name.len() == 3));
    for path in folders.flat_map(|folder| directory::children(&folder)).chain(directory::children(root)) {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        if name.starts_with(SCRATCH) {
            fs::remove_file(&path)?;
        } else if path == journal.path(name)
            && journal.read(|tables| files::named(tables, name))?.is_none()
            // An older file is another tool's, in a directory that it shares with us.
            && (name.contains(superseded::MARK) || fs::metadata(&path)?.modified()? >= since)
        {
            fs::create_dir_all(root.join(SET_ASIDE))?;
            fs::rename(&path, root.join(SET_ASIDE).join(format!(".unlisted-{:032x}", digest(&path)?)))?;
        }
    }
    Ok(())
}

fn mark_damaged(journal: &Journal) -> Result<u64> {
    let (mut all, mut marked) = (journal.files_where("id > ?1 AND digest IS NOT NULL", 0, 0), 0);
    loop {
        let batch: Vec<_> = all.by_ref().take(512).collect::<Result<_>>()?;
        if batch.is_empty() {
            return Ok(marked);
        }
        let fault = |file: &StoredFile| match digest(&journal.path(&file.name)) {
            Ok(found) if Some(found) == file.digest => None,
            Ok(_) => Some("the stored file is damaged: it doesn't match its digest".to_owned()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some("the stored file is missing".to_owned()),
            Err(error) => Some(format!("the stored file can't be read: {error}")),
        };
        let faults: Vec<_> = batch.par_iter().filter_map(|file| Some((file, fault(file)?))).collect();
        marked += faults.len() as u64;
        faults.into_iter().try_for_each(|(file, message)| mark(journal, file, message))?;
    }
}

fn mark(journal: &Journal, file: &StoredFile, message: String) -> Result<()> {
    journal.write(|tables| {
        tables.execute("UPDATE files SET digest = NULL WHERE id = ?", [file.id])?;
        let error = FileError::new(Cause::Damaged, message).at(crate::model::layout::data_path(&file.name));
        if file.kept {
            // No request can mend it, so it belongs to none, and stays reported.
            let message = format!("{}, and the source no longer has its entries", error.message);
            return errors::insert(
                tables,
                Origin { request: 0, attempt: 0, run: 0 },
                &FileError { message, ..error },
                None,
            );
        }
        let failed = "UPDATE requests SET state = iif(state = 0, 0, 2), etag = NULL, last_modified = NULL WHERE id = ?";
        tables.execute(failed, [file.request])?;
        errors::insert(tables, Origin { request: file.request, attempt: 0, run: 0 }, &error, None)
    })
}

/// The XXH3-128 of a file.
pub(crate) fn digest(path: &Path) -> io::Result<u128> {
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::with_capacity(1 << 16, fs::File::open(path)?), &mut hasher)?;
    Ok(hasher.digest128())
}
