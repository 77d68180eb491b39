//! What the commands that convert data share: their inputs, their output, and their progress.

mod files;
mod input;
mod interrupt;
mod output;
mod progress;

pub(super) use input::{InputArgs, Strays};
pub(super) use output::{Output, OutputArgs};
pub(super) use progress::Progress;

/// Logs a conversion's warning.
pub(super) fn warn(warning: &str) {
    tracing::warn!("{warning}");
}

/// The exit status of a conversion that finished, with this many parts of its input not converted.
pub(super) fn status(missing: u64) -> u8 {
    if missing == 0 {
        return 0;
    }
    tracing::warn!("the result is incomplete: it lacks the {} named above", super::summary::count(missing, "parts"));
    3
}
