//! One answer on its way through the driver: whether it is a hit, and the rows that it adds to lists.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Driver, numbered};
use crate::model::{Ask, Cause, Draft, Emit, File, FileError, Halt, Note, Numbered, ParseError, Plan, Response, Row};
use crate::model::{Scratch, Sequence, Store, Task, Verdict};

/// The statuses that say that there is no such thing.
const MISSES: [u16; 2] = [404, 410];
/// How many rows wait for one commit.
const BATCH: usize = 4096;

pub(super) struct Answer<'a> {
    driver: &'a Driver,
    plan: &'a Plan,
    response: &'a Response,
    emit: &'a mut dyn Emit,
    files: Vec<File>,
    leads_on: bool,
    rows: BTreeMap<String, Vec<Row>>,
    failure: Option<ParseError>,
}

impl<'a> Answer<'a> {
    pub fn new(driver: &'a Driver, plan: &'a Plan, response: &'a Response, emit: &'a mut dyn Emit) -> Self {
        Self { driver, plan, response, emit, files: Vec::new(), leads_on: false, rows: BTreeMap::new(), failure: None }
    }

    pub fn handle(mut self, step: &str) -> Result<Verdict, ParseError> {
        let verdict = match Numbered::parse(step) {
            Some(value) => self.handle_value(value)?,
            None => self.driver.spider.handle(self.plan, step, self.response, &mut self)?,
        };
        std::mem::take(&mut self.rows).into_iter().try_for_each(|(list, rows)| self.store_rows(&list, rows))?;
        self.failure.map_or(Ok(verdict), Err)
    }

    fn handle_value(&mut self, Numbered { lane, ordinal, step, fault }: Numbered) -> Result<Verdict, ParseError> {
        let (driver, plan, response) = (self.driver, self.plan, self.response);
        let verdict = match (fault, step) {
            (Some(fault), _) => return Err(ParseError::Fail(FileError::new(Cause::Request, fault))),
            (None, Some(step)) => driver.spider.handle(plan, &step, response, self)?,
            (None, None) if response.is_success() => {
                self.file(response.file());
                Verdict::Answer
            }
            (None, None) => Verdict::Failure,
        };
        if verdict == Verdict::Failure && !MISSES.contains(&response.status) {
            return Ok(verdict);
        }
        let walk = driver.lanes.iter().find(|it| it.id == lane && matches!(it.sequence, Sequence::Walk { .. }));
        let is_hit = self.leads_on || if walk.is_some() { self.holds_data()? } else { !self.files.is_empty() };
        if let Some((walk, stretch)) = walk.zip(plan.stretches.get(&lane)).filter(|_| is_hit) {
            for next in stretch.after_hit(ordinal) {
                let mut task = driver.for_value(plan, walk, next).map_err(|error| ParseError::unexpected(error.0))?;
                task.request.handling.first = true;
                self.emit.task(task);
            }
        }
        self.emit.note(Note::Mark { lane, ordinal, is_hit });
        Ok(if verdict == Verdict::Failure { Verdict::Answer } else { verdict })
    }

    /// Only the pipeline can tell that an answer such as `{"results": []}` is a miss, and a walk must know to end.
    fn holds_data(&self) -> io::Result<bool> {
        let probe = Probe::default();
        for file in &self.files {
            if let Err(Halt::Io(error)) = self.driver.pipeline.process(file.clone(), &probe) {
                return Err(error);
            }
        }
        Ok(probe.0.into_inner())
    }

    /// Adds rows to their list, and queues those that this crawl is to take.
    fn store_rows(&mut self, list: &str, mut rows: Vec<Row>) -> Result<(), ParseError> {
        let (driver, plan, response) = (self.driver, self.plan, self.response);
        let lane = driver.lanes.iter().find(|lane| lane.is_list() && lane.incrementer == list);
        let lane =
            lane.ok_or_else(|| ParseError::unexpected(format!("the spider declares no list called {list:?}")))?;
        let Some(stretch) = plan.stretches.get(&lane.id) else { return Ok(()) };
        let mut tasks = Vec::new();
        rows.retain(|row| {
            let ask = Ask::Row { incrementer: list, row, page: &response.url };
            let task = driver.relay(plan, ask, Some(&response.request));
            task.map(|task| tasks.push(task))
                .map_err(|error| self.error(FileError::new(Cause::Listing, error.0)))
                .is_ok()
        });
        rows.iter_mut().flat_map(Row::values_mut).for_each(|value| *value = driver.vault.mask_text(value));
        let page = driver.vault.mask_text(response.url.as_str());
        let ordinals = driver.lists.with(|state, like| state.enlist(like, &lane.id, &rows, &page));
        for (task, ordinal) in tasks.into_iter().zip(ordinals.map_err(io::Error::from)?) {
            if stretch.new.contains(&ordinal) || stretch.owed.contains(ordinal) {
                self.emit.task(numbered(task, &lane.id, ordinal, None));
            }
        }
        Ok(())
    }
}

impl Emit for Answer<'_> {
    fn task(&mut self, task: Task<String>) {
        self.leads_on = true;
        self.emit.task(task);
    }

    fn file(&mut self, file: File) {
        self.files.push(file.clone());
        self.emit.file(file);
    }

    fn error(&mut self, error: FileError) {
        self.emit.error(error);
    }

    fn note(&mut self, note: Note) {
        self.emit.note(note);
    }

    fn row(&mut self, list: &str, row: Row) {
        let rows = self.rows.entry(list.to_owned()).or_default();
        rows.push(row);
        if rows.len() == BATCH {
            let rows = std::mem::take(rows);
            self.failure = self.store_rows(list, rows).err().or(self.failure.take());
        }
    }
}

/// Keeps nothing, and notes whether there was anything to keep or to set aside.
#[derive(Default)]
struct Probe(AtomicBool);

impl Store for Probe {
    fn scratch(&self, _: &str) -> io::Result<Scratch> {
        Scratch::new()
    }

    fn keep(&self, draft: Draft) -> Result<(), Halt> {
        self.0.fetch_or(draft.entries > 0, Relaxed);
        self.proceed()
    }

    fn set_aside(&self, _: FileError, _: &mut dyn Read) -> Result<(), Halt> {
        self.0.store(true, Relaxed);
        self.proceed()
    }

    fn warn(&self, _: String) {}

    fn proceed(&self) -> Result<(), Halt> {
        if self.0.load(Relaxed) { Err(Halt::Stopped) } else { Ok(()) }
    }
}
