//! Reads the sheets of a file or folder into the store.

mod csv;
mod ods;
mod text;
mod xlsx;

use std::fs;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use rayon::prelude::*;
use zip::ZipArchive;

use super::sheet::{Sheet, Store};
use super::{Result, Source, UnflattenError};
use crate::model::Seekable;
use crate::model::settings::{Limits, past_limit};

/// How other files begin, in lower case, and what to say of them. Read as CSV, they would give nonsense.
const NOT_TABLES: [(&[u8], &str); 9] = [
    (b"\xd0\xcf\x11\xe0", "it is an XLS workbook, or has a password: save it as XLSX, ODS or CSV, with no password"),
    (b"\x1f\x8b", "it is compressed: unpack it, or use `crawl get --unflatten`"),
    (b"%pdf-", "it is a PDF, not a spreadsheet"),
    (b"<!doctype", WEB_PAGE),
    (b"<html", WEB_PAGE),
    (b"<?xml", "it is XML: save it as XLSX, ODS or CSV"),
    (b"{\"", JSON),
    (b"{\n", JSON),
    (b"[{", JSON),
];
const WEB_PAGE: &str = "it is a web page, not a spreadsheet: check the link that it came from";
const JSON: &str = "it is JSON, not a spreadsheet";

pub struct Reader<'a> {
    pub store: &'a Store<'a>,
    pub encoding: Option<&'static Encoding>,
    pub limits: Limits,
}

impl Reader<'_> {
    pub fn read(&self, source: Source<'_>) -> Result<Vec<Sheet>> {
        match source {
            Source::Path(path) if path.is_dir() => self.read_folder(path),
            Source::Path(path) => self.read_path(&path.to_string_lossy(), path),
            Source::Body { name, body } => {
                match body.seekable().map_err(|cause| UnflattenError::reading(name, cause))? {
                    Seekable::Memory(bytes) => self.read_file(name, Cursor::new(bytes)),
                    Seekable::File(path) => self.read_path(name, &path),
                }
            }
        }
    }

    fn read_folder(&self, folder: &Path) -> Result<Vec<Sheet>> {
        let name = folder.to_string_lossy();
        let paths = csv_files(folder).map_err(|cause| UnflattenError::reading(&name, cause))?;
        if paths.is_empty() {
            return Err(UnflattenError::invalid(&name, "the folder has no .csv files; for a workbook, name the file"));
        }
        let files = paths.par_iter().map(|path| self.read_path(&path.to_string_lossy(), path));
        Ok(files.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn read_path(&self, name: &str, path: &Path) -> Result<Vec<Sheet>> {
        let file = open_seekable(path).map_err(|cause| UnflattenError::reading(name, cause))?;
        self.read_file(name, BufReader::with_capacity(text::CHUNK, file))
    }

    fn read_file(&self, name: &str, mut input: impl BufRead + Seek) -> Result<Vec<Sheet>> {
        let start = input.fill_buf().map_err(|cause| UnflattenError::reading(name, cause))?;
        if start.starts_with(b"PK\x03\x04") {
            return self.read_workbook(name, input);
        }
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
        let begins_with = |mark: &[u8]| start.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
        if let Some((_, reason)) = NOT_TABLES.iter().find(|(mark, _)| begins_with(mark)) {
            return Err(UnflattenError::invalid(name, reason));
        }
        if ["xlsx", "xlsm", "ods"].iter().any(|extension| has_extension(Path::new(name), extension)) {
            return Err(UnflattenError::invalid(name, "it isn't a workbook; if it is CSV, end its name in .csv"));
        }
        Ok(vec![csv::read(name, input, self.encoding, self.store)?])
    }

    fn read_workbook(&self, name: &str, mut input: impl Read + Seek) -> Result<Vec<Sheet>> {
        let size = input.seek(io::SeekFrom::End(0)).map_err(|cause| UnflattenError::reading(name, cause))?;
        let mut allowance = Allowance::new(size, self.limits);
        let archive = ZipArchive::new(input).map_err(|cause| UnflattenError::damaged(name, cause))?;
        if archive.index_for_name(ods::CONTENT).is_some() {
            ods::read(name, archive, &mut allowance, self.store)
        } else if archive.index_for_name(xlsx::CONTENT_TYPES).is_some() {
            xlsx::read(name, archive, &mut allowance, self.store)
        } else {
            let reason = "it is a ZIP archive, not a workbook: unpack it, or use `crawl get --unflatten`";
            Err(UnflattenError::invalid(name, reason))
        }
    }
}

/// Opens a file. A pipe can be read only once, so it is copied first.
fn open_seekable(path: &Path) -> io::Result<fs::File> {
    let mut file = fs::File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file, &mut copy)?;
    copy.rewind()?;
    Ok(copy)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A folder's `*.csv`, by name. Hidden files are passed over, such as those that macOS and editors leave.
fn csv_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        paths.extend(Some(entry.path()).filter(|path| !is_hidden && has_extension(path, "csv") && !path.is_dir()));
    }
    paths.sort_by(|path, other| (path.file_stem(), path).cmp(&(other.file_stem(), other)));
    Ok(paths)
}

/// How far a workbook may expand. It is a ZIP file, and has an archive's limits.
struct Allowance {
    limit: u64,
    setting: &'static str,
    spent: u64,
}

impl Allowance {
    fn new(size: u64, limits: Limits) -> Self {
        let (limit, setting) = limits.expansion(size);
        Self { limit, setting, spent: 0 }
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limit {
            return Err(UnflattenError::Limit(past_limit("the expanded workbook", self.limit, self.setting)));
        }
        Ok(())
    }
}
