//! Receives a body: in memory while it is small, and in the request's spool once it isn't.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytesize::ByteSize;
use tempfile::NamedTempFile;
use tokio::time::Instant;

use super::inflate::Chunks;
use crate::model::settings::past_limit;
use crate::model::{Body, Cause, FileError, Meter, Request, Response, SpoolWriter};

/// How much is read of an error page, a redirect or a robots.txt, and held in memory of a body with no spool.
const SMALL: usize = 1 << 20;
/// A download of this size is announced before it starts.
const LARGE: u64 = 100_000_000;

#[derive(Clone, Copy)]
pub(super) struct Receiver {
    pub(super) idle_timeout: Duration,
    pub(super) min_rate: u64,
    pub(super) max_download: u64,
}

enum Sink {
    Memory(Vec<u8>),
    Spool(SpoolWriter),
    Temporary(NamedTempFile),
}

impl Receiver {
    pub(super) async fn unless_silent<T>(&self, work: impl Future<Output = T>) -> Result<T, FileError> {
        tokio::time::timeout(self.idle_timeout, work).await.map_err(|_| {
            let limit = humantime::format_duration(self.idle_timeout);
            FileError::new(Cause::Network, format!("the server was silent for {limit} (http.idle_timeout)"))
        })
    }

    /// `partial` is what the spool holds already, if the rest was asked for.
    pub(super) async fn receive(
        &self,
        request: Request,
        mut answer: reqwest::Response,
        partial: Option<(u64, String)>,
    ) -> Result<Response, FileError> {
        let status = answer.status().as_u16();
        let mut response = Response::new(request, status, Vec::new());
        response.headers = std::mem::take(answer.headers_mut());
        let answer = Chunks::new(answer, &mut response.headers);
        let outcome = match (status, partial) {
            (206 | 416, Some(partial)) => self.continue_body(&mut response, answer, partial).await,
            (206, None) if is_unasked_part(&response) => {
                Err(FileError::new(Cause::Network, "the server sent only a part, though all was asked for"))
            }
            _ => self.read(&response, answer, Sink::Memory(Vec::new()), 0).await,
        };
        match outcome {
            // Taken as data, it would pass for a file of no lines.
            Ok(body) if status == 202 && body.is_empty() && response.request.method() == "GET" => {
                let error = FileError::new(Cause::Network, "the server answered HTTP 202 Accepted, with no data yet");
                Err(FileError { status: Some(status), ..error })
            }
            Ok(body) => Ok(Response { body, ..response }),
            // The status is the answer, whatever becomes of the page that explains it.
            Err(_) if !response.is_success() && status != 416 => Ok(response),
            Err(error) => Err(FileError { status: Some(status), ..error }),
        }
    }

    async fn continue_body(
        &self,
        response: &mut Response,
        answer: Chunks,
        (size, version): (u64, String),
    ) -> Result<Body, FileError> {
        let ((span, total), whole) = (byte_range(response).unwrap_or_default(), response.status == 416);
        let same = !version.starts_with('"') || response.header("etag").is_none_or(|etag| etag == version);
        let fits = match total {
            Some(total) if whole => total == size,
            Some(total) => span == format!("{size}-{}", total.saturating_sub(1)),
            None => false,
        };
        let Some(spool) = response.request.handling.spool.clone().filter(|_| same && fits) else {
            response.request.handling.spool.iter().for_each(|spool| spool.discard());
            return Err(FileError::new(Cause::Network, "the server couldn't continue the download"));
        };
        response.status = 200;
        let writer = spool.append().map_err(disk)?;
        if whole { Ok(writer.finish()) } else { self.read(response, answer, Sink::Spool(writer), size).await }
    }

    async fn read(
        &self,
        response: &Response,
        mut answer: Chunks,
        mut sink: Sink,
        mut size: u64,
    ) -> Result<Body, FileError> {
        let handling = &response.request.handling;
        let is_data = response.is_success() && !handling.brief;
        let too_large = || past_limit("the download", self.max_download, "limits.max_download");
        let length = answer.length();
        if is_data && length.is_some_and(|length| size.saturating_add(length) > self.max_download) {
            return Err(too_large());
        }
        if let Some(total) = length.map(|length| size.saturating_add(length)).filter(|total| *total >= LARGE) {
            let [total, held] = [total, size].map(|bytes| ByteSize(bytes).display().si());
            let rest = if size > 0 { format!(", continuing after {held}") } else { String::new() };
            tracing::info!("downloading {}: {total}{rest}", response.request.file_name());
        }
        let threshold = handling.spool.as_ref().map_or(SMALL, |spool| spool.threshold());
        if let (Sink::Memory(buffer), Some(length)) = (&mut sink, length) {
            buffer.reserve(usize::try_from(length).map_or(threshold, |length| length.min(threshold)));
        }
        let mut tally = Tally::new(handling.meter.clone(), length.unwrap_or(0));
        while let Some(chunk) = self.unless_silent(answer.next()).await?? {
            size += chunk.len() as u64;
            self.check_rate(tally.add(chunk.len() as u64))?;
            if is_data && size > self.max_download {
                return Err(too_large());
            }
            sink.write(&chunk).map_err(disk)?;
            match &sink {
                Sink::Memory(buffer) if !is_data && buffer.len() > SMALL => break,
                Sink::Memory(buffer) if is_data && buffer.len().max(length.unwrap_or(0) as usize) > threshold => {
                    sink = Sink::spill(response, buffer, length.is_some()).map_err(disk)?;
                }
                _ => {}
            }
        }
        Ok(sink.finish())
    }

    fn check_rate(&self, tally: &mut Tally) -> Result<(), FileError> {
        let window = (self.idle_timeout * 3).min(self.idle_timeout + Duration::from_secs(60));
        let elapsed = tally.window_start.elapsed();
        if elapsed < window {
            return Ok(());
        }
        tally.window_start = Instant::now();
        let rate = std::mem::take(&mut tally.in_window) as f64 / elapsed.as_secs_f64();
        if rate < self.min_rate as f64 {
            let message = format!("the download slowed to a trickle of {rate:.0} bytes a second (http.min_rate)");
            return Err(FileError::new(Cause::Network, message));
        }
        Ok(())
    }
}

/// The span and the total of a `Content-Range` in bytes.
fn byte_range(response: &Response) -> Option<(&str, Option<u64>)> {
    let (span, total) = response.header("content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((span, total.parse().ok()))
}

/// Some APIs answer 206 with a page of items, which is whole as a body.
fn is_unasked_part(response: &Response) -> bool {
    let is_part =
        |(span, total): (&str, Option<u64>)| total.is_none_or(|total| span != format!("0-{}", total.saturating_sub(1)));
    !response.request.has_header("range") && byte_range(response).is_some_and(is_part)
}

impl Sink {
    /// Moves what is in memory to disk. Only a body that is as it was sent can be continued by its offset.
    fn spill(response: &Response, buffer: &[u8], as_sent: bool) -> io::Result<Self> {
        let strong_etag = response.header("etag").filter(|etag| !etag.starts_with("W/"));
        let continues =
            as_sent && response.request.method() == "GET" && response.header("accept-ranges") != Some("none");
        let version = strong_etag.or(response.header("last-modified")).filter(|_| continues);
        let mut sink = match &response.request.handling.spool {
            Some(spool) => Self::Spool(spool.restart(version)?),
            None => Self::Temporary(NamedTempFile::new()?),
        };
        sink.write(buffer)?;
        Ok(sink)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Memory(buffer) => buffer.write_all(bytes),
            Self::Spool(writer) => writer.write(bytes),
            Self::Temporary(file) => file.write_all(bytes),
        }
    }

    fn finish(self) -> Body {
        match self {
            Self::Memory(buffer) => buffer.into(),
            Self::Spool(writer) => writer.finish(),
            Self::Temporary(file) => Body::temporary(file.into_temp_path()),
        }
    }
}

/// Counts one body's bytes, for the crawl's meter and for spotting a trickle.
struct Tally {
    meter: Option<Arc<Meter>>,
    awaited: u64,
    window_start: Instant,
    in_window: u64,
}

impl Tally {
    fn new(meter: Option<Arc<Meter>>, awaited: u64) -> Self {
        meter.iter().for_each(|meter| _ = meter.awaited.fetch_add(awaited, Relaxed));
        Self { meter, awaited, window_start: Instant::now(), in_window: 0 }
    }

    fn add(&mut self, bytes: u64) -> &mut Self {
        let promised = bytes.min(self.awaited);
        self.awaited -= promised;
        self.in_window += bytes;
        if let Some(meter) = &self.meter {
            meter.received.fetch_add(bytes, Relaxed);
            meter.awaited.fetch_sub(promised, Relaxed);
        }
        self
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.meter.iter().for_each(|meter| _ = meter.awaited.fetch_sub(self.awaited, Relaxed));
    }
}

fn disk(error: io::Error) -> FileError {
    FileError::new(Cause::Disk, format!("can't write the download: {error}"))
}
