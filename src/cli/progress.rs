//! A crawl's progress: a live line on a terminal, and a line now and then in a log.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use super::logging::{self, BARS};
use super::summary::count;
use crate::engine::Progress;

const REDRAW: Duration = Duration::from_millis(125);
const LOG_EVERY: Duration = Duration::from_secs(30);

/// Shows the progress until it is dropped.
pub(super) async fn show(spider: &str, progress: &Progress) -> Infallible {
    let started = Instant::now();
    if !logging::is_watched() {
        loop {
            tokio::time::sleep(LOG_EVERY).await;
            tracing::error_span!("crawl", spider).in_scope(|| tracing::info!("{}", line(progress, started.elapsed())));
        }
    }
    let bar = BARS.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear).with_prefix(spider.to_owned()));
    if let Ok(style) = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold}  {wide_msg}") {
        bar.set_style(style);
    }
    loop {
        bar.set_message(line(progress, started.elapsed()));
        bar.tick();
        tokio::time::sleep(REDRAW).await;
    }
}

fn line(progress: &Progress, elapsed: Duration) -> String {
    let (done, received) = (progress.done.load(Relaxed), progress.meter.received.load(Relaxed));
    let (due, all_known) = (progress.due.load(Relaxed).max(done), progress.all_started.load(Relaxed));
    let rate = received as f64 / elapsed.as_secs_f64().max(0.001);
    let mut parts = vec![
        format!("{}/{}{} requests", HumanCount(done), HumanCount(due), if all_known { "" } else { "+" }),
        count(progress.files.load(Relaxed), "files"),
        format!("{} at {}/s", DecimalBytes(received), DecimalBytes(rate as u64)),
    ];
    // A chain of links always has one more request due, which says nothing about its length.
    let by_requests =
        (all_known && done >= 3 && due - done > 2).then(|| (due - done) as f64 / done as f64 * elapsed.as_secs_f64());
    let by_bytes = Some(progress.meter.awaited.load(Relaxed) as f64 / rate).filter(|seconds| *seconds > 2.0);
    let left = by_requests
        .into_iter()
        .chain(by_bytes)
        .reduce(f64::max)
        .and_then(|time| Duration::try_from_secs_f64(time).ok());
    parts.extend(left.map(|time| format!("{} left", HumanDuration(time))));
    parts.extend(Some(progress.failures.load(Relaxed)).filter(|failures| *failures > 0).map(|n| count(n, "failures")));
    parts.join(", ")
}
