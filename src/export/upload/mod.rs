//! `--upload`: a copy of a crawl in an S3 bucket, in the same layout.

#[cfg(feature = "cluster")]
mod bucket;
#[cfg(feature = "cluster")]
mod sync;

use std::sync::Arc;

use crate::export::{HandOff, Wishes};

/// The name of the hand-off's argument, whose value is `s3://bucket/prefix`.
pub const ARGUMENT: &str = "upload";

/// The upload that a crawl's options ask for, if any.
pub fn plan(wishes: &mut Wishes<'_>) -> Result<Vec<Arc<dyn HandOff>>, String> {
    let url = wishes.take(ARGUMENT).filter(|_| !wishes.dry_run);
    url.map(|url| to(&url, wishes.job.clone())).into_iter().collect()
}

/// An upload to `url`, if that names a bucket and the environment has credentials. `job` is the id of the crawl's job.
#[cfg(feature = "cluster")]
pub fn to(url: &str, job: Option<String>) -> Result<Arc<dyn HandOff>, String> {
    Ok(Arc::new(sync::Upload { bucket: bucket::Bucket::new(url)?, job }))
}

/// Says how to get a build that can upload.
#[cfg(not(feature = "cluster"))]
pub fn to(_: &str, _: Option<String>) -> Result<Arc<dyn HandOff>, String> {
    Err(super::needs_feature("Uploading", "cluster"))
}
