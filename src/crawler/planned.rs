//! Chooses a crawl's hand-offs from its options and settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::Options;
use crate::engine::{Crawl, Error};
use crate::export::{self, HandOff, HandOffs, Wishes};
use crate::model::{Description, Settings, without_password};

const REMEMBERED: &str = "hand-off-arguments";

type Arguments = BTreeMap<String, String>;

/// The hand-offs of a crawl that is about to be opened.
pub(super) fn hand_offs(
    spider: &Description,
    settings: &Settings,
    options: &Options,
    crawls: &Path,
) -> Result<HandOffs, Error> {
    let (chosen, unread) = plan(spider, settings, options, crawls)?;
    // Scripts pass an unset variable as an empty value.
    match unread.iter().find(|(_, value)| !value.is_empty()) {
        Some((name, _)) => Err(Error::Usage(format!("The argument {name} needs a database: add -s DATABASE_URL=…"))),
        None => Ok(chosen),
    }
}

/// Keeps the hand-offs' arguments with the crawl, less passwords. If it is resumed, and had arguments that aren't given
/// again, this gives its hand-offs with those.
pub(super) fn remember(
    crawl: &Crawl,
    spider: &Description,
    settings: &Settings,
    options: &Options,
    crawls: &Path,
) -> Result<Option<HandOffs>, Error> {
    let earlier = crawl.journal().document(REMEMBERED)?.filter(|_| crawl.is_resumed());
    let mut all: Arguments = earlier.unwrap_or_default();
    all.extend(options.hand_off.clone());
    let stored: BTreeMap<_, _> = all.iter().map(|(name, value)| (name, without_password(value))).collect();
    crawl.journal().set_document(REMEMBERED, &stored)?;
    if all == options.hand_off {
        return Ok(None);
    }
    Ok(Some(plan(spider, settings, &Options { hand_off: all, ..options.clone() }, crawls)?.0))
}

/// The hand-offs, and the arguments that none of them took.
fn plan(
    spider: &Description,
    settings: &Settings,
    options: &Options,
    crawls: &Path,
) -> Result<(HandOffs, Arguments), Error> {
    let mut wishes = Wishes {
        spider,
        settings,
        crawls,
        dry_run: options.dry_run,
        feeds_other_systems: options.feeds_other_systems(),
        job: options.hand_off.get("job").cloned(),
        unread: options.hand_off.clone(),
    };
    let chosen = choose(&mut wishes, options).map_err(Error::Usage)?;
    Ok((HandOffs(chosen), wishes.unread))
}

/// Each gives its hand-offs, if they are wanted, or a usage error. They finish in this order.
fn choose(wishes: &mut Wishes<'_>, options: &Options) -> Result<Vec<Arc<dyn HandOff>>, String> {
    let chosen = [
        export::process::plan(wishes)?,
        export::steps::plan(wishes)?,
        super::database::plan(wishes, options)?,
        super::export::plan(wishes)?,
        export::upload::plan(wishes)?,
    ];
    Ok(chosen.concat())
}
