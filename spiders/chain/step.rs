//! One step of a chain, and the checks that steps fit together.

use serde::Deserialize;

use crate::model::{Description, RangeUse, did_you_mean};
use crate::spiders::blocks::{Each, EmptyAnswer, ErrorAnswer, Page, Paging, RequestTemplate, Select};

/// A request, repeated for some values and pages, and what is done with its answers.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::spiders) struct Step {
    #[serde(default)]
    pub(super) each: Each,
    pub(super) request: RequestTemplate,
    pub(super) pages: Option<Paging>,
    /// What differs in the requests for pages after the first.
    #[serde(default)]
    pub(super) later: RequestTemplate,
    pub(super) error: Option<ErrorAnswer>,
    pub(super) empty: Option<EmptyAnswer>,
    pub(super) select: Option<Select>,
}

/// A step that doesn't fit the others.
pub(in crate::spiders) struct Mistake {
    /// Which step it is.
    pub step: usize,
    /// Text of the step that shows the place.
    pub near: String,
    pub message: String,
}

impl Step {
    /// The names of the values that it takes.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.request.names().chain(self.later.names())
    }

    /// Whether the spider must see the answer for this page.
    pub(super) fn reads(&self, page: Page) -> bool {
        let is_checked = self.select.is_some() || self.error.is_some() || self.empty.is_some();
        is_checked || self.pages.as_ref().is_some_and(|paging| paging.reads(page))
    }

    /// Whether its request carries dates or arguments, so that an empty answer is no surprise.
    pub(super) fn is_narrowed(&self) -> bool {
        self.request.names().any(|name| !Paging::NAMES.contains(&name))
    }

    /// What is wrong with it on its own, and the key at fault.
    fn fault(&self, spider: &Description, is_first: bool, is_last: bool) -> Option<(&'static str, &'static str)> {
        let (request, is_listing) = (&self.request, self.select.is_some());
        let always_has_range = spider.dates.as_ref().is_some_and(|dates| dates.range == RangeUse::Always);
        let numbered = RequestTemplate { name: None, ..request.changed(&self.later) };
        let is_numbered = numbered.names().any(|name| name == "page" || name == "offset");
        let is_counted = self.pages.as_ref().is_some_and(|paging| !matches!(paging, Paging::NextLink(_)));
        let faults = [
            (request.url.is_some() == request.submit.is_some(), "request", "a request takes one of url and submit"),
            (is_first && request.submit.is_some(), "submit", "the first step has no page whose form it could submit"),
            (request.json.is_some() && !request.form.is_empty(), "form", "a request has one body: json or form"),
            (is_last && is_listing, "select", "the last step's answers are stored, so add a step for what it selects"),
            (!is_last && !is_listing, "", "every step but the last needs a select, to give values to the next"),
            (self.each.needs_range() && !always_has_range, "period", "each.period needs dates that aren't optional"),
            (
                is_counted && !is_numbered,
                "pages",
                "later pages must differ: use {page} or {offset} in request or later",
            ),
            (!is_listing && matches!(self.pages, Some(Paging::Listed { .. })), "listed", "pages.listed needs a select"),
            (
                !self.each.arguments().iter().all(|name| spider.arguments.contains_key(name)),
                "argument",
                "each.argument names an argument that the spider doesn't declare",
            ),
        ];
        faults.into_iter().find(|(is_wrong, ..)| *is_wrong).map(|(_, key, message)| (key, message))
    }
}

/// Checks each step, and that each value is given before it is taken.
pub(super) fn check(spider: &Description, steps: &[Step]) -> Result<(), Mistake> {
    let mut known: Vec<&str> = spider.arguments.keys().map(String::as_str).collect();
    known.extend(spider.dates.iter().flat_map(|_| ["from", "until"]));
    for (index, step) in steps.iter().enumerate() {
        if let Some((key, message)) = step.fault(spider, index == 0, index + 1 == steps.len()) {
            return Err(Mistake { step: index, near: key.to_owned(), message: message.to_owned() });
        }
        known.extend(step.each.names());
        known.extend(step.pages.iter().flat_map(|_| Paging::NAMES));
        if let Some(name) = step.names().find(|name| !known.contains(name)) {
            let message = format!("nothing gives the value {{{name}}}.{}", did_you_mean(name, known));
            return Err(Mistake { step: index, near: format!("{{{name}"), message });
        }
        known.extend(step.select.iter().flat_map(Select::names));
    }
    Ok(())
}
