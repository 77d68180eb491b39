//! File names, made from URLs.
//!
//! ```
//! use crawl::model::formatters::{components, join, parameters};
//!
//! let url = "https://example.com/package.json".parse()?;
//! assert_eq!(components(-1).file_name(&url), "package.json");
//!
//! let url = "https://example.com/packages?page=1&per_page=100".parse()?;
//! assert_eq!(parameters("page").file_name(&url), "page-1.json");
//! assert_eq!(join([components(-1), parameters("page")]).file_name(&url), "packages-page-1.json");
//! # Ok::<(), url::ParseError>(())
//! ```

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use url::Url;

/// A rule that names a file after its URL.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Formatter {
    /// This very name.
    Fixed(String),
    /// The path's non-empty segments from `start` up to `stop`. Negative positions count from the end.
    Components {
        /// The first segment taken.
        start: isize,
        /// The first segment left out.
        stop: Option<isize>,
    },
    /// `key-value` for each of these query parameters that has a value.
    Parameters(Vec<String>),
    /// Several rules, joined by hyphens.
    Join(Vec<Formatter>),
}

/// Names a file after its path's segments, from `start` on. A negative `start` counts from the end.
///
/// ```
/// let url = "https://example.com/api/2020/06.zip".parse()?;
/// assert_eq!(crawl::model::formatters::components(-2).file_name(&url), "2020-06.zip");
/// # Ok::<(), url::ParseError>(())
/// ```
pub fn components(start: isize) -> Formatter {
    Formatter::Components { start, stop: None }
}

/// Names a file after its query parameters, given with spaces between them.
///
/// ```
/// let url = "https://example.com/packages?year=2020&page=3".parse()?;
/// assert_eq!(crawl::model::formatters::parameters("page year").file_name(&url), "page-3-year-2020.json");
/// # Ok::<(), url::ParseError>(())
/// ```
pub fn parameters(keys: &str) -> Formatter {
    Formatter::Parameters(keys.split_whitespace().map(str::to_owned).collect())
}

/// Joins the results of several rules with hyphens.
pub fn join(parts: impl IntoIterator<Item = Formatter>) -> Formatter {
    Formatter::Join(parts.into_iter().collect())
}

impl Formatter {
    /// The name for `url`, with `.json` added unless it ends in `.json`, `.csv`, `.xlsx`, `.rar` or `.zip`.
    pub fn file_name(&self, url: &Url) -> String {
        let name = self.bare_name(url);
        let has_extension = [".json", ".csv", ".xlsx", ".rar", ".zip"].iter().any(|ending| name.ends_with(ending));
        if has_extension { name } else { name + ".json" }
    }

    /// The name for `url`, with nothing added. A slash in it becomes `_`.
    pub fn bare_name(&self, url: &Url) -> String {
        let mut words = Vec::new();
        self.collect(url, &mut words);
        if words.is_empty() {
            return url.host_str().unwrap_or("index").to_owned();
        }
        words.join("-").replace(['/', '\\'], "_")
    }

    fn collect<'a>(&'a self, url: &'a Url, words: &mut Vec<Cow<'a, str>>) {
        match self {
            Self::Fixed(name) => words.push(name.into()),
            Self::Components { start, stop } => {
                let segments: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
                let index = |at: isize| usize::try_from(at).unwrap_or(segments.len().saturating_add_signed(at));
                let taken = segments.iter().take(stop.map_or(usize::MAX, index)).skip(index(*start));
                words.extend(taken.map(|segment| Cow::from(*segment)));
            }
            Self::Parameters(keys) => {
                for key in keys {
                    for (name, value) in url.query_pairs().filter(|(name, value)| name == key && !value.is_empty()) {
                        words.extend([name, value]);
                    }
                }
            }
            Self::Join(parts) => parts.iter().for_each(|part| part.collect(url, words)),
        }
    }
}

impl From<&str> for Formatter {
    fn from(name: &str) -> Self {
        Self::Fixed(name.to_owned())
    }
}

impl From<String> for Formatter {
    fn from(name: String) -> Self {
        Self::Fixed(name)
    }
}
