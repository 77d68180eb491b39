//! A crawl directory whose files are made from another crawl's, and not fetched.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use url::Url;
use xxhash_rust::xxh3::xxh3_128;

use super::directory::{self, SCRATCH};
use super::journal::files::{self, Origin};
use super::journal::{Header, Journal, queue};
use super::{Ending, Error, Result, Summary};
use crate::model::{Draft, Request, scratch_in};

/// All its files belong to one request, for the crawl that they were made from.
const ORIGIN: Origin = Origin { request: 1, attempt: 1, run: 1 };

/// A derived crawl being written. It appears whole, in place of any earlier one, or not at all.
pub struct Derived {
    journal: Journal,
    staging: Staging,
    destination: PathBuf,
    ending: Ending,
}

/// A hidden folder beside the destination, which is removed when it is dropped.
struct Staging(PathBuf);

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).ok();
    }
}

impl Derived {
    /// Starts the directory of the same time as `source` among `crawls`. The caller holds the source's lock.
    pub fn create(source: &Summary, crawls: &Path, header: Header) -> Result<Self> {
        let name = source.directory.file_name().unwrap_or_default().to_string_lossy();
        let destination = crawls.join(&*name);
        let is_earlier_version = || Journal::open(&destination)?.header().map(|earlier| earlier.derived);
        if destination.exists() && !is_earlier_version().unwrap_or(false) {
            return Err(Error::Usage(format!("{} holds something else: move it away", destination.display())));
        }
        let staging = Staging(crawls.join(format!("{SCRATCH}{name}")));
        // A run that was killed leaves one.
        fs::remove_dir_all(&staging.0).ok();
        let directory = staging.0.join("new");
        fs::create_dir_all(&directory)?;
        let journal = Journal::create(&directory)?;
        let url = Url::from_directory_path(std::path::absolute(&source.directory)?);
        let url = url.map_err(|()| Error::Usage(format!("{} can't be named in a URL", source.directory.display())))?;
        journal.write(|tables| {
            tables.execute("INSERT INTO runs (started) VALUES (?)", [Timestamp::now().to_string()])?;
            queue::push(tables, ORIGIN.run, None, &[Request::get(url).stored()])?;
            queue::settle(tables, ORIGIN.request, ORIGIN.run, queue::State::Done, &Default::default())?;
            Header { derived: true, pass: ORIGIN.run, updating: false, all_started: source.complete, ..header }
                .write(tables)
        })?;
        let lacking =
            || Ending::GaveUp(format!("it was made from {}, which is incomplete", source.directory.display()));
        Ok(Self { journal, staging, destination, ending: if source.complete { Ending::Finished } else { lacking() } })
    }

    /// Stores a data file.
    pub fn add(&self, name: String, bytes: &[u8], entries: u64) -> Result<()> {
        let path = self.journal.path(&name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut scratch = scratch_in(self.journal.directory(), ".tmp")?;
        scratch.write_all(bytes)?;
        let (size, digest) = (bytes.len() as u64, xxh3_128(bytes));
        let draft = Draft { name, place: String::new(), path: scratch.into_temp_path(), size, digest, entries };
        self.journal.write(|tables| files::insert(tables, &draft.name, &draft, ORIGIN, false))?;
        Ok(draft.path.persist(path).map_err(std::io::Error::from)?)
    }

    /// Puts the directory in place, and says where that is.
    pub fn finish(self) -> Result<PathBuf> {
        let Self { journal, staging, destination, ending } = self;
        let values = (Timestamp::now().to_string(), serde_json::to_string(&ending)?);
        journal.write(|tables| Ok(tables.execute("UPDATE runs SET ended = ?, ending = ?", values)?))?;
        let directory = journal.directory().to_owned();
        drop(journal);
        if destination.exists() {
            drop(directory::lock(&destination)?);
            fs::rename(&destination, staging.0.join("old"))?;
        }
        fs::rename(directory, &destination)?;
        Ok(destination)
    }
}
