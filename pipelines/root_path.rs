//! Goes to the data within a document.

use crate::json::Walker;
use crate::model::Fault;

const ITEM: &str = "item";

/// A dotted path, in which `item` stands for each item of an array.
#[derive(Debug, Default)]
pub(super) struct RootPath(Vec<String>);

/// Takes the values at a root path.
pub(super) trait Target {
    /// Passes the value that the walker is at.
    fn value(&mut self, walker: &mut Walker) -> Result<(), Fault>;

    /// Passes the array that the walker is at, each of whose items is a value at the path.
    fn items(&mut self, walker: &mut Walker) -> Result<(), Fault>;
}

/// How a walk went.
#[derive(Default)]
pub(super) struct Tally {
    /// How often the path led to data, or to an empty array.
    pub found: u64,
    /// How often it led nowhere.
    pub missed: u64,
    /// The first keys of the first object that lacked a step.
    keys: Vec<String>,
}

impl RootPath {
    pub fn new(path: &str) -> Self {
        Self(path.split('.').filter(|step| !step.is_empty()).map(str::to_owned).collect())
    }

    /// Whether the document itself is the data.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it can lead to many values.
    pub fn has_items(&self) -> bool {
        self.0.iter().any(|step| step == ITEM)
    }

    /// Passes one document.
    pub fn walk(&self, walker: &mut Walker, target: &mut dyn Target) -> Result<Tally, Fault> {
        let mut tally = Tally::default();
        tally.follow(&self.0, walker, target).map(|()| tally)
    }

    /// The failure of a document in which the path led nowhere.
    pub fn absent(&self, tally: &Tally) -> Fault {
        let keys = if tally.keys.is_empty() {
            String::new()
        } else {
            format!("; it meets the keys {}", tally.keys.join(", "))
        };
        Fault::invalid(format!("the root path {self} isn't in the JSON{keys}"))
    }
}

impl std::fmt::Display for RootPath {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

impl Tally {
    fn follow(&mut self, steps: &[String], walker: &mut Walker, target: &mut dyn Target) -> Result<(), Fault> {
        let Some((step, rest)) = steps.split_first() else {
            self.found += 1;
            return target.value(walker);
        };
        match walker.peek()? {
            Some(b'[') if step == ITEM && rest.is_empty() => {
                self.found += 1;
                target.items(walker)
            }
            Some(b'[') if step == ITEM => self.follow_items(rest, walker, target),
            Some(b'{') => self.follow_member(step, rest, walker, target),
            _ => {
                self.missed += 1;
                Ok(walker.skip()?)
            }
        }
    }

    fn follow_items(&mut self, steps: &[String], walker: &mut Walker, target: &mut dyn Target) -> Result<(), Fault> {
        let (mut items, mut empty) = (walker.array()?, true);
        while items.next(walker)? {
            if walker.peek()? == Some(b'n') {
                walker.skip()?;
            } else {
                empty = false;
                self.follow(steps, walker, target)?;
            }
        }
        self.found += u64::from(empty);
        Ok(())
    }

    fn follow_member(
        &mut self,
        name: &str,
        rest: &[String],
        walker: &mut Walker,
        target: &mut dyn Target,
    ) -> Result<(), Fault> {
        let (mut members, mut others, mut present) = (walker.object()?, Vec::new(), false);
        while let Some(key) = members.next(walker)? {
            if key.name() == name {
                present = true;
                self.follow(rest, walker, target)?;
                continue;
            }
            walker.skip()?;
            if others.len() < 8 && key.text().len() < 80 {
                others.push(key.text().to_owned());
            }
        }
        if !present {
            self.missed += 1;
            if self.keys.is_empty() {
                self.keys = others;
            }
        }
        Ok(())
    }
}
