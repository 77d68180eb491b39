//! Moves stored files into the journal's outbox, and its announcements to the broker.

use std::fs;
use std::path::Path;

use anyhow::Context;
use serde_json::json;

use super::broker::Publisher;
use crate::engine::journal::{Announcement, Journal, Readiness, StoredFile};
use crate::export::Site;
use crate::model::layout;

/// How many messages await their confirmations at a time.
const BATCH: usize = 512;
/// Holds a second name for each file that changed after it was announced.
const REVISIONS: &str = ".revisions";

/// Announces what an earlier attempt left unconfirmed, and then every file that is ready.
pub(super) async fn flush(
    site: &Site,
    publisher: &Publisher<'_>,
    collection: u64,
    readiness: Readiness,
) -> anyhow::Result<()> {
    let folder = within_store(site.directory()).context("the crawl isn't in a spider's folder")?;
    let mut cursor = Some(0);
    while let Some(after) = cursor {
        let due;
        (due, cursor) = site.blocking(move |site| next_batch(&site.journal, readiness, after)).await?;
        if !due.is_empty() {
            let message = |Announcement { path, url }| {
                json!({"collection_id": collection, "url": url, "path": format!("{folder}/{path}")}).to_string()
            };
            publisher.publish(due.into_iter().map(message)).await?;
            site.journal.confirm_outbox()?;
        }
    }
    Ok(())
}

/// The crawl directory, relative to the folder that Process reads.
fn within_store(directory: &Path) -> Option<String> {
    Some(format!("{}/{}", directory.parent()?.file_name()?.to_str()?, directory.file_name()?.to_str()?))
}

/// The announcements to send next, and the file after which to look for more, if there may be any.
fn next_batch(journal: &Journal, readiness: Readiness, after: i64) -> anyhow::Result<(Vec<Announcement>, Option<i64>)> {
    let unconfirmed = journal.unconfirmed()?;
    if !unconfirmed.is_empty() {
        return Ok((unconfirmed, Some(after)));
    }
    let mut entered = Vec::new();
    for file in journal.unannounced(readiness, after).take(BATCH) {
        let file = file?;
        let announcement = Announcement { path: path_to_announce(journal, &file)?, url: journal.url_of(&file)? };
        entered.push((file, announcement));
    }
    journal.enter_in_outbox(&entered)?;
    let cursor = entered.last().map(|(file, _)| file.id);
    Ok((entered.into_iter().map(|(_, announcement)| announcement).collect(), cursor))
}

/// Process discards a path that it has had, so new content under an old name gets another, which is hidden.
fn path_to_announce(journal: &Journal, file: &StoredFile) -> anyhow::Result<String> {
    if !journal.is_revision(file)? {
        return Ok(layout::data_path(&file.name));
    }
    let name = layout::with_hash(&format!(".{:032x}", file.digest.unwrap_or_default()), &file.name);
    let (from, folder) = (journal.path(&file.name), journal.directory().join(REVISIONS));
    let to = folder.join(&name);
    fs::create_dir_all(folder)?;
    fs::remove_file(&to).ok();
    // Some file systems have no links.
    fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
    Ok(format!("{REVISIONS}/{name}"))
}
