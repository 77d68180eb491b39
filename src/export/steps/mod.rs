//! `--steps`: compiling and checking a crawl's data when it ends. OCDS 1.0 is upgraded first.

mod check;
mod compile;

use std::sync::Arc;

pub use check::CheckResults;

use crate::export::{HandOff, Wishes};
use crate::model::did_you_mean;

/// The steps that were asked for.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) struct Steps {
    pub compile: bool,
    pub check: bool,
}

impl Steps {
    /// Takes the argument `steps`, if it was given.
    pub fn take(wishes: &mut Wishes<'_>) -> Result<Option<Self>, String> {
        wishes.take("steps").as_deref().map(Self::parse).transpose()
    }

    fn parse(list: &str) -> Result<Self, String> {
        let mut steps = Self::default();
        for name in list.to_lowercase().split([',', ' ']).filter(|name| !name.is_empty()) {
            match name {
                "compile" => steps.compile = true,
                "check" => steps.check = true,
                _ => {
                    let hint = did_you_mean(name, ["compile", "check"]);
                    return Err(format!("There is no step {name}: the steps are compile and check.{hint}"));
                }
            }
        }
        Ok(steps)
    }
}

/// The steps to run here. Kingfisher Process, if it is on, has taken them already.
pub(crate) fn plan(wishes: &mut Wishes<'_>) -> Result<Vec<Arc<dyn HandOff>>, String> {
    let steps = Steps::take(wishes)?.unwrap_or_default();
    if steps != Steps::default() && !wishes.spider.format.kind.is_ocds() {
        return Err(format!("The steps work on OCDS, which {} doesn't collect.", wishes.spider.name));
    }
    if steps.compile && wishes.dry_run {
        return Err("A dry run keeps nothing, so it can't compile. Use --sample 1 in its place.".into());
    }
    let limits = wishes.settings.limits;
    let all: [(bool, Arc<dyn HandOff>); 2] =
        [(steps.compile, Arc::new(compile::Compile(limits))), (steps.check, Arc::new(check::Check(limits)))];
    Ok(all.into_iter().filter_map(|(wanted, step)| wanted.then_some(step)).collect())
}
