//! The file that a large download goes to, which a pipeline can follow while it grows.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::Body;

/// Where one request's body goes once it is too large for memory.
///
/// The file outlives a broken attempt and a killed process. Beside it is the version of the answer that it is part of,
/// so that the download can continue.
#[derive(Debug)]
pub struct Spool {
    path: PathBuf,
    threshold: usize,
    /// Whether the file was there already. For most requests it never is, and isn't looked for again.
    inherited: bool,
    progress: Mutex<Progress>,
    grown: Condvar,
    begun: Notify,
}

#[derive(Debug, Default)]
struct Progress {
    attempt: u32,
    written: u64,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Broken,
    Arriving,
    Whole,
}

/// Appends to a spool. Dropped before [`SpoolWriter::finish`], it leaves the download broken.
#[derive(Debug)]
pub struct SpoolWriter {
    spool: Arc<Spool>,
    file: fs::File,
}

/// One attempt's view of a spool.
#[derive(Clone, Debug)]
pub(super) struct Follower {
    spool: Arc<Spool>,
    attempt: u32,
}

impl Spool {
    /// A spool at `path`, for a body of more than `threshold` bytes.
    pub fn new(path: PathBuf, threshold: usize) -> Arc<Self> {
        let (inherited, progress) = (path.exists(), Mutex::default());
        Arc::new(Self { path, threshold, inherited, progress, grown: Condvar::new(), begun: Notify::new() })
    }

    /// The size past which a body leaves memory.
    pub fn threshold(&self) -> usize {
        self.threshold
    }

    /// How much an earlier attempt got, and of which version, if the download can continue from there.
    pub fn partial(&self) -> Option<(u64, String)> {
        if !self.inherited && !self.was_used() {
            return None;
        }
        let version = fs::read_to_string(self.version_path()).ok().filter(|version| !version.is_empty())?;
        Some((fs::metadata(&self.path).ok()?.len(), version)).filter(|(size, _)| *size > 0)
    }

    /// Starts the file afresh. With a `version`, a later attempt can continue it.
    pub fn restart(self: &Arc<Self>, version: Option<&str>) -> io::Result<SpoolWriter> {
        self.discard();
        fs::create_dir_all(self.path.parent().unwrap_or(Path::new(".")))?;
        let writer = self.append()?;
        version.map_or(Ok(()), |version| fs::write(self.version_path(), version))?;
        Ok(writer)
    }

    /// Continues the file.
    pub fn append(self: &Arc<Self>) -> io::Result<SpoolWriter> {
        let file = fs::File::options().create(true).append(true).open(&self.path)?;
        let written = file.metadata()?.len();
        self.update(|progress| *progress = Progress { attempt: progress.attempt + 1, written, phase: Phase::Arriving });
        self.begun.notify_one();
        Ok(SpoolWriter { spool: self.clone(), file })
    }

    /// Waits until a body starts to arrive here, and gives it.
    pub async fn arriving(self: &Arc<Self>) -> Body {
        self.begun.notified().await;
        Body::arriving(Follower { spool: self.clone(), attempt: self.progress.lock().attempt })
    }

    /// Whether a body has gone here in this process.
    pub fn was_used(&self) -> bool {
        self.progress.lock().attempt > 0
    }

    /// Removes the file and its version, if they are there.
    pub fn discard(&self) {
        for path in [&self.version_path(), &self.path] {
            fs::remove_file(path).ok();
        }
    }

    fn version_path(&self) -> PathBuf {
        self.path.with_added_extension("version")
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.lock());
        self.grown.notify_all();
    }
}

impl SpoolWriter {
    /// Adds the next bytes.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.spool.update(|progress| progress.written += bytes.len() as u64);
        Ok(())
    }

    /// Marks the body as whole, and gives it.
    pub fn finish(self) -> Body {
        self.spool.update(|progress| progress.phase = Phase::Whole);
        Body::arriving(Follower { spool: self.spool.clone(), attempt: self.spool.progress.lock().attempt })
    }
}

impl Drop for SpoolWriter {
    fn drop(&mut self) {
        self.spool.update(|progress| {
            if progress.phase == Phase::Arriving {
                progress.phase = Phase::Broken;
            }
        });
    }
}

impl Follower {
    pub(super) fn path(&self) -> &Path {
        &self.spool.path
    }

    pub(super) fn reader(&self) -> io::Result<impl Read + Send + use<>> {
        Ok(FollowingReader { follower: self.clone(), file: fs::File::open(self.path())?, position: 0 })
    }

    pub(super) fn wait(&self) -> io::Result<&Path> {
        self.wait_past(u64::MAX).map(|_| self.path())
    }

    pub(super) fn is_broken(&self) -> bool {
        self.is_over(&self.spool.progress.lock())
    }

    fn is_over(&self, progress: &Progress) -> bool {
        progress.attempt != self.attempt || progress.phase == Phase::Broken
    }

    /// Waits for bytes past `position`, or for the end, and gives the size so far.
    fn wait_past(&self, position: u64) -> io::Result<u64> {
        let mut progress = self.spool.progress.lock();
        loop {
            if self.is_over(&progress) {
                return Err(io::Error::new(io::ErrorKind::ConnectionAborted, "the download broke"));
            }
            if progress.written > position || progress.phase == Phase::Whole {
                return Ok(progress.written);
            }
            self.spool.grown.wait(&mut progress);
        }
    }
}

struct FollowingReader {
    follower: Follower,
    file: fs::File,
    position: u64,
}

impl Read for FollowingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ready = self.follower.wait_past(self.position)? - self.position;
        let count = (&self.file).take(ready).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
