//! Where a command's result goes: standard output, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

use super::interrupt::swept;
use crate::model::scratch_in;

const BUFFER: usize = 256 << 10;

/// The argument that says where to write.
#[derive(Debug, clap::Args)]
pub(in crate::cli) struct OutputArgs {
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A buffered destination. Dropped without [`Output::finish`], it writes no more, and leaves no file.
pub(in crate::cli) struct Output {
    name: String,
    buffer: Vec<u8>,
    sink: Box<dyn Write>,
    /// The hidden file that is being written, and the name that it will get.
    pending: Option<(TempPath, PathBuf)>,
}

impl From<Option<PathBuf>> for OutputArgs {
    fn from(output: Option<PathBuf>) -> Self {
        Self { output }
    }
}

impl OutputArgs {
    /// Opens the destination, so that a bad path is known before the work starts.
    pub fn open(self) -> Result<Output> {
        match self.output.filter(|path| path != Path::new("-")) {
            Some(path) => Output::file(&path).with_context(|| format!("can't write {}", path.display())),
            None => Ok(Output::new("standard output".into(), io::stdout(), None)),
        }
    }
}

impl Output {
    fn new(name: String, sink: impl Write + 'static, pending: Option<(TempPath, PathBuf)>) -> Self {
        Self { name, buffer: Vec::with_capacity(BUFFER), sink: Box::new(sink), pending }
    }

    fn file(path: &Path) -> io::Result<Self> {
        let name = path.display().to_string();
        let existing = fs::metadata(path).ok();
        // A device or pipe is written to, never replaced.
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Self::new(name, File::options().write(true).open(path)?, None));
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        let (file, hidden) = swept(|| scratch_in(folder, ".tmp"))?.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self::new(name, file, Some((hidden, target))))
    }

    /// Writes what is left, and puts a file in its place.
    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        drop(self.sink);
        let Some((hidden, target)) = self.pending else { return Ok(()) };
        hidden.persist(target).map_err(|failure| naming(&self.name, &failure.error))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == BUFFER {
            self.flush()?;
        }
        let count = bytes.len().min(BUFFER - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.sink.write_all(&self.buffer).and_then(|()| self.sink.flush());
        self.buffer.clear();
        written.map_err(|error| naming(&self.name, &error))
    }
}

fn naming(name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("can't write {name}: {error}"))
}
