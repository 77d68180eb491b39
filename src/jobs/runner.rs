//! Runs a job in this process, for a server or a worker.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::{Notify, RwLock, oneshot};
use tracing::Instrument;

use super::job::Verdict;
use super::log::Log;
use super::{Counts, FOLDER, Job, State, admission, machine};
use crate::crawler::{Crawler, Options, Prepared};
use crate::engine::trouble::main_trouble;
use crate::engine::{Control, Ending, Mode, Outcome, Progress, Summary, directory};
use crate::export::Report;
use crate::model::Settings;
use crate::model::settings::Limits;
use crate::spiders::Registry;

/// A job that has gone down with its process this many times is given up.
const MOST_STARTS: u32 = 4;
/// How often a running job's record gets its progress, and is read for a cancellation.
const TICK: Duration = Duration::from_millis(500);

/// The one lasting record of a job.
pub(super) trait Record: Sync {
    /// Changes it, and gives it as it then is. `change` may be called again on a later version.
    fn update(&self, change: impl Fn(&mut Job) + Send + Sync) -> impl Future<Output = Result<Job>> + Send;
}

/// Runs jobs through one crawler, so that they share each host's pace.
pub struct Runner {
    /// The spiders that jobs can name.
    pub registry: Registry,
    crawler: Crawler,
    options: Options,
    folder: PathBuf,
    limits: Limits,
    /// A job's last try has the process to itself, so that no job is given up for another's crashes.
    company: RwLock<()>,
    nudges: Notify,
}

impl Runner {
    /// Each job's arguments are added to `options`.
    pub fn new(registry: Registry, crawler: Crawler, options: Options) -> Result<Self> {
        let Settings { paths, limits, .. } = crawler.config.general().map_err(anyhow::Error::msg)?;
        let folder = paths.output.join(FOLDER);
        Ok(Self { registry, crawler, options, folder, limits, company: RwLock::default(), nudges: Notify::new() })
    }

    /// A file in the folder of jobs and logs.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Checks a job, without writing or asking for anything. The error is for the client.
    pub fn prepare(&self, job: &Job) -> Result<Prepared, String> {
        admission::prepare(job, &self.registry, &self.crawler, self.options.clone())
    }

    /// The report on a job's crawl, if its directory is on this machine. Dropping the future stops the reading.
    pub(super) fn report(&self, job: &Job) -> impl Future<Output = io::Result<Bytes>> + use<> {
        let (directory, limits) = (job.directory.clone().filter(|directory| directory.exists()), self.limits);
        async move {
            let (directory, (sender, page)) = (directory.ok_or(io::ErrorKind::NotFound)?, oneshot::channel());
            tokio::task::spawn_blocking(move || {
                let watch =
                    |_| if sender.is_closed() { Err(io::Error::other("it is no longer wanted")) } else { Ok(()) };
                let report = Report::of(&[directory], limits, &watch);
                sender.send(report).ok();
            });
            Ok(page.await.map_err(io::Error::other)?.map_err(io::Error::other)?.html.into())
        }
    }

    /// Has running jobs read their records now.
    pub(super) fn nudge(&self) {
        self.nudges.notify_waiters();
    }

    /// Starts or resumes a job, and runs it to its end or until `stop`. With no verdict, it is to resume later.
    /// The caller settles the record with [`Job::settle`].
    pub(super) async fn run(
        &self,
        job: &Job,
        record: &impl Record,
        stop: impl Future<Output = ()> + Send,
    ) -> Result<Option<Verdict>> {
        let mut stop = std::pin::pin!(stop);
        let turn = async {
            wait_for_directory(job).await;
            match job.open_starts + 1 {
                MOST_STARTS => (Some(self.company.write().await), None),
                _ => (None, Some(self.company.read().await)),
            }
        };
        let _turn = tokio::select! {
            turn = turn => turn,
            () = &mut stop => return Err(anyhow!("it was stopped before it started")),
        };
        let path = self.path(&job.log_path());
        let ran_here = path.exists();
        let log = match Log::open(&path, &job.spider) {
            Ok(log) => log,
            Err(error) => return Ok(Some(failed(job, format!("can't write {}: {error}", path.display())))),
        };
        let (now, machine, open_starts) = (Timestamp::now(), machine(), job.open_starts + 1);
        let start = |job: &mut Job| {
            if job.state.is_live() {
                (job.state, job.started, job.open_starts) = (State::Running, job.started.or(Some(now)), open_starts);
                (job.machine, job.pid) = (machine.clone(), std::process::id());
            }
        };
        let job = record.update(start).await?;
        anyhow::ensure!(job.state == State::Running, "it was cancelled before it started");

        let span = log.span();
        let crawled = if job.cancelled {
            Err(anyhow!("it was cancelled"))
        } else if job.open_starts > MOST_STARTS {
            Err(anyhow!(
                "given up: the process that ran it died or lost contact {MOST_STARTS} times, the last with no other job \
                 in it. Look in the system's log for a crash or a lack of memory."
            ))
        } else {
            self.crawl(&job, ran_here, record, &log, stop).instrument(span.clone()).await
        };
        let job = record.update(|_| {}).await?;
        let closing = move || span.in_scope(|| conclude(&job, crawled, &log));
        Ok(tokio::task::spawn_blocking(closing).await?)
    }

    /// Gives no summary if it was stopped before it had a directory.
    async fn crawl(
        &self,
        job: &Job,
        ran_here: bool,
        record: &impl Record,
        log: &Log,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<Summary>> {
        let mut again = job.clone();
        let mut options = self.options.clone();
        // On another machine it starts again, but under the same name, so that its upload goes to the same place.
        if let Some(time) = job.directory.as_deref().and_then(directory::time_of) {
            again.arguments.retain(|(name, _)| name != "crawl_time");
            options.crawl_time = Some(time);
            options.mode = if ran_here { Mode::Resume } else { Mode::Start };
        }
        let prepared =
            admission::prepare(&again, &self.registry, &self.crawler, options).map_err(anyhow::Error::msg)?;
        log.set_level(prepared.settings.log.level);
        let from =
            if job.directory.is_some() && !ran_here { ", from the start, as its crawl is elsewhere" } else { "" };
        tracing::info!("job {} runs on {}{from}", job.id, job.machine);
        let control = Arc::<Control>::default();
        let mut stopping = std::pin::pin!(async {
            stop.await;
            control.stop(Ending::Interrupted);
            std::future::pending::<Infallible>().await
        });
        let opened = tokio::select! {
            opened = prepared.open_unless_stopped(&control) => opened,
            never = self.watch(record, || job.counts, &control) => match never {},
            never = &mut stopping => match never {},
        };
        let Some(opened) = opened.transpose()? else { return Ok(None) };
        let directory = opened.directory().to_owned();
        record.update(|job| job.directory = Some(directory.clone())).await?;
        tracing::info!("its directory is {}", directory.display());

        let earlier = counts(&Summary::read(&directory)?);
        tokio::select! {
            finished = opened.run(control.clone()) => Ok(Some(finished?.summary)),
            never = self.watch(record, || live_counts(earlier, &control.progress), &control) => match never {},
            never = stopping => match never {},
        }
    }

    /// Saves the job's counts now and then, and stops it once it is cancelled.
    async fn watch(&self, record: &impl Record, counts: impl Fn() -> Counts, control: &Control) -> Infallible {
        loop {
            let nudge = self.nudges.notified();
            let counts = counts();
            match record.update(|job| job.counts = counts).await {
                Ok(job) if job.cancelled => control.stop(Ending::Interrupted),
                Ok(_) => {}
                Err(error) => tracing::debug!("its progress wasn't saved: {error:#}"),
            }
            tokio::time::timeout(TICK, nudge).await.ok();
        }
    }
}

/// A worker that has stalled and lost the job may still have its directory, as may a user's own `--resume`.
async fn wait_for_directory(job: &Job) {
    let Some(path) = job.directory.as_deref().filter(|path| directory::is_locked(path)) else { return };
    tracing::warn!("job {} waits for another process to leave {}", job.id, path.display());
    while directory::is_locked(path) {
        tokio::time::sleep(TICK).await;
    }
}

/// Ends the log, unless the job is to resume.
fn conclude(job: &Job, crawled: Result<Option<Summary>>, log: &Log) -> Option<Verdict> {
    let was_stopped =
        |summary: &Option<Summary>| summary.as_ref().is_none_or(|one| one.outcome() == Outcome::Interrupted);
    if !job.cancelled && crawled.as_ref().is_ok_and(was_stopped) {
        tracing::info!("job {} is stopped, and will resume", job.id);
        return None;
    }
    let cancelled = Verdict { state: State::Cancelled, note: String::new(), counts: job.counts };
    let mut verdict = match &crawled {
        Ok(Some(summary)) => {
            let state = match summary.outcome() {
                Outcome::Complete => State::Complete,
                Outcome::Incomplete => State::Incomplete,
                Outcome::Failed => State::Failed,
                Outcome::Interrupted => State::Cancelled,
            };
            let note = main_trouble(summary).filter(|_| state != State::Complete).unwrap_or_default();
            Verdict { state, note, counts: counts(summary) }
        }
        Ok(None) => cancelled,
        Err(_) if job.cancelled => cancelled,
        Err(error) => failed(job, format!("{error:#}")),
    };
    let ending = format!("job {}: {}. {}", job.id, verdict.state.name(), verdict.note);
    tracing::info!("{}", ending.trim_end());
    if let Err(error) = log.end(job, crawled.ok().flatten().as_ref(), &verdict) {
        verdict.note = format!("its log couldn't be ended: {error}");
        tracing::error!("{}", verdict.note);
    }
    Some(verdict)
}

fn failed(job: &Job, note: String) -> Verdict {
    Verdict { state: State::Failed, note, counts: job.counts }
}

fn counts(summary: &Summary) -> Counts {
    let Summary { requests, queued, files, entries, failures, .. } = *summary;
    Counts { requests, queued, files, entries, failures }
}

/// The engine's live counts are of this run alone.
fn live_counts(earlier: Counts, progress: &Progress) -> Counts {
    let done = progress.done.load(Relaxed);
    Counts {
        requests: earlier.requests + done,
        queued: progress.due.load(Relaxed).saturating_sub(done),
        files: earlier.files + progress.files.load(Relaxed),
        entries: earlier.entries + progress.entries.load(Relaxed),
        failures: progress.failures.load(Relaxed),
    }
}
