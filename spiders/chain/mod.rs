//! The interpreter of TOML spiders: a chain of steps, each made of [blocks](super::blocks).
//!
//! Every step but the last is a listing, whose entries give the values of the next step's requests, or a page on the
//! way to one. The last step's answers are the data.

mod asking;
mod check;
mod reading;
mod step;
mod turning;

use serde::{Deserialize, Serialize};

pub(super) use check::Mistake;
pub(super) use step::Step;

use super::blocks::{Page, Paging, Unusable, Values};
use crate::model::{
    Ask, DateRange, Description, Invalid, Output, ParseError, Plan, PlanError, Request, Response, Spider, Task, Tasks,
    Verdict,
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

    fn step(&self, at: &Position) -> Result<&Step, ParseError> {
        let changed = || ParseError::unexpected("the spider has changed since this was queued: start a new crawl");
        self.steps.get(at.step).ok_or_else(changed)
    }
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
