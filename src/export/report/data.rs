//! The sections on what the releases hold.

use std::fmt::{self, Write};

use indicatif::HumanCount;

use super::html::{Page, Text, percent, share};
use super::ranking::Ranking;
use super::survey::{FIELDS_KEPT, Survey};
use crate::export::steps::CheckResults;
use crate::model::count;
use crate::ocds::Version;
use crate::ocds::check::Group;
use crate::ocds::schema::Schema;

const ERRORS_SHOWN: usize = 20;

/// The fields that most analyses start from, in the order of a contracting process.
const KEY_FIELDS: [&str; 18] = [
    "buyer/name",
    "parties",
    "planning/budget",
    "tender/title",
    "tender/status",
    "tender/procurementMethod",
    "tender/value/amount",
    "tender/items",
    "tender/tenderPeriod/endDate",
    "tender/numberOfTenderers",
    "tender/documents",
    "awards/date",
    "awards/value/amount",
    "awards/suppliers/name",
    "contracts/dateSigned",
    "contracts/value/amount",
    "contracts/period",
    "contracts/implementation",
];

pub(super) fn organizations(page: &mut Page, survey: &Survey) -> fmt::Result {
    write!(page, r#"<div class="pair">"#)?;
    ranking(page, "Top buyers", "contracting processes", &survey.buyers)?;
    ranking(page, "Top suppliers", "awards", &survey.suppliers)?;
    write!(page, "</div>")
}

fn ranking(page: &mut Page, heading: &str, unit: &str, ranking: &Ranking) -> fmt::Result {
    let ranked = ranking.ranked();
    let Some((_, most)) = ranked.first() else { return page.section(heading, "The data names none.", |_| Ok(())) };
    let caveat = if ranking.is_partial { " There are so many names that the counts may be a little low." } else { "" };
    let bar = |(name, number): &(&str, u64)| {
        (Text(name).to_string(), HumanCount(*number).to_string(), percent(*number, *most))
    };
    page.section(heading, &format!("By number of {unit}.{caveat}"), |page| page.bars("", ranked.iter().map(bar)))
}

pub(super) fn coverage(page: &mut Page, survey: &Survey, releases: u64) -> fmt::Result {
    let bar = |path: &str| {
        let tag = if is_standard(path) { "" } else { r#" <span class="tag">extra</span>"# };
        let number = survey.fields.count(path);
        (format!("<code>{}</code>{tag}", Text(path)), share(number, releases), percent(number, releases))
    };
    let mut all: Vec<_> = survey.fields.ranked().into_iter().map(|(path, _)| path).collect();
    all.sort_unstable();
    let which = if all.len() < FIELDS_KEPT { "All" } else { "The commonest" };
    let (number, extra) = (HumanCount(all.len() as u64), all.iter().filter(|path| !is_standard(path)).count());
    page.section("Field coverage", "The share of releases that have a value for each field.", |page| {
        page.bars("columns", KEY_FIELDS.map(bar))?;
        write!(page, "<details><summary>{which} {number} fields, {extra} of them outside the standard</summary>")?;
        page.bars("columns", all.into_iter().map(bar))?;
        write!(page, "</details>")
    })
}

fn is_standard(path: &str) -> bool {
    [Version::V1_1, Version::V1_0].into_iter().any(|version| {
        let root = Schema::builtin(version).root();
        path.split('/').try_fold(root, |field, name| field.items().unwrap_or(field).property(name)).is_some()
    })
}

pub(super) fn check(page: &mut Page, results: &Result<CheckResults, String>) -> fmt::Result {
    const HEADING: &str = "Schema check";
    let CheckResults { counts, groups } = match results {
        Ok(results) => results,
        Err(why) => return page.section(HEADING, &format!("It couldn't be done: {}.", Text(why)), |_| Ok(())),
    };
    let entries = count(counts.entries, "entries");
    if counts.errors == 0 {
        return page.section(HEADING, &format!("No errors in {entries}."), |_| Ok(()));
    }
    let (errors, invalid) = (count(counts.errors, "errors"), HumanCount(counts.invalid_entries));
    let more = if groups.len() > ERRORS_SHOWN { " These are the commonest kinds." } else { "" };
    let note = format!("{errors}, in {invalid} of {entries}.{more} <code>crawl check</code> lists them all.");
    let cells = |Group { field, message, count, examples }: &Group| {
        let example = examples.first().map(|one| {
            [one.ocid.as_ref().unwrap_or(&one.file).as_str(), one.value.as_deref().unwrap_or_default()].join(" ")
        });
        vec![
            format!(r#"<p class="example"><code>{}</code> {}</p>"#, Text(field), Text(message)),
            HumanCount(*count).to_string(),
            format!(r#"<p class="example">{}</p>"#, Text(&example.unwrap_or_default())),
        ]
    };
    page.section(HEADING, &note, |page| {
        page.table(&["Error", ">Count", "Example"], groups.iter().take(ERRORS_SHOWN), cells)
    })
}
