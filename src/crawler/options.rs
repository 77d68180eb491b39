//! What a user asks of one crawl.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use url::Url;

use crate::engine::Mode;
use crate::model::layout::CRAWL_NAME;
use crate::model::settings::{CacheMode, CacheSettings};
use crate::model::{MaxAge, Period};

/// Kingfisher Collect's arguments that concern what happens to the data afterwards, not the spider.
const HAND_OFF_ARGUMENTS: [&str; 7] =
    ["note", "steps", "keep_collection_open", "table_name", "compile_releases", "force_version", "ignore_version"];

/// The options of one crawl. The default is a whole crawl, into a new directory.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The first period wanted.
    pub from: Option<Period>,
    /// The last period wanted.
    pub until: Option<Period>,
    /// Asks for this many of the last days, in place of those dates: the newest, and the older ones that are due.
    pub recent: Option<std::num::NonZeroU16>,
    /// The spider's own arguments, with `qs:NAME` and `path`.
    pub arguments: Vec<(String, String)>,
    /// Arguments for what follows the crawl, by Kingfisher Collect's names or our options'. A resumed crawl remembers them.
    pub hand_off: BTreeMap<String, String>,
    /// How much to take of the spider's incrementers or keyed records.
    pub portion: super::Portion,
    /// Stops after this many files.
    pub sample: Option<u64>,
    /// Crawls in a temporary directory.
    pub dry_run: bool,
    /// Keeps the crawl from the database and Kingfisher Process, though the settings name them.
    pub trial: bool,
    /// Picks the directory.
    pub crawl_time: Option<DateTime>,
    /// What to do about an existing crawl.
    pub mode: Mode,
    /// The URLs that the spider was made from, by which its crawls are told apart.
    pub targets: Vec<Url>,
    /// Where their next links are. A crawl that went on without it would end early, and seem complete.
    pub follow: Option<String>,
    /// Files to put through the spider's pipeline, in place of crawling.
    pub from_files: Vec<Url>,
    /// The seed by which the first requests are shuffled.
    pub shuffle: Option<u64>,
    /// The words of a command that would make this crawl, for the journal to suggest. Secrets in URLs are masked.
    pub command: Vec<String>,
}

impl Options {
    /// Takes an argument as `-a NAME=VALUE` does: Kingfisher Collect's common ones, or else one of the spider's own.
    pub fn argument(&mut self, name: &str, value: &str) -> Result<(), String> {
        let period = || value.parse().map_err(|error| format!("{name}: {error}"));
        match name {
            // Scripts pass an unset variable as an empty value.
            "from_date" | "until_date" | "crawl_time" | "sample" if value.is_empty() => {}
            "from_date" => self.from = Some(period()?),
            "until_date" => self.until = Some(period()?),
            "crawl_time" => self.crawl_time = Some(Self::parse_crawl_time(value)?),
            "sample" => {
                self.sample = match value.to_lowercase().as_str() {
                    "true" => Some(1),
                    "false" | "0" => None,
                    number => {
                        Some(number.parse().map_err(|_| format!("sample is a number, true or false, not {value:?}."))?)
                    }
                }
            }
            "package_pointer" | "release_pointer" | "truncate" => {
                return Err(format!(
                    "{name} is an option of another command: `crawl pluck --{}`.",
                    name.replace('_', "-")
                ));
            }
            _ if HAND_OFF_ARGUMENTS.contains(&name) => _ = self.hand_off.insert(name.to_owned(), value.to_owned()),
            _ => self.arguments.push((name.to_owned(), value.to_owned())),
        }
        Ok(())
    }

    /// Whether the crawl goes to the systems that the settings name.
    pub fn feeds_other_systems(&self) -> bool {
        !self.dry_run && !self.trial
    }

    /// A crawl that looks for what is new mustn't be told by the cache that nothing is, unless the user set an age.
    pub(super) fn revalidate(&self, cache: &mut CacheSettings) {
        let seeks_news = self.mode == Mode::Update || self.recent.is_some() || self.portion.refresh.is_some();
        if seeks_news && cache.mode == CacheMode::On && cache.max_age == MaxAge::Unlimited {
            cache.max_age = MaxAge::Within(std::time::Duration::ZERO);
        }
    }

    /// Reads a time, or the name of a crawl directory.
    pub fn parse_crawl_time(text: &str) -> Result<DateTime, String> {
        let name = std::path::Path::new(text).file_name().and_then(|name| name.to_str()).unwrap_or(text);
        let time = DateTime::strptime(CRAWL_NAME, name).ok().or_else(|| text.parse().ok().map(Period::start));
        time.ok_or_else(|| format!("{text:?} isn't a time (2020-01-01T00:00:00) or a crawl's name (20200101_000000)."))
    }
}
