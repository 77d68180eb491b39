//! A crawl's summary in words: at the end of a run, and for `status`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{DecimalBytes, HumanCount};

use super::logging;
use crate::crawler::Finished;
pub(super) use crate::engine::trouble::main_trouble;
use crate::engine::trouble::{nothing_found, standing};
use crate::engine::{Changes, Ending, FailureGroup, Outcome, Progress, Summary, directory};
pub(super) use crate::model::count;
use crate::model::{Cause, Granularity, Keys};

/// Ends a run: the summary for people, and the directory for a script that reads standard output.
pub(super) fn close(finished: &Finished, progress: &Progress, time: Duration) -> io::Result<()> {
    let Finished { summary, temporary } = finished;
    let mut lines = vec![format!("{}: {}, in {}", summary.spider, verdict(summary), seconds(time))];
    lines.extend(holdings(summary));
    lines.extend(waits([progress]).map(|waits| field("Waited", &waits)));
    lines.extend(troubles(summary, 1, temporary.is_none()));
    match temporary {
        Some(_) => lines.push(field("Dry run", "nothing was kept")),
        None => lines.extend(whereabouts(summary)),
    }
    if logging::is_chatty() || !summary.is_finished() {
        logging::say(&lines.join("\n"));
    }
    let has_data_on_stdout = summary.header.command.windows(2).any(|words| words == ["--export", "-"]);
    if temporary.is_none() && !has_data_on_stdout && !io::stdout().is_terminal() {
        // A reader that has gone mustn't hide the crawl's exit status.
        writeln!(io::stdout(), "{}", summary.directory.display()).ok();
    }
    Ok(())
}

/// How the waiting of some crawls splits, if there was enough to speak of.
pub(super) fn waits<'a>(crawls: impl IntoIterator<Item = &'a Progress>) -> Option<String> {
    let each = crawls.into_iter().map(|progress| progress.meter.waits());
    let (politeness, network) = each.reduce(|all, one| (all.0 + one.0, all.1 + one.1))?;
    (politeness + network >= Duration::from_secs(1))
        .then(|| format!("{} for politeness, {} for the network", seconds(politeness), seconds(network)))
}

pub(super) fn field(label: &str, value: &str) -> String {
    format!("  {label:<10} {value}")
}

pub(super) fn seconds(time: Duration) -> String {
    match time.as_secs() {
        ..60 => format!("{:.1} s", time.as_secs_f64()),
        whole => humantime::format_duration(Duration::from_secs(whole)).to_string(),
    }
}

/// How a crawl stands, in a few words.
pub(super) fn verdict(summary: &Summary) -> &'static str {
    match (summary.outcome(), &summary.ending) {
        _ if summary.running => "running",
        (Outcome::Complete, _) => "complete",
        (Outcome::Interrupted, _) => "interrupted",
        (Outcome::Failed, _) => "failed",
        _ if summary.complete => "collected, but a hand-off isn't done",
        (_, Some(Ending::OutOfTime)) => "incomplete (out of time)",
        (_, None) => "incomplete (it was killed)",
        _ => "incomplete",
    }
}

/// What a crawl holds.
pub(super) fn holdings(summary: &Summary) -> Vec<String> {
    let Summary { files, entries, entry_kind, bytes, requests, .. } = *summary;
    let within = if entry_kind == "files" { String::new() } else { format!("{} in ", count(entries, entry_kind)) };
    let stored = match files {
        0 if summary.complete && summary.header.plan.is_partial() => "nothing: there was nothing to find".to_owned(),
        0 if summary.complete => "nothing: the source has no data for these dates, so the range is empty".to_owned(),
        0 => "nothing".to_owned(),
        _ => {
            format!("{within}{} ({}), from {}", count(files, "files"), DecimalBytes(bytes), count(requests, "requests"))
        }
    };
    let mut lines = vec![field("Stored", &stored)];
    lines.extend(summary.header.plan.describe_dates(Granularity::Date).map(|dates| field("Dates", &dates)));
    lines.extend(summary.header.plan.stretches.values().map(|stretch| field("Values", &stretch.about)));
    if let Some(Keys::Stale(keys)) = &summary.header.plan.keys {
        lines.push(field("Stale", &count(keys.len() as u64, "records")));
    }
    if !summary.counts.is_empty() {
        let counts: Vec<_> = summary.counts.iter().map(|(label, n)| format!("{label}: {}", HumanCount(*n))).collect();
        lines.push(field("Of these", &counts.join(", ")));
    }
    if let Some(Changes { new, changed, unchanged, kept_entries }) = summary.update {
        let kept = format!("; {} that the source no longer gives kept", count(kept_entries, entry_kind));
        let kept = if kept_entries > 0 { &kept } else { "" };
        lines.push(field("Update", &format!("files: {new} new, {changed} changed, {unchanged} unchanged{kept}")));
    }
    lines
}

/// What a crawl lacks, with up to `examples` of each cause, and how its hand-offs went.
pub(super) fn troubles(summary: &Summary, examples: usize, kept: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(Ending::GaveUp(why) | Ending::Fatal(why)) = &summary.ending {
        lines.push(field("Stopped", why));
    } else if summary.found_nothing() {
        lines.push(field("Failed", nothing_found(summary)));
    }
    for FailureGroup { count: number, examples: failures } in &summary.groups {
        let Some(first) = failures.first() else { continue };
        let cause = first.label();
        let (label, habit) =
            if first.expected { ("Expected", ", a known habit of this publisher") } else { ("Failed", "") };
        lines.push(field(label, &format!("{} × {cause}{habit}", HumanCount(*number))));
        for failure in failures.iter().take(examples) {
            let place = if failure.place.is_empty() { String::new() } else { format!(" ({})", failure.place) };
            let why = if failure.cause == Cause::Status { String::new() } else { format!(": {}", failure.message) };
            lines.push(field("", &format!("  {}{place}{why}", failure.url)));
        }
    }
    if summary.set_aside > 0 && kept {
        let folder = summary.directory.join(directory::SET_ASIDE);
        lines.push(field("Set aside", &format!("{}, in {}", count(summary.set_aside, "units"), folder.display())));
    }
    if summary.queued > 0 && !summary.complete {
        let more = if summary.header.all_started { "" } else { "at least " };
        lines.push(field("Still due", &format!("{more}{}", count(summary.queued, "requests"))));
    }
    lines.extend(summary.hand_offs.iter().map(|hand_off| field(&hand_off.name, &standing(hand_off))));
    lines
}

/// Where a crawl is, and the command to give next.
pub(super) fn whereabouts(summary: &Summary) -> Vec<String> {
    let mut lines = vec![field("Directory", &summary.directory.display().to_string())];
    lines.extend(resume_command(summary).map(|command| field("Carry on", &command)));
    lines.extend(export_command(summary).map(|command| field("Export", &command)));
    lines
}

/// The command that makes a table of a finished crawl, unless it has been handed on already.
fn export_command(summary: &Summary) -> Option<String> {
    let is_due = summary.complete && summary.entries > 0 && summary.entry_kind != "files";
    let (directory, target) = (summary.directory.to_string_lossy(), format!("{}.xlsx", summary.spider));
    (is_due && summary.hand_offs.is_empty()).then(|| shell_words(["crawl", "export", &directory, "--to", &target]))
}

/// The command that carries a crawl on, if it needs one.
pub(super) fn resume_command(summary: &Summary) -> Option<String> {
    if summary.is_finished() || summary.running {
        return None;
    }
    let name = summary.directory.file_name()?.to_string_lossy();
    let output = summary.directory.parent().and_then(Path::parent).map(Path::to_string_lossy);
    let output = output.as_deref().map(|output| if output.is_empty() { "." } else { output });
    let place = output.filter(|output| *output != "data").into_iter().flat_map(|output| ["--output", output]);
    let words =
        summary.header.command.iter().map(String::as_str).chain(place).chain(["--crawl-time", &name, "--resume"]);
    Some(shell_words(words))
}

/// Words as a shell would need them typed.
pub(super) fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| shell_escape::escape(word.into())).collect::<Vec<_>>().join(" ")
}
