//! Takes one value from a publisher: a dry run, with a pipeline that looks into the first package.

mod pipeline;
mod pointer;

use std::sync::Arc;

pub use pipeline::Plucker;
pub use pointer::{Plucked, Pointer};

use crate::crawler::{Crawler, Options, Prepared};
use crate::engine::Error;
use crate::model::{AnySpider, Kind};

/// A crawl that stops at its first package and keeps nothing, and the plucker that then has the value.
///
/// With `max_bytes`, no more than that is read of a plain JSON download.
pub fn prepare(
    crawler: &Crawler,
    spider: Arc<dyn AnySpider>,
    pointer: &Pointer,
    max_bytes: Option<u64>,
) -> Result<(Prepared, Arc<Plucker>), Error> {
    let description = spider.describe();
    if !matches!(description.format.kind, Kind::ReleasePackage | Kind::RecordPackage | Kind::Release | Kind::Record) {
        return Err(Error::Usage(format!("{} has no OCDS packages to pluck from.", description.name)));
    }
    let mut crawl = crawler.prepare(spider, &Options { dry_run: true, ..Options::default() })?;
    let plucker = Plucker::new(&crawl.description().format, crawl.settings.limits, pointer.clone(), max_bytes);
    let plucker = Arc::new(plucker.map_err(Error::Usage)?);
    crawl.pipeline = plucker.clone();
    Ok((crawl, plucker))
}
