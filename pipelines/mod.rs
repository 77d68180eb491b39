//! The stages that turn a payload into data files. They stream, and never build a JSON value to move data.
//!
//! | Stage | Does |
//! | --- | --- |
//! | `unpack` | opens archives and compressed files, known by their content |
//! | `encoding` | drops a byte order mark, and makes text UTF-8 |
//! | `unflatten` | turns a spreadsheet into a package |
//! | `repair` | mends the faults that a spider declares |
//! | `split` | cuts a file into lines or concatenated values |
//! | `root_path` | goes to the data within each |
//! | `validate` | checks that it is JSON, and of the declared kind |
//! | `package` | wraps, merges and resizes |
//! | `keyed` | in place of those two, checks keyed records by their mapping and schema |
//! | `plain` | keeps a plain file as it is, in place of all those |
//! | `store` | writes files, and their digests |
//!
//! The first four hand on bytes, as does a program's own [`Stage`](crate::model::Stage). The rest share one walk of
//! the JSON, which `document` leads.

mod document;
mod encoding;
mod entries;
mod filter;
mod identity;
mod job;
mod keyed;
mod names;
mod package;
mod peek;
mod plain;
mod recipe;
mod repair;
mod root_path;
mod split;
mod store;
#[cfg(test)]
mod tests;
mod unflatten;
mod unpack;
mod validate;

use std::io::{self, Write};
use std::path::Path;

pub use entries::{Entry, Found, Package, Place, read_entries};
use job::{Folder, Job};
pub use peek::{Glimpse, peek};
use recipe::Recipe;

use crate::model::settings::Limits;
use crate::model::{Body, Fault, File, Format, Halt, Pipeline, Store};

/// The pipeline for one format.
#[derive(Debug)]
pub struct Stages {
    recipe: Recipe,
    limits: Limits,
    sample: Option<u64>,
}

impl Stages {
    /// Checks a format. With a `sample`, no package holds more than that many entries, and each is kept once it is full.
    pub fn new(format: &Format, limits: Limits, sample: Option<u64>) -> Result<Self, String> {
        Ok(Self {
            recipe: Recipe::new(format, limits).map_err(|mistake| format!("{}{mistake}", format.written_at))?,
            limits,
            sample: sample.filter(|size| *size > 0),
        })
    }
}

impl Pipeline for Stages {
    /// Applies only the format's encoding and its repairs of text, so that a spider can read the body as JSON.
    ///
    /// A body that isn't JSON, such as an archive or a web page, comes back as it is, as does any body if the format has
    /// no such stage. A large result goes to a hidden file in `folder`. Converted text starts with a UTF-8 byte order
    /// mark, so that the pipeline doesn't convert it again.
    fn readable(&self, body: &Body, folder: &Path) -> io::Result<Body> {
        match self.recipe.mend(body, &Folder(folder)) {
            Ok(mended) => Ok(mended.unwrap_or_else(|| body.clone())),
            Err(fault) => Err(into_io(fault)),
        }
    }

    fn process(&self, file: File, store: &dyn Store) -> Result<(), Halt> {
        Job { stages: self, payload: &file, store }.run()
    }

    fn identify(&self, stored: &Path, visit: &mut dyn FnMut(&[u128]) -> io::Result<()>) -> io::Result<()> {
        identity::retain(self, stored, &mut |identities| visit(identities).map(|()| false), &mut io::sink()).map(drop)
    }

    fn retain(
        &self,
        stored: &Path,
        wanted: &mut dyn FnMut(&[u128]) -> io::Result<bool>,
        out: &mut dyn Write,
    ) -> io::Result<u64> {
        identity::retain(self, stored, wanted, out)
    }
}

fn into_io(fault: Fault) -> io::Error {
    match fault {
        Fault::Halt(Halt::Io(error)) => error,
        other => io::Error::new(io::ErrorKind::InvalidData, other.to_string()),
    }
}
