//! The checks that each step makes sense, and that the steps fit together.

use http::{HeaderName, Method};

use super::Step;
use crate::model::{Decode, Description, FanOut, Kind, RangeUse, did_you_mean};
use crate::spiders::blocks::{Paging, RequestTemplate, Select};

/// A step that doesn't fit the others.
pub(in crate::spiders) struct Mistake {
    /// Which step it is.
    pub step: usize,
    /// Text of the step that shows the place.
    pub near: String,
    pub message: String,
}

/// Whether something is wrong, the key at fault, and what to say.
type Rule = (bool, &'static str, &'static str);

/// Checks each step, and that each value is given before it is taken.
pub(super) fn check(spider: &Description, steps: &[Step]) -> Result<(), Mistake> {
    let mut known: Vec<&str> = spider.arguments.keys().map(String::as_str).collect();
    known.extend(spider.dates.iter().flat_map(|_| ["from", "until"]));
    for (index, step) in steps.iter().enumerate() {
        let requests = [&step.request, &step.later].into_iter().flat_map(|request| request_rules(request, spider));
        let mut rules = step_rules(step, spider)
            .into_iter()
            .chain(requests)
            .chain(place_rules(spider, steps, index))
            .chain(register_rules(spider, steps, index));
        if let Some((_, key, message)) = rules.find(|(is_wrong, ..)| *is_wrong) {
            return Err(Mistake { step: index, near: key.to_owned(), message: message.to_owned() });
        }
        for (name, incrementer) in &step.increment {
            let mistake = |fault| Mistake { step: index, near: "increment".to_owned(), message: fault };
            incrementer.lanes(name).map_err(mistake)?;
        }
        known.extend(step.each.names().chain(step.counter()));
        known.extend(step.pages.iter().flat_map(|_| Paging::NAMES));
        let unsent = step.request.names().chain(step.later.names()).find(|name| !known.contains(name));
        known.extend(step.select.iter().flat_map(Select::names));
        if let Some(name) = unsent.or_else(|| step.written_names().find(|name| !known.contains(name))) {
            let message = format!(
                "nothing gives the value {{{name}}}.{}",
                did_you_mean(name, known.into_iter().filter(|other| *other != name))
            );
            return Err(Mistake { step: index, near: format!("{{{name}"), message });
        }
    }
    Ok(())
}

fn step_rules(step: &Step, spider: &Description) -> Vec<Rule> {
    let (is_listing, later) = (step.select.is_some(), step.request.changed(&step.later));
    let always_has_range = spider.dates.as_ref().is_some_and(|dates| dates.range == RangeUse::Always);
    let moving = step.pages.as_ref().map_or(&[][..], |paging| paging.moving_names(is_listing));
    let stands_still =
        !moving.is_empty() && !step.later.starts_from_page() && !later.sent_names().any(|name| moving.contains(&name));
    let how_to_move = match moving {
        ["cursor"] => "later pages must differ: use {cursor} in request.query or later",
        ["page"] => "later pages must differ: use {page} in request or later ({offset} needs a page's size)",
        _ => "later pages must differ: use {page} or {offset} in request or later",
    };
    let bodies = [later.json.is_some(), later.body.is_some(), !later.form.is_empty() || later.submit.is_some()];
    vec![
        (step.request.targets() != 1, "request", "a request takes one of url, path, click and submit"),
        (step.later.targets() > 1, "later", "a request takes one of url, path, click and submit"),
        (bodies.iter().filter(|has| **has).count() > 1, "request", "a request has one body: json, form or body"),
        (step.each.needs_range() && !always_has_range, "period", "each.period needs dates that aren't optional"),
        (stands_still, "pages", how_to_move),
        (!is_listing && matches!(step.pages, Some(Paging::Listed { .. })), "listed", "pages.listed needs a select"),
        (!is_listing && !step.write.is_empty(), "write", "write needs a select, whose entries it makes files of"),
        (spider.format.kind != Kind::Files && !step.write.is_empty(), "write", "write needs format.kind = \"files\""),
        (
            !step.each.arguments().iter().all(|name| spider.arguments.contains_key(name)),
            "argument",
            "each.argument names an argument that the spider doesn't declare",
        ),
    ]
}

fn request_rules(request: &RequestTemplate, spider: &Description) -> Vec<Rule> {
    let is_plain = spider.format.kind == Kind::Files;
    vec![
        (request.method.as_ref().is_some_and(|word| word.parse::<Method>().is_err()), "method", "a method is one word"),
        (
            request.headers.keys().any(|name| name.parse::<HeaderName>().is_err()),
            "headers",
            "a header's name has only letters, digits and hyphens",
        ),
        (!is_plain && request.folder.is_some(), "folder", "only plain files have folders: add format.kind = \"files\""),
        (
            !is_plain && request.fan_out.is_some(),
            "fan_out",
            "only plain files have folders: add format.kind = \"files\"",
        ),
        (
            request.fan_out.is_some_and(|fan_out| !(1..=FanOut::DEEPEST).contains(&fan_out.depth())),
            "fan_out",
            "fan_out takes from 1 to 8 levels",
        ),
    ]
}

/// The rules that depend on where a step stands among the others.
fn place_rules(spider: &Description, steps: &[Step], index: usize) -> Vec<Rule> {
    let (step, next, is_first) = (&steps[index], steps.get(index + 1), index == 0);
    let start = step.request.url.as_ref().map_or("", |url| url.start());
    let is_relative = !start.is_empty() && !start.contains(":/") && !start.starts_with("http");
    let is_idle = step.select.is_none() && step.store.is_none();
    vec![
        (is_first && step.request.submit.is_some(), "submit", "the first step has no page whose form it could submit"),
        (is_first && step.request.click.is_some(), "click", "the first step has no page whose link it could follow"),
        (is_first && is_relative, "url", "the first url starts with http:// or https://; a local file takes path"),
        (
            next.is_none() && step.select.is_some() && step.write.is_empty() && spider.format.kind.keyed().is_none(),
            "select",
            "the last step's answers are stored, so add a step for what it selects, or make it keyed records",
        ),
        (next.is_none() && step.select.is_none() && step.store == Some(false), "store", "the last step must store"),
        (
            is_idle && next.is_some_and(|next| !next.request.starts_from_page()),
            "",
            "every step but the last needs a select, to give values to the next, or store = false if it is only a visit",
        ),
    ]
}

/// The rules for incrementers and keyed records.
fn register_rules(spider: &Description, steps: &[Step], index: usize) -> Vec<Rule> {
    let (step, next, is_first) = (&steps[index], steps.get(index + 1), index == 0);
    let is_listed = steps[..index].last().is_some_and(|previous| previous.select.is_some());
    let incrementers: usize = steps[..=index].iter().map(|step| step.increment.len()).sum();
    let is_staged = spider
        .format
        .stages
        .iter()
        .any(|stage| !matches!(stage, Decode::Encoding(_) | Decode::Utf8Or(_) | Decode::Repair(_)));
    let makes_records = next.is_none() && step.select.is_some() && spider.format.kind.keyed().is_some();
    vec![
        (!spider.incrementers.is_empty(), "", "a TOML spider declares its incrementer in a step, as increment.NAME"),
        (incrementers > 1, "increment", "a TOML spider has one incrementer"),
        (!is_first && step.counter().is_some(), "increment", "only the first step can count; a later one takes a list"),
        (!is_listed && step.list().is_some(), "increment", "a list is filled by the previous step's select"),
        (
            !step.increment.is_empty() && (!step.each.is_once() || step.request.starts_from_page()),
            "increment",
            "a step with increment makes one request for each value, so it takes no each, click or submit",
        ),
        (
            step.counter().is_some_and(|counted| step.request.required_names().all(|name| name != counted)),
            "increment",
            "the request must take the incrementer's value: write its name in braces",
        ),
        (
            makes_records && is_staged,
            "select",
            "select makes the records, so format.stages can't split or convert them",
        ),
    ]
}
