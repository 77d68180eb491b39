//! Shows that long work is moving: a live line on a terminal, and a line now and then in a log.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish};

use crate::cli::logging::{BARS, is_watched};

/// Work that is over sooner than this shows nothing.
const FIRST_SHOWN: Duration = Duration::from_millis(500);
const TERMINAL_INTERVAL: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// The progress of one stage of a conversion, counted in releases and records. Dropping it clears the line.
pub(in crate::cli) struct Progress {
    verb: &'static str,
    unit: &'static str,
    total: Option<u64>,
    done: Cell<u64>,
    file: Cell<(usize, usize)>,
    started: Instant,
    next_shown: Cell<Instant>,
    line: Option<ProgressBar>,
}

impl Progress {
    /// `verb` says what is being done, such as "Reading".
    pub fn new(verb: &'static str, total: Option<u64>) -> Self {
        let line = is_watched().then(|| BARS.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear)));
        let started = Instant::now();
        let next_shown = Cell::new(started + if line.is_some() { FIRST_SHOWN } else { LOG_INTERVAL });
        Self { verb, unit: "entries", total, done: Cell::new(0), file: Cell::new((0, 0)), started, next_shown, line }
    }

    /// Counts something other than releases and records.
    pub fn counting(self, unit: &'static str) -> Self {
        Self { unit, ..self }
    }

    /// Notes which of how many files is being read.
    pub fn at_file(&self, number: usize, count: usize) {
        self.file.set((number, count));
    }

    /// Counts this many more as done.
    pub fn advance(&self, count: u64) {
        self.done.set(self.done.get() + count);
        let now = Instant::now();
        if now < self.next_shown.get() {
            return;
        }
        match &self.line {
            Some(line) => {
                line.set_message(self.text());
                line.tick();
            }
            None => tracing::info!("{}", self.text()),
        }
        self.next_shown.set(now + if self.line.is_some() { TERMINAL_INTERVAL } else { LOG_INTERVAL });
    }

    fn text(&self) -> String {
        let done = self.done.get();
        let rate = HumanCount((done as f64 / self.started.elapsed().as_secs_f64()) as u64);
        let total = self.total.map(|total| format!(" of {}", HumanCount(total))).unwrap_or_default();
        let (number, files) = self.file.get();
        let file = if files > 1 { format!(", file {number} of {files}") } else { String::new() };
        format!("{}: {}{total} {}, {rate} a second{file}", self.verb, HumanCount(done), self.unit)
    }
}
