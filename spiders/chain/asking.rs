//! A chain's requests for one value of an incrementer, one row of a list, or one keyed record.

use url::Url;

use super::{Chain, Position, Step};
use crate::model::{Ask, Incrementer, Output, Plan, PlanError, Response, Task};
use crate::spiders::blocks::{Paging, Select, Unusable, Values, html};

/// In a row, the URL that its page says its links are relative to, if that isn't the page's own.
const BASE: &str = "@base";

impl Chain {
    pub(super) fn asked(&self, plan: &Plan, ask: Ask<'_>) -> Result<Task<Position>, PlanError> {
        let (index, own, page) = match ask {
            Ask::Value { incrementer, value } => (0, Values::from([(incrementer.into(), value.into())]), None),
            Ask::Row { row, page, .. } => {
                let index = self.steps.iter().position(|step| step.list().is_some()).unwrap_or_default();
                (index, row.clone(), Some(row.get(BASE).and_then(|base| base.parse().ok()).unwrap_or(page.clone())))
            }
            Ask::Key(texts) => {
                let names = self.description.format.kind.keyed().map_or(&[][..], |keyed| keyed.key_names());
                let index = self.step_for_key(names)?;
                (index, names.iter().cloned().zip(texts.iter().cloned()).collect(), self.first_url(plan))
            }
        };
        let (request, values) = (&self.steps[index].request, self.given(plan).into_iter().chain(own).collect());
        let make = |values: &Values| request.send(request.address(values, page.as_ref())?, values);
        let task = self.enter(index, values, plan, make).next().unwrap_or(Err(Unusable::Missing("each".to_owned())));
        task.map_err(|cause| PlanError(format!("The request can't be made: {cause}.")))
    }

    /// What takes a listing's entries, if the next step has them from a list.
    pub(super) fn enlister(
        &self,
        next: usize,
        page: &Response,
    ) -> Option<impl Fn(Values, &mut Output<'_, Position>) + use<'_>> {
        let (list, base) = (self.steps.get(next)?.list()?, Some(html::base(page)).filter(|base| *base != page.url));
        Some(move |mut row: Values, out: &mut Output<'_, Position>| {
            // Arguments are given again at each run, and may be secret.
            row.retain(|name, _| self.needs[next].contains(name) && !self.description.arguments.contains_key(name));
            row.extend(base.iter().map(|base| (BASE.to_owned(), base.to_string())));
            out.enlist(list, row);
        })
    }

    /// The last step from which the chain can go on with nothing but a key.
    fn step_for_key(&self, key: &[String]) -> Result<usize, PlanError> {
        let is_key = |name: &str| key.iter().any(|field| field == name);
        let fits = |index: &usize| {
            let (step, rest) = (&self.steps[*index], &self.steps[*index..]);
            let made =
                || rest.iter().flat_map(|step| step.each.names().chain(step.select.iter().flat_map(Select::names)));
            let is_given = |name: &str| {
                let is_general = self.description.arguments.contains_key(name) || ["from", "until"].contains(&name);
                is_key(name) || is_general || Paging::NAMES.contains(&name) || made().any(|other| other == name)
            };
            let stands_alone = step.each.is_once() && !step.request.starts_from_page();
            stands_alone && step.request.names().any(is_key) && self.needs[*index].iter().all(|name| is_given(name))
        };
        (0..self.steps.len()).rfind(fits).ok_or_else(|| {
            let (name, key) = (&self.description.name, key.join("} and {"));
            PlanError(format!(
                "{name} can't fetch a record alone: it needs a step whose request takes only {{{key}}}, and after which \
                 nothing is read from an earlier page. Crawl it all, and use `crawl export --identifier`."
            ))
        })
    }

    /// What a relative URL is taken to be relative to, when no page gave it.
    fn first_url(&self, plan: &Plan) -> Option<Url> {
        Some(crate::model::Spider::start(self, plan).ok()?.next()?.request.url)
    }
}

impl Step {
    /// The name of the list whose rows it takes, if it does.
    pub(super) fn list(&self) -> Option<&str> {
        self.increment.iter().find(|(_, kind)| matches!(kind, Incrementer::List)).map(|(name, _)| name.as_str())
    }

    /// The name of the value that it counts through, if it does.
    pub(super) fn counter(&self) -> Option<&str> {
        self.increment.keys().next().map(String::as_str).filter(|_| self.list().is_none())
    }
}
