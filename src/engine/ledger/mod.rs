//! The account of one attempt: it takes what the spider and the pipeline make, and commits it in batches.

mod output;
mod payload;
mod placing;

use std::fs;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::context::Context;
use super::directory::SET_ASIDE;
use super::journal::errors;
use super::journal::files::Origin;
use super::journal::queue::{self, Job, State};
use super::{Ending, Result};
use crate::model::{Body, Cause, Conditions, Draft, FileError, Judgement, Note};

/// How many files, failures and notes wait for one commit.
const BATCH: usize = 128;
/// Past this many, failures are in the journal and the summary, but not the log.
const MOST_LOGGED: u64 = 100;
/// A sample that has nothing after this many failures won't get better.
const HOPELESS_SAMPLE: u64 = 5;

pub(super) struct Ledger {
    context: Arc<Context>,
    job: Job,
    origin: Origin,
    pending: Mutex<Pending>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Pending {
    drafts: Vec<Draft>,
    errors: Vec<(FileError, Option<String>)>,
    notes: Vec<Note>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    payloads: u32,
    set_aside: u64,
    failures: u64,
    bad_units: u64,
    gave_perishable: bool,
}

impl Ledger {
    pub(super) fn new(context: Arc<Context>, job: Job) -> Self {
        let origin = Origin { request: job.id, attempt: context.attempts.fetch_add(1, Relaxed), run: context.run };
        Self { context, job, origin, pending: Mutex::default(), tally: Mutex::default() }
    }

    pub(super) fn job(&self) -> &Job {
        &self.job
    }

    /// What the answer amounts to, by what has come of it so far.
    pub(super) fn judgement(&self) -> Judgement {
        match *self.tally.lock() {
            Tally { failures: 1.., .. } => Judgement::Rejected,
            Tally { gave_perishable: true, .. } => Judgement::Passing,
            _ => Judgement::Accepted,
        }
    }

    /// Completes the request. Whatever it made before, and didn't make this time, goes.
    pub(super) fn settle(&self, version: Conditions) -> Result<()> {
        let clean = self.tally.lock().failures == 0;
        let (state, version) = if clean { (State::Done, version) } else { (State::Failed, Conditions::default()) };
        let close = |tables: &Connection| self.close(tables, state, &version);
        // Most requests made nothing before, and end in one commit.
        let closed =
            self.commit(|tables| if self.has_stale(tables)? { Ok(false) } else { close(tables).map(|()| true) })?;
        if !closed {
            self.remove_stale()?;
            self.commit(close)?;
        }
        self.count_done();
        Ok(())
    }

    /// Completes a request whose answer is the one already stored.
    pub(super) fn settle_unchanged(&self) -> Result<()> {
        let children = self.commit(|tables| {
            tables.execute("DELETE FROM errors WHERE request = ? AND NOT expected", [self.job.id])?;
            queue::settle_unchanged(tables, self.job.id, self.context.header.pass)
        })?;
        for (host, count) in children {
            self.announce([host], count);
        }
        self.count_done();
        Ok(())
    }

    /// Leaves the request queued, with that many attempts used.
    pub(super) fn postpone(&self, failures: u32) -> Result<()> {
        self.context.journal.write(|tables| queue::set_failures(tables, self.job.id, failures))
    }

    /// Gives the request up for this run. The files that it made before stay.
    pub(super) fn fail(&self, error: FileError, body: Option<Body>) -> Result<()> {
        let (expected, cause, reason) = (error.expected, error.cause, self.context.parts.intake.mask(&error.message));
        match body {
            Some(body) => self.set_aside(error, &mut body.reader()?)?,
            None => self.record(error, None)?,
        }
        let gone_stale = self.job.request.perishable
            && !expected
            && matches!(cause, Cause::Status | Cause::Invalid | Cause::Checksum | Cause::Listing | Cause::Request);
        let parent = self.commit(|tables| {
            self.close(tables, if expected { State::Done } else { State::Failed }, &Conditions::default())?;
            if gone_stale { queue::restart_parent(tables, self.job.id) } else { Ok(None) }
        })?;
        if let Some(host) = parent {
            tracing::info!("{} may have gone stale: asking again for the page that gave it", self.job.request.url);
            self.announce([host], 1);
        }
        if cause.stops_crawl() {
            self.context.control.stop(Ending::GaveUp(reason));
        }
        self.count_done();
        Ok(())
    }

    fn close(&self, tables: &Connection, state: State, version: &Conditions) -> Result<()> {
        let directory = self.context.journal.directory();
        errors::forget_others(tables, self.origin, |path| _ = fs::remove_file(directory.join(path)))?;
        queue::settle(tables, self.job.id, self.context.header.pass, state, version)
    }

    /// Counts a settled request, and stops a source whose data is too often bad.
    fn count_done(&self) {
        let Context { control, parts, plan, .. } = &*self.context;
        let (progress, quality, ours) = (&control.progress, &parts.settings.quality, self.tally.lock().bad_units);
        progress.done.fetch_add(1, Relaxed);
        let bad = self.context.bad_units.fetch_add(ours, Relaxed) + ours;
        let good = self.context.earlier_entries + progress.entries.load(Relaxed);
        if ours > 0 && bad as f64 > quality.max_bad as f64 + good as f64 * quality.max_bad_percent / 100.0 {
            let settings = "quality.max_bad and quality.max_bad_percent; to go on, resume with a higher one";
            control.stop(Ending::GaveUp(format!("{bad} units were bad and {good} good, which is past {settings}")));
        }
        if plan.sample.is_some()
            && progress.files.load(Relaxed) == 0
            && progress.failures.load(Relaxed) >= HOPELESS_SAMPLE
        {
            control.stop(Ending::GaveUp(format!("{HOPELESS_SAMPLE} requests failed before any gave data")));
        }
    }

    /// Tells the scheduler of `count` new requests, for these hosts.
    fn announce(&self, hosts: impl IntoIterator<Item = String>, count: u64) {
        self.context.control.progress.due.fetch_add(count, Relaxed);
        // The scheduler has gone only if the crawl has stopped, and the journal has them for the next run.
        hosts.into_iter().for_each(|host| _ = self.context.queued.send(host));
    }

    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<()> {
        let number = {
            let mut tally = self.tally.lock();
            tally.set_aside += 1;
            tally.bad_units += u64::from(!error.expected);
            tally.set_aside
        };
        let Origin { request, attempt, .. } = self.origin;
        let path = format!("{SET_ASIDE}/.{request}-{attempt:x}-{number}.bad");
        let directory = self.context.journal.directory();
        fs::create_dir_all(directory.join(SET_ASIDE))?;
        io::copy(bytes, &mut fs::File::create(directory.join(&path))?)?;
        self.record(error, Some(path))
    }

    fn record(&self, mut error: FileError, set_aside: Option<String>) -> Result<()> {
        error.message = self.context.parts.intake.mask(&error.message);
        let url = &self.job.request.url;
        if error.expected {
            tracing::debug!("{url}: {error} (a known habit of this publisher)");
        } else {
            self.tally.lock().failures += 1;
            match self.context.control.progress.failures.fetch_add(1, Relaxed) {
                ..MOST_LOGGED => tracing::error!("{url}: {error}"),
                MOST_LOGGED => {
                    tracing::error!("more failures follow: `crawl status --json` lists them, and so does -v")
                }
                _ => tracing::debug!("{url}: {error}"),
            }
        }
        self.add(|pending| pending.errors.push((error, set_aside)))
    }

    fn note(&self, note: Note) -> Result<()> {
        let note = match note {
            Note::Warning(text) => {
                let text = self.context.parts.intake.mask(&text);
                tracing::warn!("{text}");
                Note::Warning(text)
            }
            other => other,
        };
        self.add(|pending| pending.notes.push(note))
    }

    fn add(&self, add: impl FnOnce(&mut Pending)) -> Result<()> {
        let mut pending = self.pending.lock();
        add(&mut pending);
        let full = pending.drafts.len() + pending.errors.len() + pending.notes.len() >= BATCH;
        drop(pending);
        if full { self.commit(|_| Ok(())) } else { Ok(()) }
    }

    /// Puts the pending files in place, and commits them with the pending failures and whatever `more` does.
    fn commit<T>(&self, more: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let Pending { drafts, errors, notes } = std::mem::take(&mut *self.pending.lock());
        self.preserve_replaced(&drafts)?;
        self.context.journal.write(|tables| {
            drafts.into_iter().try_for_each(|draft| self.place(tables, draft))?;
            errors.iter().try_for_each(|(error, path)| errors::insert(tables, self.origin, error, path.as_deref()))?;
            notes.iter().try_for_each(|note| errors::insert_note(tables, self.origin, note))?;
            more(tables)
        })
    }
}
