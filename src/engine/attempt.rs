//! One attempt at a request: fetch it, give the answer to the spider and the pipeline, and say what comes next.

use std::io::Read;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tower::ServiceExt;
use tracing::Instrument;

use super::context::Context;
use super::directory::PARTIAL;
use super::journal::queue::Job;
use super::ledger::Ledger;
use super::{Ending, Result};
use crate::model::{Body, Cause, File, FileError, Halt, Handling, Invalid, ParseError, Request, Response};
use crate::model::{Judgement, Spool, Verdict, Verifier};

/// A larger body goes to disk. A sample's goes sooner, so that it can hang up sooner.
const IN_MEMORY: usize = 2 << 20;
const IN_MEMORY_FOR_SAMPLE: usize = 64 << 10;

/// What the scheduler is to do with a job after an attempt.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Next {
    /// It is settled, or left in the queue for another run.
    Nothing,
    Again(Duration),
    AbandonHost,
}

/// How far an attempt got.
enum Trouble {
    /// The request failed. The body, if any, is to be set aside.
    Failed(FileError, Option<Body>),
    Stopped,
    Fatal(String),
}

pub(super) async fn make(context: Arc<Context>, job: Job) -> (Job, Next) {
    let threshold = if context.plan.sample.is_some() { IN_MEMORY_FOR_SAMPLE } else { IN_MEMORY };
    let path = context.journal.directory().join(PARTIAL).join(format!(".{}", job.id));
    let spool = Spool::new(path, threshold);
    let held = spool.partial().map_or(0, |(size, _)| size);
    let attempt = Arc::new(Attempt { ledger: Ledger::new(context.clone(), job.clone()), spool, held, context });
    let (span, control) = (attempt.context.span.clone(), attempt.context.control.clone());
    match attempt.run().instrument(span).await {
        Ok((next, failures)) => (Job { failures, ..job }, next),
        Err(panic) => {
            control.stop(Ending::Fatal(format!("a fault in crawl itself, at {}: {panic}", job.request.url)));
            (job, Next::Nothing)
        }
    }
}

struct Attempt {
    context: Arc<Context>,
    ledger: Ledger,
    spool: Arc<Spool>,
    /// How much of the download earlier attempts left.
    held: u64,
}

impl Attempt {
    fn job(&self) -> &Job {
        self.ledger.job()
    }

    fn request(&self) -> Request {
        let (job, Context { header, plan, control, .. }) = (self.job(), &*self.context);
        // An unchanged listing can still have new things to give for new dates.
        let conditional = header.updating && (job.step.is_none() || plan.range.is_none());
        let handling = Handling {
            failures: job.failures,
            queued: true,
            conditions: if conditional { job.conditions.clone() } else { Default::default() },
            spool: Some(self.spool.clone()),
            meter: Some(control.progress.meter.clone()),
            ..Handling::default()
        };
        Request { handling, ..job.request.clone() }
    }

    fn on_thread<T: Send + 'static>(self: &Arc<Self>, work: impl FnOnce(&Self) -> T + Send + 'static) -> JoinHandle<T> {
        let attempt = self.clone();
        spawn_blocking(move || attempt.context.span.in_scope(|| work(&attempt)))
    }

    /// Returns what comes next, and how many attempts have now failed.
    async fn run(self: Arc<Self>) -> Result<(Next, u32), tokio::task::JoinError> {
        let control = &self.context.control;
        tracing::trace!("asking for {}", self.job().request.url);
        let (answer, stored) = {
            let mut fetch = pin!(self.context.parts.fetcher.clone().oneshot(self.request()));
            let arriving = tokio::select! {
                biased;
                answer = &mut fetch => Err(Some(answer)),
                () = control.closing() => Err(None),
                body = self.spool.arriving(), if self.job().step.is_none() => Ok(body),
            };
            match arriving {
                Err(answer) => (answer, None),
                Ok(body) => {
                    let file = File { name: self.job().request.file_name(), body };
                    let mut storing =
                        self.on_thread(|attempt| attempt.verify(&file.body).and_then(|()| attempt.store(file)));
                    let mut early = None;
                    let answer = loop {
                        tokio::select! {
                            answer = &mut fetch => break Some(answer),
                            () = control.halted() => break None,
                            outcome = &mut storing, if early.is_none() => {
                                if !self.wants_rest(early.insert(outcome?)) {
                                    break None;
                                }
                            }
                        }
                    };
                    (answer, Some((storing, early)))
                }
            }
        };
        // The download is dropped by now, so a pipeline that was waiting on it has woken.
        let stored = match stored {
            Some((_, Some(early))) => Some(early),
            Some((storing, None)) => Some(storing.await?),
            None => None,
        };
        self.on_thread(|attempt| attempt.conclude(attempt.handle(answer, stored))).await
    }

    /// Whether to finish a download whose pipeline has ended: for its version, or to set all of it aside.
    fn wants_rest(&self, stored: &Result<(), Trouble>) -> bool {
        match stored {
            Ok(()) => true,
            Err(Trouble::Failed(error, Some(_))) => error.retry_in.is_none(),
            Err(_) => false,
        }
    }

    /// `stored` is what came of the body, if a pipeline followed it as it arrived.
    fn handle(
        &self,
        answer: Option<Result<Response, FileError>>,
        stored: Option<Result<(), Trouble>>,
    ) -> Result<(), Trouble> {
        let (response, stored) = match (answer, stored) {
            (Some(Err(error)), _) => return Err(Trouble::Failed(error, None)),
            (Some(Ok(response)), stored) => (response, stored),
            (None, stored) => return stored.and_then(Result::err).map_or(Err(Trouble::Stopped), Err),
        };
        let request = &self.job().request;
        tracing::debug!("{} {} {}, {} bytes", request.method(), request.url, response.status, response.body.len());
        let outcome =
            stored.map_or_else(|| self.take(&response), |stored| stored.and_then(|()| self.finish(&response)));
        super::bodies::log(&response, &self.context.parts);
        match &outcome {
            Err(Trouble::Failed(error, _)) if !(error.expected && error.cause == Cause::Status) => {
                response.judge(Judgement::Rejected);
            }
            Err(Trouble::Stopped) if self.context.control.ending() != Some(Ending::SampleFull) => {}
            Err(Trouble::Fatal(_)) => {}
            _ => response.judge(self.ledger.judgement()),
        }
        outcome
    }

    /// Gives a whole answer to the spider or the pipeline.
    fn take(&self, response: &Response) -> Result<(), Trouble> {
        let (job, status) = (self.job(), response.status);
        if status == 304 && response.request.handling.conditions != Default::default() {
            return self.ledger.settle_unchanged().map_err(fatal);
        }
        let failure = match job.request.url.scheme() {
            "file" => FileError::new(Cause::Request, "can't be read: there is no such file"),
            _ => FileError::status(status),
        };
        let failure = FileError { expected: job.request.expected.contains(&status), ..failure };
        if response.is_success() {
            self.verify(&response.body)?;
        }
        let verdict = match &job.step {
            Some(step) if !failure.expected => self.parse(step, response)?,
            None if response.is_success() => self.store(response.file()).map(|()| Verdict::Answer)?,
            _ => Verdict::Failure,
        };
        match verdict {
            Verdict::Answer => self.finish(response),
            Verdict::Expected => Err(Trouble::Failed(FileError { expected: true, ..failure }, None)),
            Verdict::Failure => Err(Trouble::Failed(failure, None)),
        }
    }

    fn finish(&self, response: &Response) -> Result<(), Trouble> {
        self.ledger
            .settle(if response.is_success() { response.conditions() } else { Default::default() })
            .map_err(fatal)
    }

    fn parse(&self, step: &str, response: &Response) -> Result<Verdict, Trouble> {
        let Context { parts, plan, backlog_plan, .. } = &*self.context;
        let mut readable = response.clone();
        if response.is_success() {
            readable.body = parts.pipeline.readable(&response.body, self.context.journal.directory()).map_err(
                |error| match error.kind() {
                    std::io::ErrorKind::InvalidData => {
                        self.halted(FileError::new(Cause::Invalid, error.to_string()).into(), &response.body)
                    }
                    _ => fatal(error),
                },
            )?;
        }
        let mut output = self.ledger.output();
        let plan = if self.job().backlog { backlog_plan } else { plan };
        let verdict = parts.spider.handle(plan, step, &readable, &mut output).map_err(|error| match error {
            ParseError::Retry(error) => self.rejected(error, true, &response.body),
            ParseError::Fail(error) => self.rejected(error, false, &response.body),
            ParseError::Io(error) => fatal(error),
        })?;
        // The next page is asked for while this one is stored.
        for file in output.finish().map_err(fatal)? {
            self.store(file)?;
        }
        Ok(verdict)
    }

    /// Compares a body, as it arrives, with the size and checksum that its source gave.
    fn verify(&self, body: &Body) -> Result<(), Trouble> {
        let request = &self.job().request;
        let Some(mut verifier) = Verifier::new(request.checksum.as_ref(), request.size) else { return Ok(()) };
        let compare = || {
            let (mut reader, mut chunk, control) = (body.reader()?, vec![0; 256 << 10], &self.context.control);
            while let count @ 1.. = reader.read(&mut chunk)? {
                if control.is_halted() {
                    return Err(Halt::Stopped);
                }
                verifier.update(&chunk[..count]);
            }
            Ok(verifier.finish()?)
        };
        compare().map_err(|halt| self.halted(halt, body))
    }

    fn store(&self, file: File) -> Result<(), Trouble> {
        let body = file.body.clone();
        self.context.parts.pipeline.process(file, &self.ledger.payload()).map_err(|halt| self.halted(halt, &body))
    }

    fn halted(&self, halt: Halt, body: &Body) -> Trouble {
        match halt {
            Halt::Stopped => Trouble::Stopped,
            _ if body.is_broken() => Trouble::Stopped,
            Halt::Io(error) => fatal(error),
            Halt::Rejected(mut error) => {
                let habit = self.context.parts.spider.describe().format.invalid;
                error.expected = habit == Invalid::Expected && error.cause == Cause::Invalid;
                self.rejected(error, matches!(habit, Invalid::Retry | Invalid::ExpectedParts), body)
            }
        }
    }

    fn rejected(&self, mut error: FileError, may_pass: bool, body: &Body) -> Trouble {
        if error.cause == Cause::Limit {
            return Trouble::Failed(error, None);
        }
        if may_pass && self.job().request.url.scheme() != "file" {
            error.retry_in = self.context.parts.settings.retry.wait_after(self.job().failures + 1);
        }
        Trouble::Failed(error, Some(body.clone()))
    }

    fn conclude(&self, outcome: Result<(), Trouble>) -> (Next, u32) {
        let (control, failures) = (&self.context.control, self.job().failures);
        // Only a download that broke, or was stopped, is worth continuing.
        let continues = match &outcome {
            Err(Trouble::Failed(error, None)) => error.cause != Cause::Limit,
            Err(Trouble::Stopped | Trouble::Fatal(_)) => self.context.plan.sample.is_none(),
            _ => false,
        };
        let partial = if continues { self.spool.partial() } else { None };
        let next = match outcome {
            Ok(()) => Ok((Next::Nothing, failures)),
            Err(Trouble::Stopped) if control.ending() == Some(Ending::SampleFull) => {
                self.ledger.settle(Default::default()).map(|()| (Next::Nothing, failures)).map_err(Into::into)
            }
            Err(Trouble::Stopped) => Ok((Next::Nothing, failures)),
            Err(Trouble::Fatal(cause)) => Err(std::io::Error::other(cause)),
            Err(Trouble::Failed(error, _)) if error.cause == Cause::Disk => Err(std::io::Error::other(error)),
            Err(Trouble::Failed(error, body)) => {
                let advanced = partial.as_ref().is_some_and(|(size, _)| *size > self.held + IN_MEMORY as u64 / 8);
                self.fail(error, body, advanced).map_err(Into::into)
            }
        };
        if partial.is_none() && (self.held > 0 || self.spool.was_used()) {
            self.spool.discard();
        }
        next.unwrap_or_else(|error| {
            let (url, directory) = (&self.job().request.url, self.context.journal.directory().display());
            control.stop(Ending::Fatal(format!("couldn't store {url} in {directory}: {error}")));
            (Next::Nothing, failures)
        })
    }

    /// A download that `advanced` uses up no attempt, so that a large file gets through a line that often breaks.
    fn fail(&self, error: FileError, body: Option<Body>, advanced: bool) -> Result<(Next, u32)> {
        let (job, settings) = (self.job(), &self.context.parts.settings);
        let continued = (advanced && error.cause == Cause::Network).then_some(settings.retry.backoff);
        if let Some(wait) = continued.or(error.retry_in) {
            let failures = job.failures + u32::from(continued.is_none());
            let message = self.context.parts.intake.mask(&error.to_string());
            tracing::debug!("{}: {message}; trying again in {:.1} s", job.request.url, wait.as_secs_f64());
            return self.ledger.postpone(failures).map(|()| (Next::Again(wait), failures));
        }
        let next = if error.cause == Cause::HostDown { Next::AbandonHost } else { Next::Nothing };
        self.ledger.fail(error, body.filter(|body| !body.is_broken())).map(|()| (next, job.failures))
    }
}

fn fatal(error: impl std::fmt::Display) -> Trouble {
    Trouble::Fatal(error.to_string())
}
