//! The end of a run of several spiders: one table, and one exit status.

use indicatif::HumanCount;

use super::crawling::Ran;
use super::{logging, summary, table};
use crate::engine::{Ending, Outcome};

/// Whether a spider that is `expected` to fail did. Being stopped, or a fault of this machine's, is another matter.
fn is_excused(one: &Ran, expected: &[String]) -> bool {
    let Some(Ok(finished)) = &one.result else { return false };
    let had_its_chance = matches!(finished.summary.ending, Some(Ending::Finished | Ending::GaveUp(_)));
    had_its_chance && !finished.summary.complete && expected.contains(&one.spider)
}

/// Complete only if all are, and failed only if all are, leaving out those that fail as `expected`.
pub(super) fn overall(ran: &[Ran], expected: &[String]) -> Outcome {
    let all = |outcome| ran.iter().filter(|one| !is_excused(one, expected)).all(|one| one.outcome() == outcome);
    [Outcome::Complete, Outcome::Failed].into_iter().find(|outcome| all(*outcome)).unwrap_or(Outcome::Incomplete)
}

pub(super) fn print_table(ran: &[Ran], skipped: &[(&str, String)], expected: &[String]) -> std::io::Result<()> {
    let rows = ran.iter().map(|one| row(one, expected));
    let rows = rows.chain(skipped.iter().map(|(name, why)| without_counts(name, "skipped", why.clone())));
    table::print(["SPIDER", "RESULT", ">FILES", ">ENTRIES", ">FAILURES", ">TIME", "NOTE"], rows)?;
    if logging::is_chatty() {
        let complete = ran.iter().filter(|one| one.outcome() == Outcome::Complete).count();
        let mut text = format!("{complete} of {} complete, {} skipped.", ran.len(), skipped.len());
        text.extend(summary::waits(ran.iter().map(|one| &one.control.progress)).map(|it| format!(" Waited {it}.")));
        text.extend((complete < ran.len()).then_some(" `crawl status SPIDER` says more about a crawl that was kept."));
        logging::say(&text);
    }
    Ok(())
}

fn without_counts(name: &str, state: &str, note: String) -> [String; 7] {
    [name.into(), state.into(), String::new(), String::new(), String::new(), String::new(), note]
}

fn row(one: &Ran, expected: &[String]) -> [String; 7] {
    let found = match &one.result {
        None => return without_counts(&one.spider, "not started", String::new()),
        Some(Err(error)) => return without_counts(&one.spider, "failed", error.to_string()),
        Some(Ok(finished)) => &finished.summary,
    };
    let [files, entries, failures] = [found.files, found.entries, found.failures].map(|n| HumanCount(n).to_string());
    let state = format!("{}{}", summary::verdict(found), if is_excused(one, expected) { ", as expected" } else { "" });
    let note = match summary::main_trouble(found) {
        Some(trouble) => trouble,
        None if found.complete && expected.contains(&one.spider) => "it is expected to fail, but it works".to_owned(),
        None if found.warnings > 0 => summary::count(found.warnings, "warnings"),
        None => String::new(),
    };
    [one.spider.clone(), state, files, entries, failures, summary::seconds(one.time), note]
}
