//! One step of a chain.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::{Description, Incrementer};
use crate::spiders::blocks::{Each, EmptyAnswer, ErrorAnswer, Page, Paging, RequestTemplate, Select, Spot, Template};

/// A request, repeated for some values and pages, and what is done with its answers.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::spiders) struct Step {
    #[serde(default)]
    pub(super) each: Each,
    /// The incrementer for each of whose values the request is made, by name.
    #[serde(default)]
    pub(super) increment: BTreeMap<String, Incrementer>,
    pub(super) request: RequestTemplate,
    pub(super) pages: Option<Paging>,
    /// What differs in the requests for pages after the first.
    #[serde(default)]
    pub(super) later: RequestTemplate,
    pub(super) error: Option<ErrorAnswer>,
    pub(super) empty: Option<EmptyAnswer>,
    /// The text there stands for the whole answer, as with JSON in a web page's script.
    pub(super) extract: Option<Spot>,
    pub(super) select: Option<Select>,
    /// The text of a plain file for each entry, by the file's name.
    #[serde(default)]
    pub(super) write: BTreeMap<Template, Template>,
    /// Whether a step that isn't the last stores its answers too, or is only a visit.
    pub(super) store: Option<bool>,
    #[serde(skip)]
    pub(super) leads_on: bool,
}

impl Step {
    /// The names of the values that it takes.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.request.names().chain(self.later.names()).chain(self.written_names())
    }

    /// The names of the values that its requests can't do without.
    pub(super) fn required_names(&self) -> impl Iterator<Item = &str> {
        self.request.required_names().chain(self.later.required_names())
    }

    /// The names of the values that its entries' own files take.
    pub(super) fn written_names(&self) -> impl Iterator<Item = &str> {
        self.write.iter().flat_map(|(name, text)| name.names().chain(text.names()))
    }

    /// Whether the spider must see the answer for this page.
    pub(super) fn reads(&self, page: Page) -> bool {
        let is_checked = self.leads_on || self.select.is_some() || self.error.is_some() || self.empty.is_some();
        is_checked || self.extract.is_some() || self.pages.as_ref().is_some_and(|paging| paging.reads(page))
    }

    /// Whether its request carries dates or arguments, so that an empty answer is no surprise.
    pub(super) fn is_narrowed(&self) -> bool {
        self.request.required_names().any(|name| !Paging::NAMES.contains(&name))
    }

    /// Whether its answers are stored.
    pub(super) fn stores(&self) -> bool {
        self.store == Some(true)
    }
}

/// The names of the values that the last step's `select` adds to its keyed records, since the mapping reads them.
pub(super) fn kept_in_records<'a>(spider: &'a Description, steps: &'a [Step]) -> impl Iterator<Item = &'a str> {
    let keyed = spider.format.kind.keyed().filter(|_| steps.last().is_some_and(|last| last.select.is_some()));
    let selected = steps.iter().rev().skip(1).flat_map(|step| step.select.iter().flat_map(Select::names));
    let repeated = steps.iter().flat_map(|step| step.each.names().chain(step.counter()));
    let all = spider.arguments.keys().map(String::as_str).chain(selected).chain(repeated);
    all.filter(move |name| keyed.is_some_and(|keyed| keyed.reads(name)))
}

/// Settles what a spider's file may leave unsaid.
pub(super) fn fill_in(spider: &mut Description, steps: &mut [Step]) {
    let has_session = steps
        .iter()
        .any(|step| step.request.starts_from_page() || step.later.starts_from_page() || step.store == Some(false));
    if has_session
        && let toml::Value::Table(http) = spider.settings.entry("http").or_insert_with(|| toml::Table::new().into())
    {
        http.entry("cookies").or_insert(true.into());
    }
    spider.incrementers = steps.iter().flat_map(|step| step.increment.clone()).collect();
    steps.iter_mut().rev().skip(1).for_each(|step| step.leads_on = true);
    if let Some(last) = steps.last_mut().filter(|last| last.select.is_none()) {
        last.store = Some(true);
    }
    // JSON says that there is no next page with a null. Elsewhere, a mistyped place would look like a short source.
    for step in steps.iter_mut().take_while(|step| step.each.is_once() && step.increment.is_empty()) {
        if let Some(Paging::NextLink(link)) = &mut step.pages {
            link.required.get_or_insert(link.at.pointer().is_none());
        }
        if step.select.is_some() || step.pages.is_some() {
            break;
        }
    }
}
