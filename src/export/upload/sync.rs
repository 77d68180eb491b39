//! Makes a crawl's folder in the bucket the same as its directory.
//!
//! Each object carries its file's digest, so a later run sends only what is missing or has changed. The manifest is
//! removed first and written last, so a folder that has one is whole.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{Attribute, Attributes, GetOptions, ObjectStore, ObjectStoreExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use super::bucket::{Bucket, flat};
use crate::engine::Summary;
use crate::engine::journal::{Journal, StoredFile};
use crate::export::{HandOff, Site};
use crate::model::layout::data_path;

/// Like the crawl directory's own bookkeeping, these are passed over by tools that read the data.
const MANIFEST: &str = ".crawl-manifest";
const OWNER: &str = ".crawl-owner";
const MANIFEST_FORMAT: u32 = 1;
/// The journal's document that holds what is written to [`OWNER`].
const OWNER_DOCUMENT: &str = "upload-owner";
const DIGEST: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("xxh3-128"));
const AT_ONCE: usize = 16;
/// S3 takes parts of at least 5 MiB, and at most 10,000 of them.
const PART: u64 = 5 << 20;
const MOST_PARTS: u64 = 9_000;
/// Bytes that are in memory on their way, at most.
const IN_FLIGHT: u32 = 20 << 20;

pub(super) struct Upload {
    pub bucket: Bucket,
    /// A job that starts again on another machine is still the same crawl.
    pub job: Option<String>,
}

impl HandOff for Upload {
    fn name(&self) -> &'static str {
        "Upload"
    }

    fn check(&self) -> BoxFuture<'_, Result<()>> {
        self.bucket.check().boxed()
    }

    fn finish<'a>(&'a self, site: &'a Site, summary: &'a Summary) -> BoxFuture<'a, Result<String>> {
        self.run(&site.journal, summary).map(|outcome| outcome.map_err(flat)).boxed()
    }
}

impl Upload {
    async fn run(&self, journal: &Journal, summary: &Summary) -> Result<String> {
        let name = |path: Option<&std::path::Path>| Some(path?.file_name()?.to_str()?.to_owned());
        let names = name(journal.directory().parent()).zip(name(Some(journal.directory())));
        let (spider, crawl) = names.context("the crawl directory has no name")?;
        let root = self.bucket.key(&format!("{spider}/{crawl}"))?;
        let url = self.bucket.url(&root);
        let folder = Folder { client: self.bucket.client()?, root, journal, room: Semaphore::new(IN_FLIGHT as usize) };

        let used_before = folder.claim(&self.owner(journal)?, &url).await?;
        if used_before {
            folder.remove(&folder.key(MANIFEST)?).await?;
            folder.remove_superseded().await?;
        }
        let sending = stream::iter(folder.files()).map(|file| folder.send(file, used_before).boxed());
        let add = |sent, one| std::future::ready(Ok(sent + u64::from(one)));
        let sent = sending.buffer_unordered(AT_ONCE).boxed().try_fold(0, add).await?;
        let done = format!("{url}: {sent} sent, {} there already", summary.files.saturating_sub(sent));
        if !summary.complete {
            return Ok(format!("{done}, and no manifest, as the crawl isn't complete"));
        }
        folder.write_manifest(summary, &crawl).await?;
        Ok(done)
    }

    fn owner(&self, journal: &Journal) -> Result<String> {
        let first = || self.job.clone().unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let owner = journal.document(OWNER_DOCUMENT)?.unwrap_or_else(first);
        journal.set_document(OWNER_DOCUMENT, &owner)?;
        Ok(owner)
    }
}

/// One crawl's folder in the bucket.
struct Folder<'a> {
    client: Arc<dyn ObjectStore>,
    root: Path,
    journal: &'a Journal,
    room: Semaphore,
}

impl Folder<'_> {
    fn key(&self, path: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{path}", self.root))?)
    }

    fn files(&self) -> impl Iterator<Item = Result<StoredFile>> + Send {
        let is_lost = |file: &Result<StoredFile>| file.as_ref().is_ok_and(|file| file.digest.is_none());
        self.journal.files_after(0).map(|file| Ok(file?)).filter(move |file| !is_lost(file))
    }

    /// Makes sure that nothing but this crawl's files can be replaced, and says whether it has been here before.
    async fn claim(&self, owner: &str, url: &str) -> Result<bool> {
        let key = self.key(OWNER)?;
        if self.client.list(Some(&self.root)).try_next().await?.is_none() {
            self.client.put(&key, owner.to_owned().into()).await?;
            return Ok(false);
        }
        let found = unless_missing(async { self.client.get(&key).await?.bytes().await }.await)?;
        if found.is_none_or(|found| found != owner) {
            bail!("{url} holds another crawl's files. Remove them, or resume with another --upload prefix.");
        }
        Ok(true)
    }

    async fn remove(&self, key: &Path) -> Result<()> {
        unless_missing(self.client.delete(key).await).map(drop)
    }

    /// Removes data files that an earlier run sent, and that the crawl no longer has.
    async fn remove_superseded(&self) -> Result<()> {
        let mut objects = self.client.list(Some(&self.root));
        while let Some(object) = objects.try_next().await? {
            let name = object.location.filename().unwrap_or_default();
            if self.key(&data_path(name))? == object.location && !self.journal.has_file(name)? {
                self.remove(&object.location).await?;
            }
        }
        Ok(())
    }

    /// Says whether the file had to be sent.
    async fn send(&self, file: Result<StoredFile>, may_be_there: bool) -> Result<bool> {
        let file = file?;
        let (key, digest) = (self.key(&data_path(&file.name))?, digest(&file));
        if may_be_there {
            let head = unless_missing(self.client.get_opts(&key, GetOptions::new().with_head(true)).await)?;
            if head.is_some_and(|head| head.attributes.get(&DIGEST).is_some_and(|there| **there == digest)) {
                return Ok(false);
            }
        }
        let part = PART.max(file.size / MOST_PARTS);
        let _room = self.room.acquire_many(file.size.min(2 * part).min(IN_FLIGHT.into()).try_into()?).await?;
        let path = self.journal.path(&file.name);
        let mut source =
            tokio::fs::File::open(&path).await.with_context(|| format!("can't read {}", path.display()))?;
        if source.metadata().await?.len() != file.size {
            bail!(
                "{} has changed since it was stored. `crawl status --verify` marks it to be fetched again.",
                path.display()
            );
        }
        let mut attributes = Attributes::from_iter([(DIGEST, digest)]);
        if file.name.ends_with(".json") {
            attributes.insert(Attribute::ContentType, "application/json".into());
        }
        let mut object = self.writer(key, part)?.with_attributes(attributes);
        let mut buffered = tokio::io::BufReader::with_capacity(file.size.clamp(1, 1 << 20).try_into()?, &mut source);
        if let Err(error) = tokio::io::copy_buf(&mut buffered, &mut object).await {
            object.abort().await.ok();
            return Err(error.into());
        }
        object.shutdown().await?;
        Ok(true)
    }

    fn writer(&self, key: Path, part: u64) -> Result<BufWriter> {
        Ok(BufWriter::with_capacity(self.client.clone(), key, part.try_into()?).with_max_concurrency(1))
    }

    /// JSON Lines: a line about the crawl, and then one for each file.
    async fn write_manifest(&self, summary: &Summary, crawl: &str) -> Result<()> {
        let Summary { spider, files, bytes, entries, entry_kind, .. } = summary;
        let head = json!({
            "format": MANIFEST_FORMAT, "spider": spider, "crawl": crawl,
            "files": files, "bytes": bytes, "entries": entries, "entry_kind": entry_kind,
        });
        let mut object = self.writer(self.key(MANIFEST)?, PART)?;
        object.write_all(format!("{head}\n").as_bytes()).await?;
        for file in self.files() {
            let file = file?;
            let (path, digest) = (data_path(&file.name), digest(&file));
            let line = json!({"path": path, "size": file.size, "xxh3_128": digest, "entries": file.entries});
            object.write_all(format!("{line}\n").as_bytes()).await?;
        }
        Ok(object.shutdown().await?)
    }
}

fn digest(file: &StoredFile) -> String {
    format!("{:032x}", file.digest.unwrap_or_default())
}

fn unless_missing<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
