//! What a decoding stage is given, and gives back.

use std::fmt::Debug;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use bytes::Bytes;

use super::{Body, Cause, FileError, Halt, Scratch};

/// Turns the bytes of one file into other bytes. It comes after archives are opened and text is made UTF-8, and before
/// the JSON is split and validated. A program puts its own in a format with [`Decode::Custom`](super::Decode::Custom).
///
/// ```
/// use std::io::Read;
/// use crawl::model::{Content, Fault, Stage, Workspace};
///
/// #[derive(Debug)]
/// struct DropGuard;
///
/// impl Stage for DropGuard {
///     fn apply(&self, input: Content, _: &dyn Workspace) -> Result<Content, Fault> {
///         Ok(input.map(|mut reader| reader.read_exact(&mut [0; 4]).map(|()| reader)))
///     }
///
///     fn change(&self) -> Option<String> {
///         Some("The four bytes that guard each file against script injection are removed.".into())
///     }
/// }
/// ```
pub trait Stage: Debug + Send + Sync {
    /// Gives what the file becomes. To keep memory constant, stream with [`Content::map`] or write a scratch file.
    fn apply(&self, input: Content, workspace: &dyn Workspace) -> Result<Content, Fault>;

    /// A sentence for `show`, if it changes what was published.
    fn change(&self) -> Option<String> {
        None
    }
}

/// What a stage may ask of the crawl.
pub trait Workspace: Sync {
    /// A new, empty, hidden file.
    fn scratch(&self) -> Result<Scratch, Halt>;

    /// Notes something that is no failure.
    fn warn(&self, message: String);

    /// Fails once the crawl is stopping. Long work calls it now and then.
    fn proceed(&self) -> Result<(), Halt>;
}

/// Why a stage couldn't finish a file.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The file is invalid, or past a limit. It is set aside, and its neighbours go on.
    #[error(transparent)]
    Unit(#[from] FileError),
    /// The whole payload must be left.
    #[error(transparent)]
    Halt(#[from] Halt),
}

impl Fault {
    /// The file isn't what the format declares.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Unit(FileError::new(Cause::Invalid, message))
    }
}

/// Tells the complaints of decoders, which are about the data, from the failures of this machine or of a download.
/// A reader can also carry a `Fault` through [`io::Error::other`].
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| match error.kind() {
            _ if error.raw_os_error().is_some() => Halt::Io(error).into(),
            ErrorKind::UnexpectedEof => Self::invalid(format!("the data is cut short: {error}")),
            ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::Other => {
                Self::invalid(format!("the data is damaged: {error}"))
            }
            _ => Halt::Io(error).into(),
        })
    }
}

/// A stream of bytes.
pub type Reader = Box<dyn Read + Send>;

/// The bytes of one file: a body, or a way to make them as they are read. It is cheap to clone, and can be read again.
#[derive(Clone)]
pub struct Content(Source);

#[derive(Clone)]
enum Source {
    Body(Body),
    Lazy(Arc<dyn Fn() -> io::Result<Reader> + Send + Sync>),
}

impl Content {
    /// The most bytes that are kept in memory, where a file would do too.
    pub const SMALL: usize = 1 << 20;

    /// The bytes that `open` gives, the same each time.
    pub fn lazy(open: impl Fn() -> io::Result<Reader> + Send + Sync + 'static) -> Self {
        Self(Source::Lazy(Arc::new(open)))
    }

    /// The bytes that come out of the reader that `wrap` puts around these.
    pub fn map<R: Read + Send + 'static>(self, wrap: impl Fn(Reader) -> io::Result<R> + Send + Sync + 'static) -> Self {
        Self::lazy(move || Ok(Box::new(wrap(self.reader()?)?)))
    }

    /// Reads it from the start.
    pub fn reader(&self) -> io::Result<Reader> {
        match &self.0 {
            Source::Body(body) => body.reader(),
            Source::Lazy(open) => open(),
        }
    }

    /// Its bytes, if they are in memory already.
    pub fn in_memory(&self) -> Option<&Bytes> {
        match &self.0 {
            Source::Body(body) => body.in_memory(),
            Source::Lazy(_) => None,
        }
    }

    /// Its first bytes, up to `count`.
    pub fn head(&self, count: usize) -> io::Result<Bytes> {
        match self.in_memory() {
            Some(bytes) => Ok(bytes.slice(..count.min(bytes.len()))),
            None => read_head(&mut self.reader()?, count).map(Bytes::from),
        }
    }

    /// A body with these bytes, for a reader that must jump about in them.
    pub fn to_body(&self, workspace: &dyn Workspace) -> Result<Body, Fault> {
        match &self.0 {
            Source::Body(body) => Ok(body.clone()),
            Source::Lazy(open) => Self::spool(&mut open()?, workspace),
        }
    }

    /// Reads a stream to its end: into memory if it is small, and otherwise into a scratch file.
    pub fn spool(reader: &mut dyn Read, workspace: &dyn Workspace) -> Result<Body, Fault> {
        let mut chunk = read_head(reader, Self::SMALL)?;
        if chunk.len() < Self::SMALL {
            return Ok(chunk.into());
        }
        let mut file = workspace.scratch()?;
        while !chunk.is_empty() {
            workspace.proceed()?;
            file.write_all(&chunk).map_err(Halt::Io)?;
            chunk.clear();
            reader.take(Self::SMALL as u64).read_to_end(&mut chunk)?;
        }
        Ok(Body::temporary(file.into_temp_path()))
    }
}

impl From<Body> for Content {
    fn from(body: Body) -> Self {
        Self(Source::Body(body))
    }
}

fn read_head(reader: &mut dyn Read, count: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(count.min(256 * 1024));
    reader.take(count as u64).read_to_end(&mut head).map(|_| head)
}
