//! A list of search values, of which each run takes the next.

use crate::model::Plan;

/// This crawl's value. The spider's description must say that it [`cycles`](crate::model::Description::cycles).
///
/// ```
/// let plan = crawl::model::Plan { turn: Some(4), ..Default::default() };
/// assert_eq!(crawl::spiders::blocks::cycle(&plan, &[28, 7, 14]), Some(&7));
/// ```
pub fn cycle<'a, T>(plan: &Plan, values: &'a [T]) -> Option<&'a T> {
    values.get(usize::try_from(plan.turn.unwrap_or(0).checked_rem(values.len() as u64)?).ok()?)
}
