//! Chooses a crawl's hand-offs from its options and settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use url::Url;

use super::Options;
use super::hand_off::{HandOff, HandOffs};
use crate::engine::Error;
use crate::engine::journal::Journal;
use crate::model::{Description, Settings};

const REMEMBERED: &str = "hand-off-arguments";

/// Each gives its hand-offs, if they are wanted, or a usage error. They finish in this order.
const PLANNERS: &[Planner] = &[];

type Planner = fn(&mut Wishes<'_>) -> Result<Vec<Arc<dyn HandOff>>, String>;

/// What hand-offs are chosen by.
pub struct Wishes<'a> {
    /// The spider.
    pub spider: &'a Description,
    /// The settings, as they stand for it.
    pub settings: &'a Settings,
    /// The crawl's options.
    pub options: &'a Options,
    unread: BTreeMap<String, String>,
}

impl Wishes<'_> {
    /// Takes one of [`Options::hand_off`]. One that no planner takes is a usage error.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.unread.remove(name)
    }
}

pub(super) fn hand_offs(spider: &Description, settings: &Settings, options: &Options) -> Result<HandOffs, Error> {
    let mut wishes = Wishes { spider, settings, options, unread: options.hand_off.clone() };
    let mut chosen = Vec::new();
    for planner in PLANNERS {
        chosen.extend(planner(&mut wishes).map_err(Error::Usage)?);
    }
    // Scripts pass an unset variable as an empty value.
    match wishes.unread.iter().find(|(_, value)| !value.is_empty()) {
        Some((name, _)) => Err(Error::Usage(format!("The argument {name} is for a hand-off that isn't turned on."))),
        None => Ok(HandOffs(chosen)),
    }
}

/// Keeps the hand-offs' arguments with the crawl, less passwords. A `resumed` crawl gets back those not given again.
pub(super) fn remember(journal: &Journal, options: &mut Options, resumed: bool) -> Result<(), Error> {
    if resumed {
        let mut all: BTreeMap<String, String> = journal.document(REMEMBERED)?.unwrap_or_default();
        all.append(&mut options.hand_off);
        options.hand_off = all;
    }
    let stored: BTreeMap<_, _> = options.hand_off.iter().map(|(name, value)| (name, without_password(value))).collect();
    journal.set_document(REMEMBERED, &stored)
}

/// A URL without its password, whether that is before the host or a parameter. Other text is left as it is.
pub fn without_password(text: &str) -> String {
    let Some(mut url) = Url::parse(text).ok().filter(Url::has_authority) else { return text.to_owned() };
    url.set_password(None).ok();
    let kept = url.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !pair.starts_with("password="));
    let query = kept.collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url.into()
}
