//! The interpreter of TOML spiders: a chain of steps, each made of [blocks](super::blocks).
//!
//! Every step but the last is a listing, whose entries give the values of the next step's requests, or a page on the
//! way to one. The last step's answers are the data.

mod asking;
mod check;
mod step;

use serde::{Deserialize, Serialize};
use url::Url;

pub(super) use check::Mistake;
pub(super) use step::Step;

use super::blocks::html::Form;
use super::blocks::{Found, Lead, Origin, Page, Paging, Select, Turn, Unusable, Values};
use crate::model::{
    Ask, Cause, DateRange, Description, File, FileError, Invalid, Output, ParseError, Plan, PlanError, Request,
    Response, Spider, Task, Tasks, Verdict,
};

/// A spider that is a chain of steps.
pub(super) struct Chain {
    description: Description,
    steps: Vec<Step>,
    /// For each step, the names of the values that it or a later step takes.
    needs: Vec<Vec<String>>,
}

/// Where a request sits in a chain.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Position {
    step: usize,
    page: Page,
    values: Values,
}

impl Chain {
    /// Checks that the steps fit together.
    pub(super) fn new(mut description: Description, mut steps: Vec<Step>) -> Result<Self, Mistake> {
        description.cycles |= steps.iter().any(|step| step.each.cycles());
        check::check(&description, &steps)?;
        step::fill_in(&mut description, &mut steps);
        let taken = |index: usize| steps[index..].iter().flat_map(Step::names);
        let kept: Vec<_> = step::kept_in_records(&description, &steps).collect();
        let from = |index| taken(index).chain(kept.iter().copied()).map(str::to_owned).collect();
        Ok(Self { needs: (0..steps.len()).map(from).collect(), description, steps })
    }

    /// The values that every step has: the arguments, and the ends of the range.
    fn given(&self, plan: &Plan) -> Values {
        let arguments = self.description.arguments.keys();
        let mut values: Values =
            arguments.filter_map(|name| Some((name.clone(), plan.argument(name)?.into()))).collect();
        if let Some((range, dates)) = plan.range.zip(self.description.dates.as_ref()) {
            values.insert("from".to_owned(), dates.by.format(range.from));
            values.insert("until".to_owned(), dates.by.format(range.until));
        }
        values
    }

    /// The first page of a step for each of its combinations. `make` turns the values of one into its request.
    fn enter<'a>(
        &'a self,
        index: usize,
        values: Values,
        plan: &'a Plan,
        make: impl Fn(&Values) -> Result<Request, Unusable> + 'a,
    ) -> impl Iterator<Item = Result<Task<Position>, Unusable>> + 'a {
        let step = &self.steps[index];
        step.each.combine(values, &self.description, plan).map(move |mut values| {
            if let Some(paging) = &step.pages {
                values.retain(|name, _| name != "cursor" || !matches!(paging, Paging::Cursor { .. }));
                values.extend(paging.values(Page::default()));
            }
            let request = make(&values)?;
            Ok(self.task(request, Position { step: index, page: Page::default(), values }))
        })
    }

    /// Data that the spider needn't see goes straight to the pipeline.
    fn task(&self, request: Request, mut at: Position) -> Task<Position> {
        if !self.steps[at.step].reads(at.page) {
            return request.stored();
        }
        at.values.retain(|name, _| self.needs[at.step].contains(name));
        request.then(at)
    }

    fn read(&self, at: &Position, answer: &Response, out: &mut Output<'_, Position>) -> Result<(), ParseError> {
        let step = self.step(at)?;
        let recoded = step.request.encoding.map(|encoding| answer.in_encoding(encoding)).transpose()?;
        let response = recoded.as_ref().unwrap_or(answer);
        if step.empty.as_ref().is_some_and(|empty| empty.is(response)) {
            return Ok(());
        }
        if let Some(error) = &step.error {
            error.check(response)?;
        }
        let part = step.extract.as_ref().map(|spot| spot.extract(response)).transpose()?;
        let (answer, response) = part.as_ref().map_or((answer, response), |part| (part, part));
        let found = step.select.as_ref().map(|select| self.list(at, select, response, out)).transpose()?;
        let turn = self.turn_page(at, found.as_ref(), response, out)?;
        match step.select.as_ref().zip(found) {
            Some((select, found)) => self.judge(at, (select, &found), turn, response, out)?,
            None if turn == Turn::PastEnd => {}
            None => {
                let origin = self.origin(at, response)?;
                if let Some(Err(cause)) = origin.map(|origin| self.go_on(at, at.values.clone(), &origin, out)) {
                    out.error(FileError::new(Cause::Listing, cause.to_string()));
                }
            }
        }
        if step.stores() && turn != Turn::PastEnd {
            out.file(answer.file());
        }
        Ok(())
    }

    /// Fails a listing that should have given something, and reports one that was cut off.
    fn judge(
        &self,
        at: &Position,
        (select, found): (&Select, &Found),
        turn: Turn,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<(), ParseError> {
        let (step, is_last) = (self.step(at)?, turn != Turn::More);
        let is_narrowed = step.is_narrowed() || out.plan().arguments.keys().any(|name| name.starts_with("qs:"));
        let is_sole = at.step == 0 && at.page.index == 0 && step.each.is_once() && !is_narrowed;
        let is_paged = step.pages.as_ref().is_some_and(|paging| {
            paging.excuses(at.page, turn) || !(select.is_suspect(found) || (is_last && at.page.index == 0))
        });
        select.require(found, response, is_sole, is_paged)?;
        select.cut_off(found).filter(|_| is_last).into_iter().for_each(|error| out.error(error));
        Ok(())
    }

    /// A page as the next step starts from it, if there is one.
    fn origin(&self, at: &Position, page: &Response) -> Result<Option<Origin<'_>>, ParseError> {
        self.steps.get(at.step + 1).map(|next| Origin::new(&next.request, page)).transpose()
    }

    /// Queues the next step for these values.
    fn go_on(
        &self,
        at: &Position,
        values: Values,
        origin: &Origin<'_>,
        out: &mut Output<'_, Position>,
    ) -> Result<(), Unusable> {
        // What follows a visit needs its cookies, which a resumed crawl has lost.
        let is_visit = self.steps[at.step].store == Some(false);
        let make = |values: &Values| {
            origin.request(values).map(|request| Request { perishable: request.perishable || is_visit, ..request })
        };
        let tasks = self.enter(at.step + 1, values, out.plan(), make);
        // One combination's being unusable doesn't cost the others.
        tasks.filter_map(|task| task.map(|task| out.task(task)).err()).reduce(|first, _| first).map_or(Ok(()), Err)
    }

    /// Queues the next step for each entry of a listing, and writes the entry's own files.
    fn list(
        &self,
        at: &Position,
        select: &Select,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<Found, ParseError> {
        let (step, later, origin) = (self.step(at)?, &self.steps[at.step + 1..], self.origin(at, response)?);
        if later.is_empty() && self.description.format.kind.keyed().is_some() {
            let kept: Vec<_> = step::kept_in_records(&self.description, &self.steps).collect();
            let context = at.values.iter().filter(|(name, _)| kept.contains(&name.as_str()));
            return select.store(response, &context.map(|(name, value)| (name.clone(), value.clone())).collect(), out);
        }
        let enlist = self.enlister(at.step + 1, response);
        let required: Vec<_> = later.iter().flat_map(Step::required_names).collect();
        let wanted: Vec<_> = select.names().filter(|name| required.contains(name)).collect();
        let checksums = later.iter().flat_map(|step| &step.request.checksum).flat_map(|checksum| checksum.names());
        let checksums: Vec<_> = checksums.filter(|name| select.names().any(|own| own == *name)).collect();
        let mut unverified = 0;
        let found = select.run(response, out, |mut values, out| {
            let given = |name: &&str| match values.get(*name) {
                None => Err(Unusable::Missing(name.to_string())),
                Some(value) if value.trim().is_empty() => Err(Unusable::Blank(name.to_string())),
                Some(_) => Ok(()),
            };
            wanted.iter().try_for_each(given)?;
            unverified += u64::from(checksums.iter().try_for_each(given).is_err());
            for (name, value) in &at.values {
                values.entry(name.clone()).or_insert_with(|| value.clone());
            }
            for (name, text) in &step.write {
                let name = name.path(&values)?;
                let body = text.document(name.rsplit('.').next().unwrap_or_default(), &values)?.into();
                out.file(File { name, body });
            }
            if let Some(enlist) = &enlist {
                enlist(values, out);
                return Ok(());
            }
            origin.as_ref().map_or(Ok(()), |origin| self.go_on(at, values, origin, out))
        })?;
        if unverified > 0 {
            let url = &response.request.url;
            out.warn(format!("{url}: {unverified} of {} entries have no checksum to verify", found.entries));
        }
        Ok(found)
    }

    /// Queues the pages that this one leads to, and says where it stands.
    fn turn_page(
        &self,
        at: &Position,
        found: Option<&Found>,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<Turn, ParseError> {
        let step = self.step(at)?;
        let Some(paging) = &step.pages else { return Ok(Turn::Last) };
        let (later, asked) = (step.request.changed(&step.later), &response.request.url);
        let mut address = later.url.iter().chain(&later.path).flat_map(|text| text.names());
        let moves = step.later.targets() > 0 || address.any(|name| Paging::NAMES.contains(&name));
        let mut origin = None;
        paging.follow((at.page, found), response, out, |page, lead, out| {
            let mut values = at.values.clone();
            values.extend(paging.values(page));
            if let Lead::Cursor(token) = &lead {
                values.insert("cursor".to_owned(), token.clone());
            }
            let request = match lead {
                Lead::Link(link) => later.follow(link, &values)?,
                _ if step.later.starts_from_page() => {
                    let read = origin.take().map_or_else(|| Origin::new(&later, response), Ok)?;
                    origin.insert(read).request(&values)?
                }
                _ if later.submit.is_some() => later.submit(&Form::answered_by(response)?, &values)?,
                // A token usually stands for the first page's parameters, and sources refuse the two together.
                Lead::Cursor(_) if moves => later.send(later.address(&values, Some(asked))?, &values)?,
                // A later page keeps whatever the user's arguments added to the first one's URL.
                _ if moves => later.send(inherit_query(later.address(&values, Some(asked))?, asked), &values)?,
                _ => later.send(asked.clone(), &values)?,
            };
            out.task(self.task(request, Position { step: at.step, page, values }));
            Ok(())
        })
    }

    fn step(&self, at: &Position) -> Result<&Step, ParseError> {
        let changed = || ParseError::unexpected("the spider has changed since this was queued: start a new crawl");
        self.steps.get(at.step).ok_or_else(changed)
    }
}

/// `url`, with the query parameters that only `earlier` has.
fn inherit_query(mut url: Url, earlier: &Url) -> Url {
    let lacking: Vec<_> =
        earlier.query_pairs().filter(|(name, _)| url.query_pairs().all(|own| own.0 != *name)).collect();
    if !lacking.is_empty() {
        url.query_pairs_mut().extend_pairs(lacking);
    }
    url
}

impl Spider for Chain {
    type Step = Position;

    fn description(&self) -> &Description {
        &self.description
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Position>, PlanError> {
        if self.steps[0].counter().is_some() {
            return Ok(Box::new(std::iter::empty()));
        }
        // Only periods are many, and no date spoils a request. So trying the other values with
        // one period finds whatever is unusable, and the rest can be made lazily.
        let instant = plan.range.map(|range| DateRange { from: range.until, ..range });
        let trial = Plan { range: instant, ..plan.clone() };
        let first = &self.steps[0].request;
        let make = move |values: &Values| first.send(first.address(values, None)?, values);
        self.enter(0, self.given(&trial), &trial, make).try_for_each(|task| task.map(drop))?;
        Ok(Box::new(self.enter(0, self.given(plan), plan, make).flatten()))
    }

    fn ask(&self, plan: &Plan, ask: Ask<'_>) -> Result<Task<Position>, PlanError> {
        self.asked(plan, ask)
    }

    fn parse(&self, at: Position, response: &Response, out: &mut Output<'_, Position>) -> Result<(), ParseError> {
        self.read(&at, response, out).map_err(|error| match error {
            ParseError::Retry(error) if self.description.format.invalid == Invalid::Fail => ParseError::Fail(error),
            other => other,
        })
    }

    fn failed(&self, at: Position, response: &Response, _: &mut Output<'_, Position>) -> Result<Verdict, ParseError> {
        let step = self.step(&at)?;
        let is_empty = step.empty.as_ref().is_some_and(|empty| empty.is(response));
        let is_past_end = step.pages.as_ref().is_some_and(|paging| paging.ends_with(at.page, response.status));
        Ok(if is_empty || is_past_end { Verdict::Answer } else { Verdict::Failure })
    }
}
