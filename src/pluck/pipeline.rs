//! The pipeline of a pluck. Where the start of a download settles the matter, the rest is never fetched.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::{Plucked, Pointer};
use crate::json::{self, Problem};
use crate::model::settings::Limits;
use crate::model::{Body, Cause, Decode, Draft, File, FileError, Format, Halt, Kind, Pipeline, Scratch, Store};
use crate::pipelines::Stages;

/// A package's metadata usually comes first, and fits in this.
const GLANCE: u64 = 32 << 10;

/// Wraps a format's stages, and takes the value from the first package that they make.
pub struct Plucker {
    stages: Stages,
    pointer: Pointer,
    /// Whether a download starts with the package itself.
    is_plain: bool,
    max_bytes: Option<u64>,
    max_value: u64,
    /// The size of the last body that the spider read, which has therefore arrived whole.
    parsed: Mutex<Option<u64>>,
    plucked: OnceLock<Plucked>,
}

/// Looks into each package on its way to a store.
struct Looking<'a> {
    plucker: &'a Plucker,
    store: &'a dyn Store,
}

impl Plucker {
    pub(super) fn new(
        format: &Format,
        limits: Limits,
        pointer: Pointer,
        max_bytes: Option<u64>,
    ) -> Result<Self, String> {
        let keeps_start = |stage: &Decode| {
            matches!(
                stage,
                Decode::Resize
                    | Decode::SkipEmpty
                    | Decode::SkipEmptyArray
                    | Decode::LineDelimited
                    | Decode::Concatenated
            )
        };
        // A sample's first piece of a big package would lack the metadata that follows the entries.
        let needs_end =
            matches!(pointer, Pointer::Package(_)) && format.stages.iter().any(|s| matches!(s, Decode::Resize));
        Ok(Self {
            stages: Stages::new(format, limits, (!needs_end).then_some(u64::MAX))?,
            pointer,
            is_plain: matches!(format.kind, Kind::ReleasePackage | Kind::RecordPackage)
                && format.stages.iter().all(keeps_start),
            max_bytes: max_bytes.map(|size| size.min(limits.max_value)),
            max_value: limits.max_value,
            parsed: Mutex::default(),
            plucked: OnceLock::new(),
        })
    }

    /// What the first package had, once there has been one.
    pub fn plucked(&self) -> Option<&Plucked> {
        self.plucked.get()
    }

    /// What the start of a long body shows, if that is all that needs to be, or may be, read.
    fn glance(&self, body: &Body) -> io::Result<Option<Plucked>> {
        let usual = matches!(self.pointer, Pointer::Package(_)).then_some(GLANCE);
        let is_parsed = *self.parsed.lock() == Some(body.len());
        let Some(size) = self.max_bytes.or(usual).filter(|_| self.is_plain && !is_parsed) else { return Ok(None) };
        let mut head = Vec::new();
        body.reader()?.take(size.saturating_add(1)).read_to_end(&mut head)?;
        if head.len() as u64 <= size {
            return Ok(None);
        }
        // A number that was cut would pass for a whole one.
        head.truncate(head.iter().rposition(|byte| b",]}\"{[".contains(byte)).map_or(0, |last| last + 1));
        if head.starts_with(b"\xEF\xBB\xBF") {
            head.drain(..3);
        }
        if head.trim_ascii_start().first() != Some(&b'{') {
            return Ok(None);
        }
        Ok(match self.pointer.find(&head.into(), self.max_value) {
            (Plucked::Absent, Some(json::Error::Invalid { problem: Problem::CutShort, .. })) => {
                self.max_bytes.map(|_| Plucked::NotInInitialBytes)
            }
            (Plucked::Absent, _) | (_, None) => None,
            (value, Some(_)) => Some(value),
        })
    }
}

impl Pipeline for Plucker {
    fn process(&self, file: File, store: &dyn Store) -> Result<(), Halt> {
        let Some(value) = self.glance(&file.body)? else {
            return self.stages.process(file, &Looking { plucker: self, store });
        };
        self.plucked.get_or_init(|| value);
        // An empty file fills the sample, which ends the crawl.
        let (path, digest) = (store.scratch(&file.name)?.into_temp_path(), xxhash_rust::xxh3::xxh3_128(&[]));
        store.keep(Draft { name: file.name, place: String::new(), path, size: 0, digest, entries: 0 })
    }

    fn readable(&self, body: &Body, folder: &Path) -> io::Result<Body> {
        *self.parsed.lock() = Some(body.len());
        self.stages.readable(body, folder)
    }

    fn identify(&self, stored: &Path, visit: &mut dyn FnMut(&[u128]) -> io::Result<()>) -> io::Result<()> {
        self.stages.identify(stored, visit)
    }

    fn retain(
        &self,
        stored: &Path,
        wanted: &mut dyn FnMut(&[u128]) -> io::Result<bool>,
        out: &mut dyn Write,
    ) -> io::Result<u64> {
        self.stages.retain(stored, wanted, out)
    }
}

impl Store for Looking<'_> {
    fn keep(&self, draft: Draft) -> Result<(), Halt> {
        match self.plucker.pointer.find(&Body::file(&draft.path), self.plucker.max_value) {
            (value, None) => _ = self.plucker.plucked.get_or_init(|| value),
            (_, Some(error)) => return Err(FileError::new(Cause::Invalid, error.to_string()).into()),
        }
        self.store.keep(draft)
    }

    fn scratch(&self, name: &str) -> io::Result<Scratch> {
        self.store.scratch(name)
    }

    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        self.store.set_aside(error, bytes)
    }

    fn warn(&self, message: String) {
        self.store.warn(message);
    }

    fn proceed(&self) -> Result<(), Halt> {
        self.store.proceed()
    }
}
