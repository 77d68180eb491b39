//! The tree of the paths that the data has. A path's number also stands for its column, or for its table.

use std::ops::{Index, IndexMut, Range};

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Subject;
use super::cell::Kinds;
use crate::ocds::schema::Field;

/// The number of the empty path, which is the main table's.
pub(super) const ROOT: usize = 0;

/// The last step of a path.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) enum Step {
    Name(Box<str>),
    /// One item of a list that is spread across a row.
    Index(usize),
    /// Every item of a list: a table.
    Items,
    /// The link that is unique to each row of a table.
    Link,
}

pub(super) struct Path<'s> {
    pub parent: usize,
    pub step: Step,
    pub field: Option<Field<'s>>,
    /// The kinds of the values at it.
    pub kinds: Kinds,
    /// The length of the longest.
    pub width: usize,
    /// If it is a table, how many rows that has, and where they are in the spool.
    pub rows: u64,
    pub chunks: Vec<Range<u64>>,
    named: IndexMap<Box<str>, usize, RandomState>,
    unnamed: IndexMap<Step, usize, RandomState>,
}

/// Paths, each after its parent.
pub(super) struct Paths<'s>(Vec<Path<'s>>);

impl<'s> Paths<'s> {
    pub fn new(subject: Subject<'s>) -> Self {
        let mut paths = Self(Vec::new());
        paths.push(ROOT, Step::Items, subject.schema.map(|schema| schema.root()));
        paths
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The path of a field of `parent`.
    pub fn named(&mut self, parent: usize, name: &str) -> usize {
        self[parent].named.get(name).copied().unwrap_or_else(|| {
            let field = self[parent].field.and_then(|field| field.property(name));
            let path = self.push(parent, Step::Name(name.into()), field);
            self[parent].named.insert(name.into(), path);
            path
        })
    }

    /// The path one step on from `parent`.
    pub fn child(&mut self, parent: usize, step: &Step) -> usize {
        if let Step::Name(name) = step {
            return self.named(parent, name);
        }
        self[parent].unnamed.get(step).copied().unwrap_or_else(|| {
            let field = self[parent].field.and_then(Field::items).filter(|_| *step != Step::Link);
            let path = self.push(parent, step.clone(), field);
            self[parent].unnamed.insert(step.clone(), path);
            path
        })
    }

    fn push(&mut self, parent: usize, step: Step, field: Option<Field<'s>>) -> usize {
        let (kinds, chunks, named, unnamed) = Default::default();
        self.0.push(Path { parent, step, field, kinds, width: 0, rows: 0, chunks, named, unnamed });
        self.0.len() - 1
    }

    /// The paths one step on: any link, the `first` fields, and then the rest as they were first seen.
    pub fn children(&self, parent: usize, first: &[&str]) -> Vec<usize> {
        let Path { named, unnamed, .. } = &self[parent];
        let mut children: Vec<_> = named.values().chain(unnamed.values()).copied().collect();
        children.sort_by_key(|child| match &self[*child].step {
            Step::Link => (0, 0),
            Step::Name(name) => (1, first.iter().position(|key| **key == **name).unwrap_or(first.len())),
            Step::Index(index) => (2, *index),
            Step::Items => (3, 0),
        });
        children
    }

    /// Takes in another tree, and gives the number here of each of its paths.
    pub fn merge(&mut self, other: &Self) -> Vec<usize> {
        let mut numbers = Vec::with_capacity(other.len());
        for theirs in &other.0 {
            let number = numbers.get(theirs.parent).map_or(ROOT, |parent| self.child(*parent, &theirs.step));
            let ours = &mut self[number];
            ours.kinds.0 |= theirs.kinds.0;
            ours.width = ours.width.max(theirs.width);
            ours.rows += theirs.rows;
            numbers.push(number);
        }
        numbers
    }
}

impl<'s> Index<usize> for Paths<'s> {
    type Output = Path<'s>;

    fn index(&self, number: usize) -> &Path<'s> {
        &self.0[number]
    }
}

impl IndexMut<usize> for Paths<'_> {
    fn index_mut(&mut self, number: usize) -> &mut Self::Output {
        &mut self.0[number]
    }
}
