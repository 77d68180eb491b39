//! Runs an opened crawl, with its hand-offs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use tracing::Instrument;

use super::{history, span};
use crate::engine::{Control, Crawl, Error, Parts, Summary};
use crate::export::{HandOffs, Site};

/// A crawl that has its directory, and is about to run.
pub struct Opened {
    pub(super) crawl: Crawl,
    pub(super) parts: Parts,
    pub(super) hand_offs: HandOffs,
    pub(super) directory: PathBuf,
    pub(super) temporary: Option<TempDir>,
}

/// A crawl that has run.
pub struct Finished {
    /// What it has, and what it lacks.
    pub summary: Summary,
    /// A dry run's directory, which lasts as long as this does.
    pub temporary: Option<TempDir>,
}

impl Opened {
    /// The crawl directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Crawls until nothing more can be asked for, or `control` says stop, and then finishes the hand-offs.
    pub async fn run(self, control: Arc<Control>) -> Result<Finished, Error> {
        let span = span(self.parts.spider.describe());
        let settings = self.parts.settings.clone();
        let site = Site::new(&self.directory, self.crawl.share_lock()?, control.clone())?;
        let resumed = self.crawl.is_resumed();
        let summary =
            self.hand_offs.around(site, resumed, self.crawl.run(self.parts, control)).instrument(span.clone()).await?;
        let reviewing = tokio::task::spawn_blocking(move || span.in_scope(|| history::review(summary, &settings)));
        let summary = reviewing.await.map_err(std::io::Error::other)?;
        Ok(Finished { summary, temporary: self.temporary })
    }
}
