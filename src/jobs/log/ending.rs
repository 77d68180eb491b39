//! The end of a job's log: what the journal has, in Kingfisher Collect's words.

use std::io::{BufWriter, Write};

use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::json;

use super::{CLOSING, Log, PAGING_BROKE, inert};
use crate::engine::journal::{HandOffState, Journal};
use crate::engine::{Ending, Error, Failure, Summary};
use crate::jobs::job::Verdict;
use crate::jobs::{Job, State};
use crate::model::Cause;

/// Each entry becomes a note in the Data Registry. The statistics count them all.
const MOST_LISTED: u64 = 1000;
/// A name is read as a Python literal, and a brace or a space in it could be taken for more.
const NOT_PLAIN: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\\').add(b'{').add(b'}');

#[derive(Default)]
struct Troubles {
    errors: u64,
    invalid: u64,
    paging_broke: bool,
}

impl Log {
    /// Writes the files, the failures and the statistics, and closes the log. A job that couldn't crawl has no summary.
    pub(in crate::jobs) fn end(&self, job: &Job, summary: Option<&Summary>, verdict: &Verdict) -> Result<(), Error> {
        let Some(file) = self.state.lock().file.take() else { return Ok(()) };
        let mut out = BufWriter::new(file);
        let reason = reason(summary, verdict.state);
        out.write_all(self.entry("INFO", &format!("{CLOSING} ({reason})")).as_bytes())?;
        let mut troubles = Troubles::default();
        // The Data Registry deletes the directory of a job that it has cancelled.
        if let Some(summary) = summary.filter(|summary| summary.directory.exists()) {
            let journal = Journal::open(&summary.directory)?;
            self.list_files(&mut out, &journal, summary)?;
            journal.each_failure(|failure| match troubles.count(&failure) {
                Some((level, text)) => out.write_all(self.entry(level, &text).as_bytes()),
                None => Ok(()),
            })?;
        }
        if !matches!(reason, "finished" | "sample" | "shutdown") {
            troubles.errors += 1;
            out.write_all(self.entry("ERROR", &inert(&verdict.note)).as_bytes())?;
        }
        let now = Timestamp::now();
        let statistics = json!({
            "elapsed_time_seconds": job.started.map_or(0.0, |started| now.duration_since(started).as_secs_f64()),
            "file_count": verdict.counts.files,
            "finish_reason": reason,
            "invalid_json_count": troubles.invalid,
            "item_dropped_count": troubles.invalid,
            "item_scraped_count": verdict.counts.files,
            "log_count/ERROR": troubles.errors,
            "response_received_count": verdict.counts.requests,
        });
        out.write_all(self.entry("INFO", &format!("Dumping Scrapy stats:\n{statistics}")).as_bytes())?;
        out.write_all(self.entry("INFO", &format!("Spider closed ({reason})")).as_bytes())?;
        Ok(out.flush()?)
    }

    fn list_files(&self, out: &mut impl Write, journal: &Journal, summary: &Summary) -> Result<(), Error> {
        let heading = self.entry("DEBUG", "stored");
        let data_type = summary.entry_kind.strip_suffix('s').filter(|entry| matches!(*entry, "release" | "record"));
        let data_type = data_type.map_or("file".to_owned(), |entry| format!("{entry}_package"));
        for file in journal.files_after(0) {
            let file = file?;
            if file.digest.is_some() {
                let name = utf8_percent_encode(&file.name, NOT_PLAIN);
                writeln!(out, r#"{heading}{{"data_type": "{data_type}", "file_name": "{name}"}}"#)?;
            }
        }
        Ok(())
    }
}

/// Scrapy's `finish_reason`. The Data Registry takes only `finished`, and then goes by the error rate.
fn reason(summary: Option<&Summary>, state: State) -> &'static str {
    let Some(summary) = summary.filter(|_| state != State::Cancelled) else {
        return if state == State::Cancelled { "shutdown" } else { "failed" };
    };
    match summary.ending {
        Some(Ending::GaveUp(_)) => "gave_up",
        Some(Ending::Finished | Ending::SampleFull)
            if summary.hand_offs.iter().any(|hand_off| hand_off.state != HandOffState::Done) =>
        {
            "hand_off_failed"
        }
        // A host was given up on, and its requests were never made.
        Some(Ending::Finished) if summary.queued > 0 => "gave_up",
        Some(Ending::Finished) => "finished",
        Some(Ending::SampleFull) => "sample",
        _ => "failed",
    }
}

impl Troubles {
    /// Counts a failure, and gives its entry if it gets one. The Data Registry groups entries by these words.
    fn count(&mut self, failure: &Failure) -> Option<(&'static str, String)> {
        if failure.expected {
            return None;
        }
        let place = if failure.place.is_empty() { String::new() } else { format!(" ({})", failure.place) };
        let what = inert(&format!("<{}>{place}: {}", failure.url, failure.message));
        let entry = match (failure.cause, failure.status) {
            (Cause::Invalid, _) => ("WARNING", format!("Dropped: Invalid JSON {what}")),
            (Cause::Paging, _) => ("ERROR", format!("{PAGING_BROKE}: {what}")),
            (_, Some(status)) => ("ERROR", format!("status={status} {what}")),
            (Cause::Connect | Cause::Network | Cause::HostDown | Cause::Certificate, _) => {
                ("ERROR", format!("Error downloading {what}"))
            }
            (cause, _) => ("ERROR", format!("{} {what}", cause.label())),
        };
        *if failure.cause == Cause::Invalid { &mut self.invalid } else { &mut self.errors } += 1;
        let first_break = failure.cause == Cause::Paging && !std::mem::replace(&mut self.paging_broke, true);
        (self.errors + self.invalid <= MOST_LISTED || first_break).then_some(entry)
    }
}
