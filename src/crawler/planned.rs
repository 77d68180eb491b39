//! Chooses a crawl's hand-offs from its options and settings.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Options;
use super::hand_off::{HandOff, HandOffs};
use crate::engine::{Crawl, Error};
use crate::export;
use crate::model::{Description, Settings};

const REMEMBERED: &str = "hand-off-arguments";

/// Each gives its hand-offs, if they are wanted, or a usage error. They finish in this order.
const PLANNERS: &[Planner] =
    &[export::process::plan, export::steps::plan, super::database::plan, super::export::plan, export::upload::plan];

type Arguments = BTreeMap<String, String>;
type Planner = fn(&mut Wishes<'_>) -> Result<Vec<Arc<dyn HandOff>>, String>;

/// What hand-offs are chosen by.
pub struct Wishes<'a> {
    /// The spider.
    pub spider: &'a Description,
    /// The settings, as they stand for it.
    pub settings: &'a Settings,
    /// The crawl's options.
    pub options: &'a Options,
    /// The folder that holds the spider's crawls.
    pub crawls: &'a Path,
    unread: Arguments,
}

impl Wishes<'_> {
    /// Takes one of [`Options::hand_off`]. One that no planner takes is a usage error.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.unread.remove(name)
    }

    /// Takes one that is true or false, and is false if it isn't given.
    pub fn take_flag(&mut self, name: &str) -> Result<bool, String> {
        let value = self.take(name).filter(|value| !value.is_empty());
        let parse = |value: String| {
            value.to_lowercase().parse().map_err(|_| format!("{name} is true or false, not {value:?}."))
        };
        value.map_or(Ok(false), parse)
    }
}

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
    let mut wishes = Wishes { spider, settings, options, crawls, unread: options.hand_off.clone() };
    let mut chosen = Vec::new();
    for planner in PLANNERS {
        chosen.extend(planner(&mut wishes).map_err(Error::Usage)?);
    }
    Ok((HandOffs(chosen), wishes.unread))
}

/// A URL without its password, whether that is before the host or a parameter. Other text is left as it is.
///
/// It isn't parsed: a database's URL may have several hosts or none, and a password that needed escaping.
pub fn without_password(text: &str) -> String {
    static PASSWORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"^(\s*[\w+.-]+://[^:/?]*):(?:\d*[^\d/?].*|\d*)(@)", r"^(\s*[\w+.-]+://.*[?&])password=[^&]*&?"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [before_host, parameter] = &*PASSWORDS;
    let text = match parameter.replace(text, "$1") {
        Cow::Owned(shorter) => shorter.trim_end_matches(['?', '&']).to_owned(),
        Cow::Borrowed(same) => same.to_owned(),
    };
    before_host.replace(&text, "$1$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_leave_urls_that_no_parser_would_take() {
        for (given, shown) in [
            ("postgresql://me:p@ss/w#rd@a:1,b:2/db", "postgresql://me@a:1,b:2/db"),
            ("postgresql://me:1234@/db?host=/tmp", "postgresql://me@/db?host=/tmp"),
            ("postgresql://me@server:secret@host/db", "postgresql://me@server@host/db"),
            ("postgresql://host:5432/db?user=me@server&password=a@b", "postgresql://host:5432/db?user=me@server"),
            ("postgresql://me@host:5432/db?password=x&sslmode=require", "postgresql://me@host:5432/db?sslmode=require"),
            ("Started by me: me@example.com?", "Started by me: me@example.com?"),
        ] {
            assert_eq!(without_password(given), shown);
        }
    }
}
