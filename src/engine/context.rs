//! What all the attempts of a run share.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::Span;

use super::journal::{Header, Journal};
use super::{Control, Ending, Parts, Result};
use crate::model::{Plan, Task};

pub(super) struct Context {
    pub journal: Journal,
    pub header: Header,
    pub plan: Plan,
    pub run: u64,
    pub parts: Parts,
    pub control: Arc<Control>,
    pub queued: UnboundedSender<String>,
    pub attempts: AtomicI64,
    /// How many files the crawl had when this run began, if it is a sample.
    pub sampled: u64,
    /// Entries stored before this run, which count for the source's quality.
    pub earlier_entries: u64,
    pub bad_units: AtomicU64,
    /// The plan of the requests that an earlier pass left.
    pub backlog_plan: Plan,
    pub span: Span,
}

impl Context {
    pub(super) fn new(
        journal: Journal,
        header: Header,
        plan: Plan,
        run: u64,
        parts: Parts,
        control: Arc<Control>,
    ) -> Result<(Arc<Self>, UnboundedReceiver<String>)> {
        let (sampled, earlier_entries) = journal.read(|tables| {
            let sql = "SELECT count(*) FILTER (WHERE attempt >> 40 >= ?), coalesce(sum(entries), 0) FROM files";
            Ok(tables.query_row(sql, [header.pass], |row| row.try_into())?)
        })?;
        if plan.sample.is_some_and(|size| sampled >= size) {
            control.stop(Ending::SampleFull);
        }
        let (queued, receiver) = unbounded_channel();
        let context = Self {
            backlog_plan: Plan { range: header.backlog_range, ..plan.clone() },
            attempts: AtomicI64::new((run as i64) << 40),
            bad_units: AtomicU64::new(0),
            span: Span::current(),
            journal,
            header,
            plan,
            run,
            parts,
            control,
            queued,
            sampled,
            earlier_entries,
        };
        Ok((Arc::new(context), receiver))
    }

    pub(super) fn admit(&self, task: Task<String>) -> Task<String> {
        let request = self.parts.intake.admit(task.request);
        Task { request, step: task.step.map(|step| self.parts.intake.mask(&step)) }
    }
}
