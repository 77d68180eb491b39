//! Prometheus metrics, in its text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use axum::extract::State as Extract;
use axum::http::header;
use axum::response::IntoResponse;

use super::{Fault, Shared};
use crate::jobs::{Counts, State};

type Count = fn(&Counts) -> u64;

const PROGRESS: [(&str, &str, Count); 5] = [
    ("requests", "Requests that running jobs have settled.", |counts| counts.requests),
    ("queued_requests", "Requests that running jobs still have to make.", |counts| counts.queued),
    ("files", "Data files that running jobs have stored.", |counts| counts.files),
    ("entries", "Entries that running jobs have stored.", |counts| counts.entries),
    ("failures", "Things that running jobs have failed to store.", |counts| counts.failures),
];

pub(super) async fn all(Extract(server): Shared) -> Result<impl IntoResponse, Fault> {
    let mut text = String::new();
    let by_state = |states: &[State]| -> anyhow::Result<BTreeMap<_, _>> {
        states.iter().map(|state| Ok((state.name(), server.store.count(&[*state])?))).collect()
    };
    let live = by_state(&[State::Pending, State::Running])?;
    family(&mut text, ["crawl_jobs", "gauge", "Jobs that haven't finished.", "state"], live)?;
    let finished = by_state(&State::FINISHED)?;
    family(&mut text, ["crawl_jobs_finished_total", "counter", "Jobs that have finished.", "outcome"], finished)?;
    let running = server.store.live(State::Running, u32::MAX)?;
    for (name, help, count) in PROGRESS {
        let mut by_spider = BTreeMap::new();
        running.iter().for_each(|job| *by_spider.entry(job.spider.as_str()).or_default() += count(&job.counts));
        family(&mut text, [&format!("crawl_running_{name}"), "gauge", help, "spider"], by_spider)?;
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

fn family(text: &mut String, [name, kind, help, label]: [&str; 4], samples: BTreeMap<&str, u64>) -> std::fmt::Result {
    writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
    samples.into_iter().try_for_each(|(of, value)| {
        let of = of.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        writeln!(text, r#"{name}{{{label}="{of}"}} {value}"#)
    })
}
