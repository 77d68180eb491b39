//! Ctrl-C ends a conversion at once, so its temporary files are removed here rather than by being dropped.

use std::path::PathBuf;
use std::{fs, io};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::cli::crawling::on_each_signal;
use crate::cli::logging::BARS;
use crate::engine::Outcome;

static TEMPORARY: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Makes a temporary file that Ctrl-C won't leave behind.
pub(super) fn swept(make: impl FnOnce() -> io::Result<NamedTempFile>) -> io::Result<NamedTempFile> {
    // Held throughout, so that no signal falls between making the file and listing it.
    let mut paths = TEMPORARY.lock();
    if paths.is_empty() {
        on_each_signal(sweep_and_exit)?;
    }
    make().inspect(|file| paths.push(file.path().to_owned()))
}

fn sweep_and_exit() {
    let paths = TEMPORARY.lock();
    paths.iter().for_each(|path| _ = fs::remove_file(path));
    BARS.clear().ok();
    std::process::exit(Outcome::Interrupted.exit_status().into());
}
