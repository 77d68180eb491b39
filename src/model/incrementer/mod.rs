//! Incrementers: long sequences of values to ask a source about, which each run takes up where the last one stopped.
//!
//! Every value has an ordinal, from which it is computed. So nothing is replayed to find a position.

mod lane;
mod position;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use lane::{Lane, Sequence};
pub use position::Stretch;
pub(crate) use position::{Answers, Numbered, Position};

use super::OneOrMany;

/// A sequence of values, for each of which a spider makes one request: see [`Spider::ask`](super::Spider::ask).
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Incrementer {
    /// Whole numbers.
    Numeric {
        /// The first.
        #[serde(default)]
        from: u64,
        /// The last.
        to: u64,
        /// The fewest digits, made up with zeros.
        #[serde(default)]
        width: u8,
    },
    /// Every text of one length, with the last character changing fastest.
    Alphanumeric {
        /// By default 3.
        length: Option<u8>,
        /// The characters, in order. By default `0` to `9`, then `a` to `z`.
        alphabet: Option<String>,
    },
    /// Ids with no known end. The first run of digits is raised, and keeps its zeros.
    Walk {
        /// The first id, or the first of each prefix.
        from: OneOrMany,
        /// It stops after this many misses in a row. By default 10.
        misses: Option<NonZeroU16>,
        /// How many ids, up to the last hit, a later run asks for again.
        #[serde(default)]
        rewind: u64,
    },
    /// The rows that the spider gives to [`Output::enlist`](super::Output::enlist), each once, in order. Once its first
    /// requests have filled the list, later runs leave those out.
    List,
}

/// One thing that a spider is to make a request for.
#[derive(Clone, Copy, Debug)]
pub enum Ask<'a> {
    /// A value of the named incrementer.
    Value {
        /// The incrementer's name.
        incrementer: &'a str,
        /// The value.
        value: &'a str,
    },
    /// A row of the named list.
    Row {
        /// The incrementer's name.
        incrementer: &'a str,
        /// The row.
        row: &'a Row,
        /// The page that listed it, to which its links are relative.
        page: &'a Url,
    },
    /// One keyed record, by the texts of its key's fields.
    Key(&'a [String]),
}

/// The values of one row of a list, by name.
pub type Row = BTreeMap<String, String>;

/// The keyed records that a crawl asks for, in place of all of them.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    /// Those that the user named.
    Named(Vec<String>),
    /// Those that haven't been seen for a time, oldest first. One may have gone, and that is no failure.
    Stale(Vec<String>),
}

impl Keys {
    /// The keys, in order.
    pub fn all(&self) -> &[String] {
        let (Self::Named(keys) | Self::Stale(keys)) = self;
        keys
    }
}
