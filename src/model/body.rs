//! The bytes of a response or file, wherever they are.

use std::fs;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tempfile::TempPath;

use super::spool::Follower;

/// Bytes in memory, in a file, or in a download that is still arriving. It is cheap to clone, and can be read again.
#[derive(Clone, Debug)]
pub struct Body(Source);

#[derive(Clone, Debug)]
enum Source {
    Memory(Bytes),
    File(PathBuf),
    Temporary(Arc<TempPath>),
    Arriving(Follower),
}

/// A whole body, for a reader that must jump about in it.
#[derive(Clone, Debug)]
pub enum Seekable {
    /// It is in memory.
    Memory(Bytes),
    /// It is in this file, for as long as its [`Body`] lives.
    File(PathBuf),
}

impl Body {
    /// The contents of a file, which is only read.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(Source::File(path.as_ref().to_owned()))
    }

    /// The contents of a file that is removed with the last clone.
    pub fn temporary(path: TempPath) -> Self {
        Self(Source::Temporary(Arc::new(path)))
    }

    pub(super) fn arriving(follower: Follower) -> Self {
        Self(Source::Arriving(follower))
    }

    /// Its bytes, if they are in memory already.
    pub fn in_memory(&self) -> Option<&Bytes> {
        match &self.0 {
            Source::Memory(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Its size in bytes: so far, if it is still arriving.
    pub fn len(&self) -> u64 {
        let on_disk = |path: &Path| fs::metadata(path).map_or(0, |metadata| metadata.len());
        match &self.0 {
            Source::Memory(bytes) => bytes.len() as u64,
            Source::File(path) => on_disk(path),
            Source::Temporary(path) => on_disk(path),
            Source::Arriving(follower) => on_disk(follower.path()),
        }
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads it from the start. While it is still arriving, a read waits for more, and fails if the download does.
    pub fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.0 {
            Source::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Source::File(path) => Box::new(fs::File::open(path)?),
            Source::Temporary(path) => Box::new(fs::File::open(&**path)?),
            Source::Arriving(follower) => Box::new(follower.reader()?),
        })
    }

    /// Waits until it has all arrived, and says where it is.
    pub fn seekable(&self) -> io::Result<Seekable> {
        Ok(match &self.0 {
            Source::Memory(bytes) => Seekable::Memory(bytes.clone()),
            Source::File(path) => Seekable::File(path.clone()),
            Source::Temporary(path) => Seekable::File(path.to_path_buf()),
            Source::Arriving(follower) => Seekable::File(follower.wait()?.to_owned()),
        })
    }

    /// Whether it is a download's own file, which nothing will change once it is whole.
    pub fn is_download(&self) -> bool {
        matches!(self.0, Source::Arriving(_))
    }

    /// Whether it belongs to a download that broke. What went wrong in reading it then says nothing about the data.
    pub fn is_broken(&self) -> bool {
        matches!(&self.0, Source::Arriving(follower) if follower.is_broken())
    }

    /// Its last `count` bytes, or all of it if it has fewer.
    pub fn tail(&self, count: usize) -> io::Result<Bytes> {
        match self.seekable()? {
            Seekable::Memory(bytes) => Ok(bytes.slice(bytes.len().saturating_sub(count)..)),
            Seekable::File(path) => {
                let (mut file, mut tail) = (fs::File::open(path)?, Vec::new());
                file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(count as u64)))?;
                file.read_to_end(&mut tail).map(|_| tail.into())
            }
        }
    }

    /// All of it, in memory, whatever its size.
    pub fn bytes(&self) -> io::Result<Bytes> {
        match self.seekable()? {
            Seekable::Memory(bytes) => Ok(bytes),
            Seekable::File(path) => fs::read(path).map(Bytes::from),
        }
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self(Source::Memory(bytes.into()))
    }
}
