//! What a spider yields: files, numbered pieces of files, and errors.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Body;

/// A payload on its way to storage. The pipeline may unpack or split it into many data files.
#[derive(Clone, Debug)]
pub struct File {
    /// The name that its data files' names are made from, such as `page-1.json` or `2020.zip`. A plain file's may
    /// have folders, as in `2020/report.pdf`.
    pub name: String,
    /// Its bytes.
    pub body: Body,
}

/// One numbered piece of a payload, for a spider that does its own splitting.
#[derive(Clone, Debug)]
pub struct FileItem {
    /// The name of the whole payload.
    pub name: String,
    /// Which piece this is, from 1.
    pub number: u64,
    /// Its JSON.
    pub data: Bytes,
}

impl FileItem {
    /// The name of piece `number` of the payload `name`: `2020.json` gives `2020-1.json`.
    pub fn piece_name(name: &str, number: u64) -> String {
        format!("{}-{number}.json", name.strip_suffix(".json").unwrap_or(name))
    }
}

impl From<FileItem> for File {
    fn from(item: FileItem) -> Self {
        Self { name: FileItem::piece_name(&item.name, item.number), body: item.data.into() }
    }
}

/// Something that was due and isn't stored. The journal keeps it beside its request's URL.
#[derive(Clone, Debug, PartialEq)]
pub struct FileError {
    /// What kind of thing went wrong.
    pub cause: Cause,
    /// What went wrong, in words.
    pub message: String,
    /// The HTTP status, if that is the trouble.
    pub status: Option<u16>,
    /// The archive member or line, if the rest of the response is unharmed. Empty for a whole response.
    pub place: String,
    /// Whether it is a known habit of the publisher, which doesn't change the exit status.
    pub expected: bool,
    /// If the request is to be tried again, the wait before that.
    pub retry_in: Option<Duration>,
}

/// The kinds of failure, by which `status` groups them.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// No connection could be made.
    Connect,
    /// The connection broke, or fell silent.
    Network,
    /// The host was given up on.
    HostDown,
    /// The server's certificate isn't trusted.
    Certificate,
    /// The server answered with an error.
    Status,
    /// Redirects led nowhere.
    Redirect,
    /// robots.txt forbids the URL.
    Robots,
    /// Credentials are missing or were refused.
    Auth,
    /// The server wants a person to pass a challenge.
    Challenge,
    /// The server asked for a wait too long to sit through.
    Postponed,
    /// The request can't be made, or has no answer in a recording or cache.
    Request,
    /// The payload isn't what the format declares.
    Invalid,
    /// The payload isn't of the size or checksum that the source states.
    Checksum,
    /// A listing isn't what the spider expects.
    Listing,
    /// The source's paging broke off.
    Paging,
    /// A limit was passed.
    Limit,
    /// A stored file is missing or damaged.
    Damaged,
    /// Something couldn't be written or read on this machine.
    Disk,
}

impl Cause {
    /// A heading for failures of this kind.
    pub fn label(self) -> &'static str {
        match self {
            Self::Connect => "no connection",
            Self::Network => "broken connection",
            Self::HostDown => "host given up",
            Self::Certificate => "untrusted certificate",
            Self::Status => "HTTP error",
            Self::Redirect => "bad redirect",
            Self::Robots => "forbidden by robots.txt",
            Self::Auth => "credentials",
            Self::Challenge => "challenge",
            Self::Postponed => "told to wait",
            Self::Request => "impossible request",
            Self::Invalid => "invalid data",
            Self::Checksum => "wrong checksum",
            Self::Listing => "unexpected listing",
            Self::Paging => "paging broke off",
            Self::Limit => "past a limit",
            Self::Damaged => "damaged file",
            Self::Disk => "disk error",
        }
    }

    /// Whether it ends the whole crawl, since every other request would meet it too.
    pub fn stops_crawl(self) -> bool {
        matches!(self, Self::Auth | Self::Challenge | Self::Postponed | Self::Disk)
    }
}

impl FileError {
    /// A failure of a whole response.
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), status: None, place: String::new(), expected: false, retry_in: None }
    }

    /// A failure for an HTTP status.
    pub fn status(status: u16) -> Self {
        let reason = http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
        let message = format!("HTTP {status} {}", reason.unwrap_or_default());
        Self { status: Some(status), ..Self::new(Cause::Status, message.trim_end()) }
    }

    /// The same failure, of only one member or line.
    pub fn at(self, place: impl Into<String>) -> Self {
        Self { place: place.into(), ..self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_empty() {
            write!(formatter, "{}: ", self.place)?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for FileError {}
