//! What a crawl that is recorded does differently.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower::ServiceExt;

use super::{Crawler, Options, Portion, Prepared};
use crate::engine::{Crawl, Error};
use crate::model::{Fetcher, Request};

/// What a recorded crawl was asked for, so that a replay can ask the same.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Asked {
    /// The version of this format.
    pub format: u32,
    /// The spider's name.
    pub spider: String,
    /// A value or a list for each name that `-a` takes, among them `from_date` and `until_date`.
    pub arguments: BTreeMap<String, Value>,
    /// Whether it stopped early on purpose, so that a replay makes requests that weren't recorded.
    pub partial: bool,
}

impl Asked {
    /// The format that this version writes.
    pub const FORMAT: u32 = 1;

    /// A whole crawl of a spider, with no arguments.
    pub fn of(spider: &str) -> Self {
        Self { format: Self::FORMAT, spider: spider.to_owned(), ..Self::default() }
    }

    /// The options of the same crawl.
    pub fn options(&self) -> Result<Options, String> {
        let mut options = Options::default();
        for (name, values) in &self.arguments {
            for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
                options.argument(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))?;
            }
        }
        Ok(options)
    }
}

impl Crawler {
    /// A sample hangs up on a large download, which would then never be recorded. With no spool, it can't look early.
    pub(super) fn with_whole_answers(&self, fetcher: Fetcher, sample: Option<u64>) -> Fetcher {
        if self.network.recorder.is_none() || sample.is_none() {
            return fetcher;
        }
        Fetcher::new(fetcher.map_request(|mut request: Request| {
            request.handling.spool = None;
            request
        }))
    }
}

impl Prepared {
    pub(super) fn begin_recording(&self, crawl: &Crawl) -> Result<(), Error> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        let (plan, description) = (crawl.plan(), self.description());
        let Portion { max_iterations, identifiers, refresh, .. } = &self.options.portion;
        let is_portion = max_iterations.is_some() || !identifiers.is_empty() || refresh.is_some();
        let mut asked = Asked { partial: plan.sample.is_some() || is_portion, ..Asked::of(&description.name) };
        for (name, values) in self.order.arguments.iter().filter(|(name, _)| self.order.given.contains(name)) {
            let value = if let [one] = &values[..] { one.clone().into() } else { values.clone().into() };
            asked.arguments.insert(name.clone(), value);
        }
        // Both ends, since one that was left out may depend on the day.
        if let Some((range, dates)) = plan.range.zip(description.dates.as_ref()) {
            asked.arguments.insert("from_date".to_owned(), dates.by.format(range.from).into());
            asked.arguments.insert("until_date".to_owned(), dates.by.format(range.until).into());
        }
        Ok(recorder.begin(&serde_json::to_value(asked).map_err(std::io::Error::from)?, crawl.is_resumed())?)
    }
}
