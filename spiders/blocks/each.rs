//! The values for which a request is repeated.

use std::collections::BTreeMap;
use std::iter;

use serde::Deserialize;

use super::Values;
use super::periods::Cut;
use super::template::Scalar;
use crate::model::{Description, Plan};

type Combinations<'a> = Box<dyn Iterator<Item = Values> + Send + 'a>;

/// Every combination of some periods, arguments, values and rows, made as it is needed, newest period first.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Each {
    /// Each piece of the crawl's range.
    period: Option<Cut>,
    /// Each value given for these arguments, or else each that they can take.
    argument: Vec<String>,
    /// Each of these values, by name.
    value: BTreeMap<String, Vec<Scalar>>,
    /// One of these values, by name: the next at each run, unless an argument of that name gives it.
    cycle: BTreeMap<String, Vec<Scalar>>,
    /// Each of these sets of values. An argument with the name of one of them chooses among the rows.
    row: Vec<BTreeMap<String, Scalar>>,
}

impl Each {
    /// Whether it repeats nothing.
    pub fn is_once(&self) -> bool {
        self.names().next().is_none()
    }

    /// Whether it cuts the crawl's range, and so needs one.
    pub fn needs_range(&self) -> bool {
        self.period.is_some()
    }

    /// Whether it takes other values at each run.
    pub fn cycles(&self) -> bool {
        !self.cycle.is_empty()
    }

    /// The arguments that it goes through.
    pub fn arguments(&self) -> &[String] {
        &self.argument
    }

    /// The names of the values that it gives.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let own = self
            .argument
            .iter()
            .chain(self.value.keys())
            .chain(self.cycle.keys())
            .chain(self.row.iter().flat_map(BTreeMap::keys));
        own.map(String::as_str).chain(self.period.iter().flat_map(|cut| cut.names().iter().copied()))
    }

    /// `base` with each combination added.
    pub fn combine<'a>(&'a self, base: Values, spider: &'a Description, plan: &'a Plan) -> Combinations<'a> {
        let mut all: Combinations<'a> = Box::new(iter::once(base));
        if let (Some(cut), Some(range), Some(dates)) = (self.period, plan.range, &spider.dates) {
            all = times(all, move || cut.values(range, dates.by));
        }
        for name in &self.argument {
            let declared = spider.arguments.get(name).map_or(&[][..], |argument| &argument.values);
            let values = if plan.values(name).is_empty() { declared } else { plan.values(name) };
            all = times(all, move || values.iter().map(|value| [(name.clone(), value.clone())]));
        }
        for (name, values) in &self.value {
            all = times(all, move || values.iter().map(|value| [(name.clone(), value.0.clone())]));
        }
        for (name, values) in &self.cycle {
            let value = plan.argument(name).or(super::cycle(plan, values).map(|value| value.0.as_str()));
            all = times(all, move || value.into_iter().map(|value| [(name.clone(), value.to_owned())]));
        }
        if self.row.is_empty() {
            return all;
        }
        times(all, move || {
            let rows = self.row.iter().filter(move |row| row.iter().all(|(name, value)| plan.allows(name, &value.0)));
            rows.map(|row| row.iter().map(|(name, value)| (name.clone(), value.0.clone())))
        })
    }
}

/// Each of `outer`, with each of `inner` added.
fn times<'a, I>(outer: Combinations<'a>, inner: impl Fn() -> I + Send + 'a) -> Combinations<'a>
where
    I: Iterator<Item: IntoIterator<Item = (String, String)>> + Send + 'a,
{
    Box::new(outer.flat_map(move |base| inner().map(move |added| base.clone().into_iter().chain(added).collect())))
}
