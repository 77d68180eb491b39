//! Whether a crawl is complete, and what it lacks.

use std::fmt::{self, Write};

use indicatif::HumanCount;

use super::Crawl;
use super::html::{Page, Text};
use crate::engine::{Ending, Failure, FailureGroup, Summary};
use crate::model::count;

/// A word for the crawl's state, and the class that colours it.
fn state(crawl: &Crawl) -> (&'static str, &'static str) {
    match &crawl.summary {
        Some(summary) if summary.running => ("Running", "unknown"),
        _ if crawl.lacks_data() => ("Incomplete", "bad"),
        Some(_) => ("Complete", "good"),
        None => ("No journal", "unknown"),
    }
}

pub(super) fn badge(crawl: &Crawl) -> String {
    let (word, class) = state(crawl);
    format!(r#"<span class="badge {class}">{word}</span>"#)
}

/// The state in sentences.
pub(super) fn verdict(page: &mut Page, crawl: &Crawl) -> fmt::Result {
    let mut sentences = match &crawl.summary {
        Some(summary) if summary.complete && crawl.tally.lost == 0 => vec!["Everything that was due is stored.".into()],
        Some(summary) => lacks(summary),
        None => vec!["Another tool made this crawl, so whether it got everything isn't known.".into()],
    };
    if crawl.tally.lost > 0 {
        let lost = HumanCount(crawl.tally.lost);
        sentences.push(format!(
            "Stored files or entries that are missing, damaged or unusable, and aren't counted here: {lost}."
        ));
    }
    if crawl.summary.is_some() && crawl.lacks_data() {
        sentences.push("<code>crawl status --verify</code> gives the command that carries it on.".into());
    }
    write!(page, r#"<p class="verdict {}">{}</p>"#, state(crawl).1, sentences.join(" "))
}

fn lacks(summary: &Summary) -> Vec<String> {
    let stopped = match &summary.ending {
        _ if summary.running => Some("It is still running.".into()),
        None => Some("It was killed.".into()),
        Some(Ending::Interrupted) => Some("It was interrupted.".into()),
        Some(Ending::OutOfTime) => Some("It ran out of time.".into()),
        Some(Ending::GaveUp(why) | Ending::Fatal(why)) => {
            Some(format!("It stopped: {}.", Text(why.trim_end_matches('.'))))
        }
        Some(_) => summary.found_nothing().then(|| "It found no data, so the source may have changed.".into()),
    };
    let failed =
        (summary.failures > 0).then(|| format!("Data is missing because of {}.", count(summary.failures, "failures")));
    let due =
        (summary.queued > 0 && !summary.complete).then(|| format!("Still due: {}.", count(summary.queued, "requests")));
    [stopped, failed, due].into_iter().flatten().collect()
}

pub(super) fn failures(page: &mut Page, crawl: &Crawl) -> fmt::Result {
    let Some(summary) = &crawl.summary else { return Ok(()) };
    if !summary.groups.is_empty() {
        let note = "What was due and isn't stored. <code>crawl status --json</code> lists every one.";
        page.section("Failures by cause", note, |page| {
            page.table(&["Cause", ">Count", "Examples"], &summary.groups, cells)
        })?;
    }
    if crawl.warnings.is_empty() {
        return Ok(());
    }
    page.section("Warnings", &format!("{} in all.", HumanCount(summary.warnings)), |page| {
        crawl.warnings.iter().try_for_each(|warning| write!(page, r#"<p class="example">{}</p>"#, Text(warning)))
    })
}

fn cells(FailureGroup { count, examples }: &FailureGroup) -> Vec<String> {
    let cause = examples.first().map(|first| {
        let habit = if first.expected { r#" <span class="tag">known habit</span>"# } else { "" };
        format!("{}{habit}", Text(&first.label()))
    });
    let example = |Failure { url, place, message, .. }: &Failure| {
        format!(r#"<p class="example"><code>{} {}</code> {}</p>"#, Text(url), Text(place), Text(message))
    };
    vec![cause.unwrap_or_default(), HumanCount(*count).to_string(), examples.iter().map(example).collect()]
}
