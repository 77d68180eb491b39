//! Sets of numbers that are mostly consecutive.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A set of numbers, as runs in order. Its size follows its gaps, not its members.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct Ranges(Vec<(u64, u64)>);

impl Ranges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> u64 {
        self.runs().map(|run| run.end - run.start).sum()
    }

    /// The number after its highest.
    pub fn end(&self) -> Option<u64> {
        self.0.last().map(|(_, end)| *end)
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> + Send {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0.get(self.0.partition_point(|(_, end)| *end <= number)).is_some_and(|(start, _)| *start <= number)
    }

    pub fn insert(&mut self, number: u64) {
        self.add(number..number + 1);
    }

    pub fn add(&mut self, run: Range<u64>) {
        if !run.is_empty() {
            let touched = self.0.partition_point(|it| it.1 < run.start)..self.0.partition_point(|it| it.0 <= run.end);
            let joined = self.0[touched.clone()].iter().fold((run.start, run.end), |a, b| (a.0.min(b.0), a.1.max(b.1)));
            self.0.splice(touched, [joined]);
        }
    }

    pub fn remove(&mut self, run: Range<u64>) {
        if !run.is_empty() {
            let cut = self.0.partition_point(|it| it.1 <= run.start)..self.0.partition_point(|it| it.0 < run.end);
            let ends = self.0[cut.clone()].first().zip(self.0[cut.clone()].last());
            let left = ends.map(|(first, last)| [(first.0, run.start), (run.end, last.1)]);
            self.0.splice(cut, left.into_iter().flatten().filter(|(start, end)| start < end));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_holds_what_a_set_would(changes in prop::collection::vec((any::<bool>(), 0..30u64, 0..30u64), 0..12)) {
            let (mut ranges, mut set) = (Ranges::default(), BTreeSet::new());
            for (adds, start, end) in changes {
                if adds {
                    ranges.add(start..end);
                    set.extend(start..end);
                } else {
                    ranges.remove(start..end);
                    set.retain(|number| !(start..end).contains(number));
                }
            }
            prop_assert!(ranges.runs().flatten().eq(set.iter().copied()));
            prop_assert!((0..30).all(|number| ranges.contains(number) == set.contains(&number)));
            prop_assert!(ranges.0.windows(2).all(|pair| pair[0].1 < pair[1].0));
        }
    }
}
