//! Drives a spider through its incrementers' values, or through chosen keys, so that no spider has to.
//!
//! The spider only says how to [ask](crate::model::Spider::ask) for one value. Each such request's step is wrapped in
//! its ordinal, and its answer leaves a mark in the journal, from which the next crawl's position is read.

mod answer;
mod planning;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

pub use planning::Portion;

use super::Prepared;
use crate::engine::Error;
use crate::engine::journal::Header;
use crate::middlewares::Vault;
use crate::model::{AnySpider, Ask, Description, Emit, Keyed, Keys, Lane, Numbered, ParseError, Pipeline, Plan};
use crate::model::{PlanError, Request, Response, Stretch, Task, Tasks, Verdict};
use crate::state::State;

/// The lane of a refresh's keys, which has no position.
const REFRESH: &str = "";

struct Driver {
    spider: Arc<dyn AnySpider>,
    lanes: Vec<Lane>,
    lists: Lists,
    /// Tells an answer that holds data from one that is empty.
    pipeline: Arc<dyn Pipeline>,
    vault: Arc<Vault>,
}

/// Where a spider's lists are kept.
struct Lists {
    /// With none, they last for this run.
    output: Option<PathBuf>,
    like: Header,
    state: Mutex<Option<State>>,
}

impl Prepared {
    /// Puts a driver around a spider that needs one, and checks that the crawl can start.
    pub(super) fn driven(mut self, lanes: Vec<Lane>) -> Result<Self, PlanError> {
        let is_keyed = self.description().format.kind.keyed().is_some();
        if !lanes.is_empty() || is_keyed || self.order.plan.keys.is_some() {
            self.home = Driver::home(&*self.spider, &self.order.plan)?;
            let lists = Lists::new(self.has_state().then(|| self.settings.paths.output.clone()), self.like());
            let (pipeline, vault) = (self.pipeline.clone(), self.vault.clone());
            self.spider = Arc::new(Driver { spider: self.spider, lanes, lists, pipeline, vault });
        }
        self.spider.first_tasks(&self.order.plan, 0).map(drop)?;
        Ok(self)
    }
}

impl Lists {
    fn new(output: Option<PathBuf>, like: Header) -> Self {
        Self { output, like, state: Mutex::default() }
    }

    fn with<T>(&self, work: impl FnOnce(&State, &Header) -> Result<T, Error>) -> Result<T, Error> {
        let open = || self.output.as_deref().map_or_else(State::temporary, State::create);
        match &mut *self.state.lock() {
            Some(state) => work(state, &self.like),
            none => work(none.insert(open()?), &self.like),
        }
    }
}

impl Driver {
    /// The spider's own first request, if it has one. Whatever is asked for by a row or a key then stands where a
    /// link would: the user didn't name its host.
    fn home(spider: &dyn AnySpider, plan: &Plan) -> Result<Option<Request>, PlanError> {
        Ok(spider.first_tasks(plan, 0)?.next().map(|task| task.request))
    }

    fn stretch<'a>(&self, plan: &'a Plan, lane: &Lane) -> Result<&'a Stretch, PlanError> {
        let changed =
            || PlanError("The spider's incrementers have changed since this crawl began: start a new one.".into());
        plan.stretches.get(&lane.id).ok_or_else(changed)
    }

    fn for_value(&self, plan: &Plan, lane: &Lane, ordinal: u64) -> Result<Task<String>, PlanError> {
        let task =
            self.spider.task_for(plan, Ask::Value { incrementer: &lane.incrementer, value: &lane.value(ordinal) });
        task.map(|task| numbered(task, &lane.id, ordinal, None))
    }

    /// For a value that a source gave.
    fn relay(&self, plan: &Plan, ask: Ask<'_>, home: Option<&Request>) -> Result<Task<String>, PlanError> {
        let mut task = self.spider.task_for(plan, ask)?;
        let url = &task.request.url;
        if url.scheme() == "file" && home.is_some_and(|home| home.url.scheme() != "file") {
            return Err(PlanError(format!("A remote page may not link to the file {url}.")));
        }
        task.request.handling.relayed = home.is_some();
        Ok(task)
    }

    fn for_row(
        &self,
        plan: &Plan,
        lane: &Lane,
        ordinal: u64,
        home: Option<&Request>,
    ) -> Result<Task<String>, PlanError> {
        let stored =
            self.lists.with(|state, like| state.row(like, &lane.id, ordinal)).map_err(|error| error.to_string());
        let task = stored.and_then(|(row, page)| {
            let ask = Ask::Row { incrementer: &lane.incrementer, row: &row, page: &page };
            self.relay(plan, ask, home).map_err(|error| error.0)
        });
        let unusable =
            |why| PlanError(format!("A row of {} can't be used: {why} --reset fills it again.", lane.incrementer));
        task.map(|task| numbered(task, &lane.id, ordinal, None)).map_err(unusable)
    }

    fn for_keys(&self, plan: &Plan, keys: &Keys) -> Result<Vec<Task<String>>, PlanError> {
        let Description { name, format, .. } = self.describe();
        let keyed = format.kind.keyed().ok_or_else(|| PlanError(format!("{name}'s data isn't keyed records.")))?;
        let (names, home) = (keyed.key_names(), Self::home(&*self.spider, plan)?);
        if keys.all().is_empty() {
            // A spider that could never be refreshed says so at once, not when its records are stale.
            self.spider.task_for(plan, Ask::Key(&vec!["1".to_owned(); names.len()]))?;
        }
        let task = |(key, ordinal): (&String, u64)| {
            let misshapen = || PlanError(format!("{name}'s keys are written {}, unlike {key:?}.", names.join("|")));
            let parts = Keyed::key_parts(key, names.len()).ok_or_else(misshapen)?;
            let task = self.relay(plan, Ask::Key(&parts), home.as_ref())?;
            Ok(if matches!(keys, Keys::Stale(_)) { numbered(task, REFRESH, ordinal, None) } else { task })
        };
        keys.all().iter().zip(0..).map(task).collect()
    }

    /// The tasks for some ordinals. The first is tried now; a later one that can't be made fails in its turn.
    fn tasks<'a>(
        &'a self,
        plan: &'a Plan,
        lane: &'a Lane,
        ordinals: Range<u64>,
    ) -> Result<Tasks<'a, String>, PlanError> {
        let home = if lane.is_list() { Self::home(&*self.spider, plan)? } else { None };
        let make = move |ordinal| match lane.is_list() {
            true => self.for_row(plan, lane, ordinal, home.as_ref()),
            false => self.for_value(plan, lane, ordinal),
        };
        let first = make(ordinals.start)?.request;
        Ok(Box::new(ordinals.map(move |ordinal| {
            make(ordinal).unwrap_or_else(|error| {
                let stand_in = Request { label: Some(format!("{} {ordinal}", lane.id)), ..first.clone() };
                numbered(stand_in.stored(), &lane.id, ordinal, Some(error.0))
            })
        })))
    }
}

fn numbered(task: Task<String>, lane: &str, ordinal: u64, fault: Option<String>) -> Task<String> {
    let step = Numbered { lane: lane.to_owned(), ordinal, step: task.step, fault };
    Task { request: task.request, step: serde_json::to_string(&step).ok() }
}

impl AnySpider for Driver {
    fn describe(&self) -> &Description {
        self.spider.describe()
    }

    /// The values come first, so that the place to go on from is a matter of subtraction.
    fn first_tasks<'a>(&'a self, plan: &'a Plan, taken: usize) -> Result<Tasks<'a, String>, PlanError> {
        if let Some(keys) = &plan.keys {
            return Ok(Box::new(self.for_keys(plan, keys)?.into_iter().skip(taken)));
        }
        let (mut parts, mut to_skip, mut fills) = (Vec::new(), taken as u64, false);
        for lane in &self.lanes {
            let stretch = self.stretch(plan, lane)?;
            fills |= stretch.fills;
            for ordinals in stretch.first_ordinals() {
                let skipped = to_skip.min(ordinals.end.saturating_sub(ordinals.start));
                to_skip -= skipped;
                let rest = Some(ordinals.start + skipped..ordinals.end).filter(|rest| !rest.is_empty());
                parts.extend(rest.map(|rest| self.tasks(plan, lane, rest)).transpose()?);
            }
        }
        if fills || !self.lanes.iter().any(Lane::is_list) {
            parts.push(self.spider.first_tasks(plan, to_skip as usize)?);
        }
        Ok(Box::new(parts.into_iter().flatten()))
    }

    fn handle(&self, plan: &Plan, step: &str, response: &Response, emit: &mut dyn Emit) -> Result<Verdict, ParseError> {
        answer::Answer::new(self, plan, response, emit).handle(step)
    }
}
