//! The step that writes compiled releases, as a crawl of their own under `<spider>_compiled`.

use std::io;

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indicatif::HumanCount;

use crate::engine::journal::Header;
use crate::engine::{Derived, Summary};
use crate::export::{Form, HandOff, Selection, Site, Source};
use crate::model::settings::Limits;
use crate::model::{Kind, OcdsVersion};

const SUFFIX: &str = "_compiled";
/// A package ends at this many releases, or once it is past this size.
const MOST_RELEASES: u64 = 100;
const MOST_BYTES: usize = 4 << 20;

pub(super) struct Compile(pub Limits);

impl HandOff for Compile {
    fn name(&self) -> &'static str {
        "compile"
    }

    fn finish<'a>(&'a self, site: &'a Site, summary: &'a Summary) -> BoxFuture<'a, anyhow::Result<String>> {
        let (limits, summary) = (self.0, summary.clone());
        site.blocking(move |site| compile(site, &summary, limits)).boxed()
    }
}

fn compile(site: &Site, summary: &Summary, limits: Limits) -> anyhow::Result<String> {
    if summary.files == 0 {
        return Ok("there was nothing to compile".into());
    }
    tracing::info!("compiling");
    let mut crawls = site.directory().parent().context("the crawl isn't in a spider's folder")?.as_os_str().to_owned();
    crawls.push(SUFFIX);
    let header = Header {
        spider: format!("{}{SUFFIX}", summary.spider),
        kind: Kind::ReleasePackage,
        ocds_version: OcdsVersion::V1_1,
        ..summary.header.clone()
    };
    let mut packages = Packages::new(Derived::create(summary, crawls.as_ref(), header)?);
    let selection = Selection { form: Form::Compiled, upgrade: true, ..Selection::default() };
    let source = Source::open(site.directory(), selection, limits)?;
    let tally = source.read(&|_| site.proceed(), |release| packages.add(release))?;
    packages.store()?;
    let directory = packages.crawl.finish()?;
    let done = format!("compiled releases: {}, in {}", HumanCount(tally.entries), directory.display());
    ensure!(tally.lost == 0, "releases or files left out, as the log's warnings say: {}; {done}", tally.lost);
    Ok(done)
}

/// Gathers releases into packages, and stores each.
struct Packages {
    crawl: Derived,
    stored: u64,
    releases: u64,
    text: String,
}

impl Packages {
    fn new(crawl: Derived) -> Self {
        Self { crawl, stored: 0, releases: 0, text: String::new() }
    }

    fn add(&mut self, release: &str) -> io::Result<()> {
        self.text.extend([if self.releases == 0 { r#"{"version":"1.1","releases":["# } else { "," }, release]);
        self.releases += 1;
        if self.releases == MOST_RELEASES || self.text.len() > MOST_BYTES { self.store() } else { Ok(()) }
    }

    fn store(&mut self) -> io::Result<()> {
        if self.releases > 0 {
            self.stored += 1;
            self.text.push_str("]}");
            self.crawl.add(format!("compiled-{}.json", self.stored), self.text.as_bytes(), self.releases)?;
            self.text.clear();
            self.releases = 0;
        }
        Ok(())
    }
}
