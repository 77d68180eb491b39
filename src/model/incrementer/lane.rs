//! An incrementer's values, by ordinal.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use super::Incrementer;

const ALPHABET: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
const LENGTH: u8 = 3;
const MISSES: u16 = 10;
/// Ordinals are stored as SQLite's integers.
pub(super) const ENDLESS: u64 = i64::MAX as u64;

/// A sequence that has a position of its own: an incrementer, or one prefix of a walk.
#[derive(Clone, Debug)]
pub(crate) struct Lane {
    pub incrementer: String,
    /// What its position is kept under. It changes when an ordinal would mean another value.
    pub id: String,
    pub ordinals: Range<u64>,
    pub sequence: Sequence,
}

#[derive(Clone, Debug)]
pub(crate) enum Sequence {
    Numbers { width: usize },
    Texts { alphabet: Vec<char>, length: u32 },
    Walk { prefix: String, width: usize, suffix: String, misses: u64, rewind: u64 },
    List,
}

impl Incrementer {
    /// Its lanes, or what is wrong with it.
    pub(crate) fn lanes(&self, name: &str) -> Result<Vec<Lane>, String> {
        self.checked_lanes(name).map_err(|fault| format!("the incrementer {name}: {fault}"))
    }

    fn checked_lanes(&self, name: &str) -> Result<Vec<Lane>, String> {
        let lane = |ordinals, shape: &str, sequence| Lane {
            incrementer: name.to_owned(),
            id: format!("{name} {shape}"),
            ordinals,
            sequence,
        };
        match self {
            Self::Numeric { from, to, .. } if from > to => Err(format!("from ({from}) is after to ({to})")),
            Self::Numeric { to: ENDLESS.., .. } => Err("to is too large: a walk needs no end".to_owned()),
            &Self::Numeric { from, to, width } => {
                Ok(vec![lane(from..to + 1, "numeric", Sequence::Numbers { width: width.into() })])
            }
            Self::Alphanumeric { length, alphabet } => {
                let (length, written) = (length.unwrap_or(LENGTH).into(), alphabet.as_deref().unwrap_or(ALPHABET));
                let alphabet: Vec<_> = written.chars().collect();
                if length == 0 || alphabet.is_empty() || BTreeSet::from_iter(&alphabet).len() < alphabet.len() {
                    return Err("it needs a length of 1 or more, and an alphabet with each character once".to_owned());
                }
                let count = (alphabet.len() as u64).checked_pow(length).filter(|count| *count < ENDLESS);
                let count =
                    count.ok_or_else(|| format!("a length of {length} gives more values than can be counted"))?;
                Ok(vec![lane(0..count, &format!("{length} of {written}"), Sequence::Texts { alphabet, length })])
            }
            Self::Walk { from, misses, rewind } => {
                let walk = |id: &String| {
                    let (prefix, rest) = id.split_at(id.find(|c: char| c.is_ascii_digit()).unwrap_or(id.len()));
                    let (digits, suffix) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
                    let first = digits.parse().ok().filter(|first| *first < ENDLESS);
                    let first = first.ok_or_else(|| format!("{id:?} needs a number to raise, of at most 18 digits"))?;
                    let width = if digits.starts_with('0') { digits.len() } else { 0 };
                    let (misses, rewind) = (misses.map_or(MISSES, Into::into).into(), *rewind);
                    let sequence =
                        Sequence::Walk { prefix: prefix.into(), width, suffix: suffix.into(), misses, rewind };
                    Ok(lane(first..ENDLESS, &format!("walk {prefix}#{suffix}"), sequence))
                };
                let lanes: Vec<_> = from.0.iter().map(walk).collect::<Result<_, String>>()?;
                let distinct = BTreeSet::from_iter(lanes.iter().map(|lane| &lane.id)).len();
                if distinct == lanes.len().max(1) { Ok(lanes) } else { Err("from needs one id for each prefix".into()) }
            }
            Self::List => Ok(vec![lane(0..ENDLESS, "list", Sequence::List)]),
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, first) = (&self.incrementer, self.value(self.ordinals.start));
        match self.sequence {
            Sequence::List => write!(formatter, "{name}: a list, which the first run fills"),
            Sequence::Walk { misses, .. } => write!(formatter, "{name}: from {first}, until {misses} misses in a row"),
            _ => write!(formatter, "{name}: {first} to {}", self.value(self.ordinals.end - 1)),
        }
    }
}

impl Lane {
    pub fn is_list(&self) -> bool {
        matches!(self.sequence, Sequence::List)
    }

    /// The value with that ordinal. A list's is only the row's number.
    pub fn value(&self, ordinal: u64) -> String {
        match &self.sequence {
            Sequence::Numbers { width } => format!("{ordinal:0width$}"),
            Sequence::Walk { prefix, width, suffix, .. } => format!("{prefix}{ordinal:0width$}{suffix}"),
            Sequence::Texts { alphabet, length } => {
                let base = alphabet.len() as u64;
                (0..*length).rev().map(|place| alphabet[(ordinal / base.pow(place) % base) as usize]).collect()
            }
            Sequence::List => format!("row {}", ordinal + 1),
        }
    }

    /// Where a walk ends, unless it has a later hit than this one.
    pub fn reach(&self, last_hit: Option<u64>) -> Option<u64> {
        let Sequence::Walk { misses, .. } = self.sequence else { return None };
        Some((last_hit.map_or(0, |hit| hit + 1).max(self.ordinals.start) + misses).min(ENDLESS))
    }
}
