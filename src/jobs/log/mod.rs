//! A job's log, in the form of Scrapy's, as `logparser` and the Data Registry read it.
//!
//! While the job runs, it gets the `tracing` events of its span. The stored files, the failures and the statistics
//! follow at its end, from the journal, so that each is counted once however often the job was resumed.

mod ending;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use jiff::Timestamp;
use parking_lot::Mutex;
use tracing::{Event, Span, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::model::settings::LogLevel;

/// The first entry of a log's ending.
const CLOSING: &str = "Closing spider";
const CREATED: &str = "Created collection";
/// The log's readers look for these anywhere in it, and run what follows `Spider arguments` as Python.
const SIGNALS: [&str; 11] = [
    CLOSING,
    CREATED,
    "Dumping Scrapy",
    "Spider arguments",
    "Spider closed",
    "Received SIG",
    "Crawled ",
    "Scraped from",
    "] WARNING",
    "] ERROR",
    "] CRITICAL",
];
/// The Data Registry rejects a job whose log names this.
const PAGING_BROKE: &str = "kingfisher_scrapy.exceptions.MissingNextLinkError";
/// The engine logs a failure here as it happens, though a later run may mend it.
const PASSING_FAILURES: &str = "crawl::engine";

/// One more than the most detailed level that any job has wanted.
static WANTED: AtomicU8 = AtomicU8::new(0);

/// An open log.
#[derive(Clone)]
pub(super) struct Log {
    spider: String,
    state: Arc<Mutex<Writing>>,
}

struct Writing {
    /// `None` after the statistics, which nothing may follow.
    file: Option<File>,
    level: LogLevel,
}

/// Whether some job may want events of this level, whatever the process's own log takes.
pub fn is_wanted(level: LogLevel) -> bool {
    (level as u8) < WANTED.load(Relaxed)
}

/// Adds an event to the log of the job that it happened in, if any.
pub fn record<S>(event: &Event<'_>, context: &Context<'_, S>, level: LogLevel, message: &str)
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let mut spans = context.event_scope(event).into_iter().flatten();
    let Some(log) = spans.find_map(|span| span.extensions().get::<Log>().cloned()) else { return };
    let (name, text) = match level {
        LogLevel::Error if event.metadata().target().starts_with(PASSING_FAILURES) => {
            ("INFO", format!("failed: {}", inert(message)))
        }
        LogLevel::Error => ("ERROR", inert(message)),
        LogLevel::Warning => ("WARNING", inert(message)),
        // The hand-off to Kingfisher Process means this one.
        LogLevel::Info => match message.strip_prefix(CREATED) {
            Some(rest) => ("INFO", format!("{CREATED}{}", inert(rest))),
            None => ("INFO", inert(message)),
        },
        _ => ("DEBUG", inert(message)),
    };
    let mut state = log.state.lock();
    if level <= state.level
        && let Some(file) = &mut state.file
    {
        // A full disk stops the crawl by itself, and says so.
        file.write_all(log.entry(name, &text).as_bytes()).ok();
    }
}

/// Text that stays on one line, and means nothing to the log's readers.
fn inert(text: &str) -> String {
    let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let text = text.replace(breaks_line, " ").replace("MissingNextLinkError", "Missing-Next-Link-Error");
    let defuse = |text: String, signal: &&str| match text.contains(signal) {
        true => text.replace(signal, &signal.replace(' ', "\u{a0}")),
        false => text,
    };
    SIGNALS.iter().fold(text, defuse)
}

impl Log {
    /// Opens a log to add to. An ending that a killed process began is cut off, as is half a line.
    pub(super) fn open(path: &Path, spider: &str) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().create(true).read(true).append(true).open(path)?;
        let closing = format!("] INFO: {CLOSING}");
        let (mut reader, mut line, mut kept) = (BufReader::new(&file), Vec::new(), 0);
        while reader.read_until(b'\n', &mut line)? > 0
            && line.ends_with(b"\n")
            && memchr::memmem::find(&line, closing.as_bytes()).is_none()
        {
            kept += line.len() as u64;
            line.clear();
        }
        file.set_len(kept)?;
        let state = Writing { file: Some(file), level: LogLevel::Info };
        let log = Self { spider: spider.to_owned(), state: Arc::new(Mutex::new(state)) };
        log.set_level(LogLevel::Info);
        Ok(log)
    }

    /// Takes more detailed events too. It never takes fewer than those for people, which its readers need.
    pub(super) fn set_level(&self, level: LogLevel) {
        let level = level.max(LogLevel::Info);
        self.state.lock().level = level;
        if WANTED.fetch_max(level as u8 + 1, Relaxed) <= level as u8 {
            tracing::callsite::rebuild_interest_cache();
        }
    }

    /// A span whose events come to this log.
    pub(super) fn span(&self) -> Span {
        let span = tracing::error_span!("job", spider = self.spider);
        span.with_subscriber(|(id, dispatch)| {
            let data = dispatch.downcast_ref::<Registry>().and_then(|registry| registry.span(id));
            data.into_iter().for_each(|data| data.extensions_mut().insert(self.clone()));
        });
        span
    }

    fn entry(&self, level: &str, text: &str) -> String {
        format!("{} [{}] {level}: {text}\n", Timestamp::now().strftime("%Y-%m-%d %H:%M:%S"), self.spider)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_publishers_text_cannot_forge_an_entry() {
        let text = inert("x\n{\"number\": 1}\u{2028}2020-01-01 00:00:00 [a] ERROR: INFO: Spider\targuments: exit()");
        assert_eq!(text.split(['\n', '\u{2028}']).count(), 1);
        assert!(SIGNALS.iter().all(|signal| !text.contains(signal)), "{text}");
    }

    #[test]
    fn reopening_cuts_off_an_unfinished_ending() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("job.log");
        let kept = "2020-01-01 00:00:00 [a] INFO: kept\n";
        for rest in ["2020-01-01 00:00:01 [a] INFO: Closing spider (finished)\n{\"data_type\": \"x\"}\n", "2020-01"] {
            fs::write(&path, format!("{kept}{rest}")).unwrap();
            Log::open(&path, "a").unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), kept);
        }
    }
}
