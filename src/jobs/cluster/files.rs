//! A job's log and report, sent by its worker a piece at a time, and read back by a server.
//!
//! Each piece says where in the file it belongs, so one that is sent twice is read once.

use std::io;

use anyhow::{Context, Result};
use async_nats::HeaderMap;
use async_nats::jetstream::stream::RawMessageErrorKind;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::Cluster;
use crate::jobs::Content;

pub(super) const SUBJECTS: &str = "crawl.files.>";
/// Well within the 1 MB that NATS allows a message by default.
pub(super) const PIECE: usize = 256 << 10;
const OFFSET: &str = "Crawl-Offset";

/// One file of one job.
#[derive(Clone)]
pub(super) struct File {
    cluster: Cluster,
    subject: String,
}

impl File {
    pub(super) fn log(cluster: &Cluster, job: &str) -> Self {
        Self { cluster: cluster.clone(), subject: format!("crawl.files.{job}.log") }
    }

    pub(super) fn report(cluster: &Cluster, job: &str) -> Self {
        Self { cluster: cluster.clone(), subject: format!("crawl.files.{job}.report") }
    }

    /// Writing at the start replaces whatever an earlier run sent.
    pub(super) async fn write(&self, offset: u64, bytes: Bytes) -> Result<()> {
        if offset == 0 {
            self.cluster.files.purge().filter(&self.subject).await?;
        }
        for start in (0..bytes.len()).step_by(PIECE) {
            let mut headers = HeaderMap::new();
            headers.insert(OFFSET, (offset + start as u64).to_string());
            let piece = bytes.slice(start..bytes.len().min(start + PIECE));
            self.cluster.jetstream.publish_with_headers(self.subject.clone(), headers, piece).await?.await?;
        }
        Ok(())
    }

    /// All that has been sent so far.
    pub(super) fn read(self) -> Content {
        let pieces = stream::try_unfold((self, 1, 0), async |(file, sequence, length)| {
            let Some((found, offset, bytes)) = file.piece_from(sequence).await? else { return Ok(None) };
            let seen = u64::checked_sub(length, offset).context("a piece of it is missing")?;
            let fresh = bytes.slice(bytes.len().min(seen.try_into()?)..);
            let next = (file, found + 1, length + fresh.len() as u64);
            anyhow::Ok(Some((fresh, next)))
        });
        pieces.map_err(|error| io::Error::other(format!("{error:#}"))).boxed()
    }

    /// The first piece at or after a place in the stream: its own place, its offset in the file, and its bytes.
    async fn piece_from(&self, sequence: u64) -> Result<Option<(u64, u64, Bytes)>> {
        self.cluster.check_connection().context("can't read it from NATS")?;
        let message = match self.cluster.files.get_first_raw_message_by_subject(&self.subject, sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => return Ok(None),
            message => message?,
        };
        let offset = message.headers.get(OFFSET).context("a piece of it has no offset")?.as_str().parse()?;
        Ok(Some((message.sequence, offset, message.payload)))
    }
}
