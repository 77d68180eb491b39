//! Log lines, on standard error and in a file, written around the progress lines.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use anyhow::Context as _;
use console::style;
use indicatif::MultiProgress;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::jobs;
use crate::model::settings::{Log, LogFormat, LogLevel};

/// Every progress line is one of these, so that a log line never breaks it.
pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static STARTED: OnceLock<(LogLevel, LogFormat)> = OnceLock::new();

struct Lines {
    level: LogLevel,
    format: LogFormat,
    file: Option<File>,
}

/// Logs what `work` has to say before the log's own settings are known.
pub(super) fn early<T>(work: impl FnOnce() -> T) -> T {
    let lines = Lines { level: LogLevel::Warning, format: LogFormat::Text, file: None };
    tracing::subscriber::with_default(tracing_subscriber::registry().with(lines), work)
}

pub(super) fn start(log: &Log) -> anyhow::Result<()> {
    let open = || {
        File::options().create(true).append(true).open(&log.file).with_context(|| format!("can't write {}", log.file))
    };
    let file = (!log.file.is_empty()).then(open).transpose()?;
    let lines = Lines { level: log.level, format: log.format, file };
    // A program that embeds the command line may have its own.
    if tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines)).is_ok() {
        STARTED.get_or_init(|| (log.level, log.format));
    }
    Ok(())
}

/// Whether anything but results and errors is wanted.
pub(super) fn is_chatty() -> bool {
    STARTED.get().is_none_or(|(level, _)| *level >= LogLevel::Info)
}

/// Whether a person is watching standard error, and wants progress drawn there.
pub(super) fn is_watched() -> bool {
    is_chatty() && io::stderr().is_terminal() && STARTED.get().is_none_or(|(_, format)| *format == LogFormat::Text)
}

/// Writes text for people to standard error, as it is, and to the log file.
pub(super) fn say(text: &str) {
    tracing::error!(target: "crawl::plain", "{text}");
}

/// Reports the error that ends the command.
pub(super) fn fatal(text: &str) {
    match STARTED.get() {
        Some(_) => tracing::error!(target: "crawl::fatal", "{text}"),
        None => early(|| tracing::error!(target: "crawl::fatal", "{text}")),
    }
}

/// A publisher's text mustn't be able to drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// The text of an event's or a span's fields.
#[derive(Default)]
struct Text(String);

impl Visit for Text {
    fn record_str(&mut self, _: &Field, value: &str) {
        self.0.push_str(value);
    }

    fn record_debug(&mut self, _: &Field, value: &dyn std::fmt::Debug) {
        write!(self.0, "{value:?}").ok();
    }
}

fn level_of(metadata: &Metadata<'_>) -> (LogLevel, &'static str) {
    match (*metadata.level(), metadata.target()) {
        (_, "crawl::plain") => (LogLevel::Error, "INFO"),
        (Level::ERROR, _) => (LogLevel::Error, "ERROR"),
        (Level::WARN, _) => (LogLevel::Warning, "WARNING"),
        (Level::INFO, _) => (LogLevel::Info, "INFO"),
        (Level::DEBUG, _) => (LogLevel::Debug, "DEBUG"),
        (_, "crawl::bodies") => (LogLevel::Bodies, "TRACE"),
        _ => (LogLevel::Trace, "TRACE"),
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    /// Other libraries' lines could hold a URL with its secrets.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let level = level_of(metadata).0;
        metadata.target().starts_with("crawl") && (level <= self.level || jobs::log::is_wanted(level))
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut spider = Text::default();
        attributes.record(&mut spider);
        context.span(id).into_iter().for_each(|span| span.extensions_mut().insert(Text(spider.0.clone())));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut message = Text::default();
        event.record(&mut message);
        let detail = level_of(event.metadata()).0;
        jobs::log::record(event, &context, detail, &message.0);
        if detail > self.level {
            return;
        }
        let spider = context.event_span(event).and_then(|span| Some(span.extensions().get::<Text>()?.0.clone()));
        let (message, level, now) = (printable(&message.0), level_of(event.metadata()).1, jiff::Timestamp::now());
        let logged = match (self.format, spider.as_deref().unwrap_or("crawl")) {
            (LogFormat::Text, name) => format!("{} [{name}] {level}: {message}\n", now.strftime("%Y-%m-%d %H:%M:%S")),
            (LogFormat::Json, _) => {
                format!("{}\n", serde_json::json!({"time": now, "level": level, "spider": spider, "message": message}))
            }
        };
        if let Some(mut file) = self.file.as_ref() {
            // A log that can't be written mustn't stop the work, and standard error has the line.
            file.write_all(logged.as_bytes()).ok();
        }
        let label = match level {
            "ERROR" => style("error: ").red().bold(),
            "WARNING" => style("warning: ").yellow().bold(),
            _ => style(""),
        };
        let shown = match (self.format, spider) {
            (LogFormat::Json, _) => logged,
            (_, None) => format!("{}{message}\n", label.for_stderr()),
            (_, Some(name)) if io::stderr().is_terminal() => format!("{}{name}: {message}\n", label.for_stderr()),
            _ => logged,
        };
        BARS.suspend(|| io::stderr().write_all(shown.as_bytes()).ok());
    }
}
