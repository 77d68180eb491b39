//! Kingfisher Collect's database store: with `DATABASE_URL`, each run tops up one crawl directory and one table.

use std::sync::Arc;

use super::Options;
use super::export::Export;
use crate::engine::Mode;
use crate::export::{Database, Form, HandOff, Replace, Selection, Target, Wishes};
use crate::model::{Kind, Settings};

/// What a run does about its directory: one that feeds the store updates it, where another would start over.
pub(super) fn mode(settings: &Settings, options: &Options) -> Mode {
    let is_repeated = is_on(settings, options) && options.mode == Mode::Start && options.sample.is_none();
    if is_repeated { Mode::Update } else { options.mode }
}

fn is_on(settings: &Settings, options: &Options) -> bool {
    !settings.database.url.is_empty() && options.feeds_other_systems()
}

/// An export to the database, if `DATABASE_URL` is set.
pub(super) fn plan(wishes: &mut Wishes<'_>, options: &Options) -> Result<Vec<Arc<dyn HandOff>>, String> {
    let (spider, settings) = (wishes.spider, wishes.settings);
    if settings.database.url.is_empty() {
        return Ok(Vec::new());
    }
    let table = wishes.take("table_name").filter(|name| !name.is_empty());
    let selection = selection(wishes)?;
    if !is_on(settings, options) {
        tracing::info!("this is a trial, so the database isn't loaded");
        return Ok(Vec::new());
    }
    if spider.format.kind == Kind::Files || (selection.form == Form::Compiled && !spider.format.kind.is_ocds()) {
        return Err(format!("DATABASE_URL is set, but {} has no releases to load.", spider.name));
    }
    if options.crawl_time.is_none() && options.mode == Mode::Start {
        let remedy = "give the same -a crawl_time=2020-01-01T00:00:00 on every run, or --update";
        return Err(format!("With DATABASE_URL, each run tops up the same crawl directory: {remedy}."));
    }
    let database: Database = settings.database.url.parse()?;
    let table = table.unwrap_or_else(|| database.table().unwrap_or(&spider.name).to_owned());
    let database = database.with_table(table);
    database.table_for(&spider.name, options.sample.is_some())?;
    Ok(vec![Export::hand_off("database", Target::Database(database), selection, Replace::Ours, wishes)])
}

fn selection(wishes: &mut Wishes<'_>) -> Result<Selection, String> {
    let compile = wishes.take_flag("compile_releases")?;
    // Each release is merged by the rules of its own version, so mixed versions need no leave.
    let ignore_version = wishes.take_flag("ignore_version")?;
    let version = wishes.take("force_version").filter(|version| !version.is_empty());
    let version = version.map(|version| version.parse()).transpose().map_err(|why| format!("force_version: {why}."))?;
    if !compile && (ignore_version || version.is_some()) {
        tracing::warn!("force_version and ignore_version have no effect without compile_releases=true");
    }
    Ok(Selection { form: if compile { Form::Compiled } else { Form::Releases }, version, ..Selection::default() })
}
