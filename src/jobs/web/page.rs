//! The page of jobs. It is whole without its script, which only keeps it fresh.

use axum::extract::State as Extract;
use axum::response::Html;
use indicatif::HumanCount;
use jiff::Timestamp;
use quick_xml::escape::escape;

use super::{FINISHED_LISTED, Fault, Shared};
use crate::jobs::{Counts, Job, State, machine};

const LIVE_LISTED: u32 = 1000;
const STARTED_HEADINGS: &str = "<th>Spider<th>State<th class=n>Requests<th class=n>Files<th class=n>Entries\
                                <th class=n>Failures<th>Started (UTC)<th class=n>Time<th>Open";

pub(super) async fn jobs(Extract(server): Shared) -> Result<Html<String>, Fault> {
    let store = &server.store;
    let mut main = String::new();
    for (title, states, jobs) in [
        ("Running", &[State::Running][..], store.live(State::Running, LIVE_LISTED)?),
        ("Pending", &[State::Pending], store.live(State::Pending, LIVE_LISTED)?),
        ("Finished", &State::FINISHED, store.finished(FINISHED_LISTED)?),
    ] {
        main += &section(title, store.count(states)?, &jobs);
    }
    if store.count(&State::FINISHED)? + store.count(&[State::Pending, State::Running])? == 0 {
        main += &format!(
            "<p>To start a job, post <code>project={}</code> and <code>spider=NAME</code> to <code>schedule.json</code>.",
            escape(&server.project)
        );
    }
    Ok(Html(format!(include_str!("page.html"), machine = escape(machine()), main = main)))
}

fn section(title: &str, total: u64, jobs: &[Job]) -> String {
    let shown = if total > jobs.len() as u64 { format!(", of which {} are shown", jobs.len()) } else { String::new() };
    let table = match jobs.first().map(|job| job.state) {
        None => String::new(),
        Some(state) => {
            let headings = if state == State::Pending { "<th>Spider<th>State" } else { STARTED_HEADINGS };
            format!("<table><thead><tr>{headings}<tbody>{}</table>", jobs.iter().map(row).collect::<String>())
        }
    };
    let (id, total) = (title.to_lowercase(), HumanCount(total));
    format!("<section id={id}><h2>{title} <small>{total}{shown}</small></h2>{table}</section>")
}

fn row(job: &Job) -> String {
    let asked = job.arguments.iter().chain(&job.settings).map(|(name, value)| format!(" {name}={value}"));
    let details = escape(format!("{}{}", job.id, asked.collect::<String>()));
    let state = job.state.name();
    let note = match job.state {
        State::Running if job.cancelled => "stopping".to_owned(),
        State::Running => format!("on {}", job.machine),
        State::Pending if job.started.is_some() => "to be resumed".to_owned(),
        _ => job.note.clone(),
    };
    let (spider, note, progress) = (escape(&job.spider), escape(note), progress(job));
    format!("<tr><td>{spider}<small>{details}</small><td><b class={state}>{state}</b><small>{note}</small>{progress}")
}

fn progress(job: &Job) -> String {
    let Some(started) = job.started.filter(|_| job.state != State::Pending) else { return String::new() };
    let Counts { requests, queued, files, entries, failures } = job.counts;
    let of = match (job.state, requests + queued) {
        // A chain of links always has one more request due, which says nothing about its length.
        (State::Running, _) if queued <= 1 => "<progress></progress>".to_owned(),
        (State::Running, due) => format!(" of {}<progress value={requests} max={due}></progress>", HumanCount(due)),
        _ => String::new(),
    };
    let [requests, files, entries, failures] = [requests, files, entries, failures].map(HumanCount);
    let seconds = job.ended.unwrap_or_else(Timestamp::now).duration_since(started).as_secs().max(0);
    let time = format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let report = job.directory.as_ref().map(|_| format!(r#" <a href="reports/{}.html">report</a>"#, escape(&job.id)));
    format!(
        r#"<td class=n>{requests}{of}<td class=n>{files}<td class=n>{entries}<td class=n>{failures}<td class=t>{}<td class=n>{time}<td class=t><a href="{}">log</a>{}"#,
        started.strftime("%Y-%m-%d %H:%M:%S"),
        escape(job.log_path()),
        report.unwrap_or_default(),
    )
}
