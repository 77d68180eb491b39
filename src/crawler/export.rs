//! The hand-off that exports a crawl when it ends.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::engine::Summary;
use crate::export::{Choice, Form, HandOff, Replace, Selection, Site, Source, Target, Wishes};
use crate::model::settings::Limits;
use crate::model::{Kind, count};

/// The key in [`Options::hand_off`](super::Options::hand_off) of the target.
pub const TARGET: &str = "export";
/// The key that is `true` to compile the releases.
pub const COMPILE: &str = "export_compile";
/// The key that is `true` to replace a file that isn't ours.
pub const FORCE: &str = "export_force";
/// In a target, it stands for the spider's name.
pub const SPIDER: &str = "{spider}";

#[derive(Clone)]
pub(super) struct Export {
    name: &'static str,
    target: Target,
    selection: Selection,
    choice: Choice,
    replace: Replace,
    limits: Limits,
    crawls: PathBuf,
}

pub(super) fn plan(wishes: &mut Wishes<'_>) -> Result<Vec<Arc<dyn HandOff>>, String> {
    let Some(target) = wishes.take(TARGET) else { return Ok(Vec::new()) };
    if wishes.spider.format.kind == Kind::Files {
        return Err(format!("{} stores plain files, which have no entries to export.", wishes.spider.name));
    }
    let form = if wishes.take_flag(COMPILE)? { Form::Compiled } else { Form::Stored };
    if form == Form::Compiled && !wishes.spider.format.kind.is_ocds() {
        return Err(format!("{} stores keyed records, and only OCDS can be compiled.", wishes.spider.name));
    }
    let replace = if wishes.take_flag(FORCE)? { Replace::Any } else { Replace::Ours };
    let target = target.replace(SPIDER, &wishes.spider.name).parse()?;
    Ok(vec![Export::hand_off("export", target, Selection { form, ..Selection::default() }, replace, wishes)])
}

impl HandOff for Export {
    fn name(&self) -> &'static str {
        self.name
    }

    fn check(&self) -> BoxFuture<'_, Result<()>> {
        let export = self.clone();
        async move { tokio::task::spawn_blocking(move || export.target.check(export.replace, &export.crawls)).await? }
            .boxed()
    }

    fn finish<'a>(&'a self, site: &'a Site, summary: &'a Summary) -> BoxFuture<'a, Result<String>> {
        let (export, has_data) = (self.clone(), summary.complete || summary.files > 0);
        let work = move |site: &Site| {
            ensure!(has_data, "nothing is stored, so nothing was written to {}", export.target);
            export.write(site)
        };
        site.blocking(work).boxed()
    }
}

impl Export {
    pub(super) fn hand_off(
        name: &'static str,
        target: Target,
        selection: Selection,
        replace: Replace,
        wishes: &Wishes<'_>,
    ) -> Arc<dyn HandOff> {
        let (limits, crawls) = (wishes.settings.limits, wishes.crawls.to_owned());
        let choice = Choice { mapping: wishes.spider.format.kind.keyed().cloned(), ..Choice::default() };
        Arc::new(Self { name, target, selection, choice, replace, limits, crawls })
    }

    fn write(&self, site: &Site) -> Result<String> {
        tracing::info!("exporting to {}", self.target);
        let source = Source::choosing(site.directory(), self.selection, self.choice.clone(), self.limits)?;
        let exported = match self.target.write(&source, self.replace, &|_| site.proceed()) {
            Err(error) if error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) => {
                return Ok("as much as the reader of standard output took".into());
            }
            other => other?,
        };
        let (done, lost) = (exported.describe(&self.target), exported.tally.lost);
        ensure!(lost == 0, "wrote {done}, without the {} named in the warnings", count(lost, "parts"));
        Ok(done)
    }
}
