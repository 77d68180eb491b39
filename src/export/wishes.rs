//! What a crawl asks of its hand-offs.

use std::collections::BTreeMap;
use std::path::Path;

use crate::model::{Description, Settings};

/// What hand-offs are chosen by.
pub struct Wishes<'a> {
    /// The spider.
    pub spider: &'a Description,
    /// The settings, as they stand for it.
    pub settings: &'a Settings,
    /// Whether the crawl is a dry run.
    pub dry_run: bool,
    /// Whether the crawl may feed a database or Kingfisher Process, which a trial doesn't.
    pub feeds_other_systems: bool,
    /// The job that the crawl is for, if any.
    pub job: Option<String>,
    /// The folder that holds the spider's crawls.
    pub crawls: &'a Path,
    /// The arguments that no hand-off has taken yet.
    pub(crate) unread: BTreeMap<String, String>,
}

impl Wishes<'_> {
    /// Takes an argument. One that no hand-off takes is a usage error.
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
