//! Finds the files that a command's arguments name.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::interrupt::swept;
use crate::cli::summary::count;
use crate::engine::journal::Journal;
use crate::engine::{Summary, directory};
use crate::model::Body;

/// In a folder, the files that may hold JSON.
const EXTENSIONS: [&str; 9] = ["json", "jsonl", "ndjson", "gz", "tgz", "bz2", "tar", "zip", "rar"];

/// The name of standard input.
const STDIN: &str = "-";

/// The files that the arguments name: in order, with each folder's in the order of their names.
pub(super) fn list(arguments: &[PathBuf], crawls: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for argument in arguments {
        let path = locate(argument, crawls)?;
        if path.is_dir() {
            if Summary::read(&path).is_ok_and(|crawl| !crawl.is_complete()) {
                tracing::warn!("the crawl in {} isn't complete; `crawl status` says why", path.display());
            }
            files.extend(within(&path).with_context(|| format!("can't read the folder {}", path.display()))?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

/// A path as it is, or for a spider's name, its latest crawl in `crawls`.
fn locate(argument: &Path, crawls: &Path) -> Result<PathBuf> {
    let is_word = argument.extension().is_none() && argument.components().count() == 1;
    let path = match argument.metadata() {
        Err(_) if argument == Path::new(STDIN) => argument.into(),
        Err(_) if is_word => directory::find(argument, crawls)?,
        found => found.map(|_| argument.to_owned()).with_context(|| format!("can't read {}", argument.display()))?,
    };
    if Journal::open(&path).and_then(|journal| journal.header()).is_ok_and(|header| header.kind.keyed().is_some()) {
        let message =
            format!("{} holds keyed records, not OCDS. `crawl export` checks and writes them.", path.display());
        return Err(crate::cli::Usage(message).into());
    }
    Ok(path)
}

/// The data files in a folder and beneath it. Hidden ones, such as a crawl's bookkeeping, aren't data.
fn within(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders, mut others) = (Vec::new(), vec![folder.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            let extension = path.extension().unwrap_or_default();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.file_type()?.is_dir() {
                folders.push(path);
            } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
                files.push(path);
            } else {
                others += 1;
            }
        }
    }
    if others > 0 {
        let (folder, others) = (folder.display(), count(others, "files"));
        tracing::warn!("{folder}: passed over {others} not named as JSON or an archive");
    }
    // A crawl scatters its pages over subfolders, and their order decides between releases of one date.
    files.sort_by_cached_key(|path| {
        (natural_order(&path.file_name().unwrap_or_default().to_string_lossy()), path.clone())
    });
    Ok(files)
}

/// A key that sorts `page-2` before `page-10`: each run of digits comes after its length.
fn natural_order(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run.first().is_some_and(u8::is_ascii_digit) {
            key.extend([b'0', u8::try_from(run.len()).unwrap_or(u8::MAX)]);
        }
        key.extend(run);
    }
    key
}

/// A file's name for messages, and its bytes. A pipe is copied to a temporary file, to be read more than once.
pub(super) fn open(path: &Path) -> Result<(String, Body)> {
    if path == Path::new(STDIN) {
        if io::stdin().is_terminal() {
            bail!("standard input is a terminal: pipe data in, or name a file");
        }
        return Ok(("standard input".into(), spool(io::stdin().lock())?));
    }
    let name = path.display().to_string();
    let file = fs::File::open(path).with_context(|| format!("can't read {name}"))?;
    let body = if file.metadata()?.is_file() { Body::file(path) } else { spool(file)? };
    Ok((name, body))
}

fn spool(mut pipe: impl io::Read) -> Result<Body> {
    let copied = swept(NamedTempFile::new).and_then(|mut file| io::copy(&mut pipe, &mut file).map(|_| file));
    let file = copied.context("can't copy the input to a temporary file; TMPDIR says where that goes")?;
    Ok(Body::temporary(file.into_temp_path()))
}
