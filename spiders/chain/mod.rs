//! The interpreter of TOML spiders: a chain of steps, each made of [blocks](super::blocks).
//!
//! Every step but the last is a listing, whose entries give the values of the next step's requests. The last step's
//! answers are the data.

mod step;

use serde::{Deserialize, Serialize};
use url::Url;

pub(super) use step::{Mistake, Step};

use super::blocks::html::Form;
use super::blocks::{Found, Page, Paging, Select, Unusable, Values};
use crate::model::{
    DateRange, Description, Invalid, Output, ParseError, Plan, PlanError, Request, Response, Spider, Task, Tasks,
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
    pub(super) fn new(mut description: Description, steps: Vec<Step>) -> Result<Self, Mistake> {
        description.cycles |= steps.iter().any(|step| step.each.cycles());
        step::check(&description, &steps)?;
        let from = |index| steps[index..].iter().flat_map(Step::names).map(str::to_owned).collect();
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

    /// The first page of a step for each of its combinations. `from` is the page that gave `values`, and its form.
    fn enter<'a>(
        &'a self,
        index: usize,
        values: Values,
        plan: &'a Plan,
        from: Option<(&'a Url, Option<&'a Form>)>,
    ) -> impl Iterator<Item = Result<Task<Position>, Unusable>> + Send + 'a {
        let step = &self.steps[index];
        step.each.combine(values, &self.description, plan).map(move |mut values| {
            values.extend(step.pages.iter().flat_map(|paging| paging.values(Page::default())));
            let request = match from {
                Some((_, Some(form))) => step.request.submit(form, &values)?,
                _ => step.request.send(step.request.address(&values, from.map(|(url, _)| url))?, &values)?,
            };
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

    fn read(&self, at: &Position, response: &Response, out: &mut Output<'_, Position>) -> Result<(), ParseError> {
        let step = self.step(at)?;
        if let Some(error) = &step.error {
            error.check(response)?;
        }
        let Some(select) = &step.select else {
            self.turn_page(at, None, response, out)?;
            out.file(response.file());
            return Ok(());
        };
        let found = self.list(at, select, response, out)?;
        let is_last = self.turn_page(at, Some(found.entries), response, out)?;
        let is_narrowed = step.is_narrowed() || out.plan().arguments.keys().any(|name| name.starts_with("qs:"));
        let is_sole = at.step == 0 && at.page.index == 0 && step.each.is_once() && !is_narrowed;
        select.require(&found, response, is_sole, step.pages.is_some() && !(is_last && at.page.index == 0))?;
        select.cut_off(&found).filter(|_| is_last).into_iter().for_each(|error| out.error(error));
        Ok(())
    }

    /// Queues the next step for each entry of a listing.
    fn list(
        &self,
        at: &Position,
        select: &Select,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<Found, ParseError> {
        let next = at.step + 1;
        let form = self.steps[next].request.submit.as_ref().map(|css| Form::find(response, css)).transpose()?;
        let wanted: Vec<_> = select.names().filter(|name| self.needs[next].iter().any(|need| need == name)).collect();
        select.run(response, out, |mut values, out| {
            for name in &wanted {
                match values.get(*name) {
                    None => return Err(Unusable::Missing(name.to_string())),
                    Some(value) if value.trim().is_empty() => return Err(Unusable::Blank(name.to_string())),
                    Some(_) => {}
                }
            }
            for (name, value) in &at.values {
                values.entry(name.clone()).or_insert_with(|| value.clone());
            }
            for task in self.enter(next, values, out.plan(), Some((&response.url, form.as_ref()))) {
                out.task(task?);
            }
            Ok(())
        })
    }

    /// Queues the pages that this one leads to, and says whether it is the last.
    fn turn_page(
        &self,
        at: &Position,
        listed: Option<u64>,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<bool, ParseError> {
        let step = self.step(at)?;
        let Some(paging) = &step.pages else { return Ok(true) };
        let later = step.request.changed(&step.later);
        let moves = step.later.url.is_some()
            || later.url.iter().flat_map(|url| url.names()).any(|name| Paging::NAMES.contains(&name));
        paging.follow((at.page, listed), response, out, |page, link, out| {
            let mut values = at.values.clone();
            values.extend(paging.values(page));
            // A later page keeps whatever the user's arguments added to the first one's URL.
            let asked = &response.request.url;
            let request = match link {
                Some(link) => later.follow(link, &values)?,
                None if moves => later.send(inherit_query(later.address(&values, Some(asked))?, asked), &values)?,
                None => later.send(asked.clone(), &values)?,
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
        // Only periods are many, and no date spoils a request. So trying the other values with
        // one period finds whatever is unusable, and the rest can be made lazily.
        let instant = plan.range.map(|range| DateRange { from: range.until, ..range });
        let trial = Plan { range: instant, ..plan.clone() };
        self.enter(0, self.given(&trial), &trial, None).try_for_each(|task| task.map(drop))?;
        Ok(Box::new(self.enter(0, self.given(plan), plan, None).flatten()))
    }

    fn parse(&self, at: Position, response: &Response, out: &mut Output<'_, Position>) -> Result<(), ParseError> {
        self.read(&at, response, out).map_err(|error| match error {
            ParseError::Retry(error) if self.description.format.invalid == Invalid::Fail => ParseError::Fail(error),
            other => other,
        })
    }

    fn failed(&self, at: Position, response: &Response, _: &mut Output<'_, Position>) -> Result<Verdict, ParseError> {
        let is_empty = self.step(&at)?.empty.as_ref().is_some_and(|empty| empty.is(response));
        Ok(if is_empty { Verdict::Answer } else { Verdict::Failure })
    }
}
