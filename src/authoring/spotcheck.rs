//! A few entries of a crawl, and a summary of each field: what shows that a spider reads the wrong thing.

use std::cmp::Ordering;
use std::path::Path;

use indexmap::IndexMap;

use super::entries;
use crate::model::Kind;
use crate::model::settings::Limits;
use crate::ocds::tree::Json;

/// Data whose keys are themselves data would have a field for each.
const MOST_FIELDS: usize = 5000;
/// How many characters of a value are kept.
const SHOWN: usize = 40;

/// What a crawl's entries are like.
#[derive(Default)]
pub struct Survey {
    pub entries: u64,
    /// How many files and entries couldn't be read.
    pub lost: u64,
    /// Some entries, each as likely as any other.
    pub sample: Vec<String>,
    /// By path, without the indexes of lists.
    pub fields: IndexMap<String, Field>,
}

/// What the values at one path are like.
#[derive(Default)]
pub struct Field {
    /// How many entries have a value there that isn't null or blank.
    pub filled: u64,
    last_entry: u64,
    ends: Option<[Extreme; 2]>,
}

/// Numbers go by size, dates by time, and other text by length.
#[derive(Clone, PartialEq, PartialOrd)]
enum Rank {
    Number(f64),
    Date(String),
    Length(usize),
}

#[derive(Clone)]
struct Extreme(Rank, String);

impl Survey {
    /// Reads a whole crawl, and samples `size` of its entries.
    pub fn of(crawl: &Path, kind: &Kind, limits: Limits, size: usize, seed: Option<u64>) -> anyhow::Result<Self> {
        let (mut survey, mut random) =
            (Self::default(), seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed));
        let lost = entries::each(crawl, (kind, None), limits, |entry| {
            survey.entries += 1;
            if survey.sample.len() < size {
                survey.sample.push(entry.json.to_owned());
            } else if let Some(slot) = survey.sample.get_mut(random.u64(..survey.entries) as usize) {
                entry.json.clone_into(slot);
            }
            match Json::parse(entry.json) {
                Ok(json) => survey.add(&json, &mut String::new()),
                Err(_) => survey.lost += 1,
            }
            Ok(())
        })?;
        Ok(Self { lost: survey.lost + lost, ..survey })
    }

    /// Whether there may be more fields than are listed.
    pub fn is_cut(&self) -> bool {
        self.fields.len() == MOST_FIELDS
    }

    fn add(&mut self, value: &Json, path: &mut String) {
        match value {
            Json::Array(items) if !items.is_empty() => items.iter().for_each(|item| self.add(item, path)),
            Json::Object(object) if !object.members().is_empty() => {
                let length = path.len();
                for (name, member) in object.members() {
                    path.extend([if length > 0 { "/" } else { "" }, name]);
                    self.add(member, path);
                    path.truncate(length);
                }
            }
            _ => {
                if !self.fields.contains_key(path) && !self.is_cut() {
                    self.fields.insert(path.clone(), Field::default());
                }
                if let Some(field) = self.fields.get_mut(path) {
                    field.add(value, self.entries);
                }
            }
        }
    }
}

impl Field {
    /// Its smallest, earliest or shortest value, and the opposite.
    pub fn ends(&self) -> [String; 2] {
        self.ends.clone().map(|ends| ends.map(|Extreme(_, text)| text)).unwrap_or_default()
    }

    fn add(&mut self, value: &Json, entry: u64) {
        let text = entries::text(value);
        let rank = match value {
            Json::Null | Json::Array(_) | Json::Object(_) => return,
            _ if text.trim().is_empty() => return,
            Json::Number(digits) => Rank::Number(digits.parse().unwrap_or_default()),
            _ if is_date(&text) => Rank::Date(text.chars().take(SHOWN).collect()),
            _ => Rank::Length(text.chars().count()),
        };
        self.filled += u64::from(std::mem::replace(&mut self.last_entry, entry) != entry);
        let extreme = || Extreme(rank.clone(), console::truncate_str(&text, SHOWN, "…").into_owned());
        let ends = self.ends.get_or_insert_with(|| [extreme(), extreme()]);
        for (end, beyond) in ends.iter_mut().zip([Ordering::Less, Ordering::Greater]) {
            if rank.partial_cmp(&end.0) == Some(beyond) {
                *end = extreme();
            }
        }
    }
}

fn is_date(text: &str) -> bool {
    text.get(..10).is_some_and(|day| day.as_bytes()[4] == b'-' && day.parse::<jiff::civil::Date>().is_ok())
}

/// An entry with a member on each line, and its numbers as they are spelt.
pub fn pretty(entry: &str) -> String {
    let mut out = String::new();
    match Json::parse(entry) {
        Ok(json) => indent(&json, 0, &mut out),
        Err(_) => out.push_str(entry),
    }
    out
}

fn indent(value: &Json, depth: usize, out: &mut String) {
    let label = |name: &str| format!("{}: ", Json::string(name).spelling());
    let (brackets, parts): (_, Vec<_>) = match value {
        Json::Array(items) => (['[', ']'], items.iter().map(|item| (String::new(), item)).collect()),
        Json::Object(object) => (['{', '}'], object.members().iter().map(|(name, one)| (label(name), one)).collect()),
        scalar => return out.push_str(&scalar.spelling()),
    };
    out.push(brackets[0]);
    for (index, (label, part)) in parts.iter().enumerate() {
        out.extend([if index > 0 { ",\n" } else { "\n" }, &"  ".repeat(depth + 1), label]);
        indent(part, depth + 1, out);
    }
    if !parts.is_empty() {
        out.extend(["\n", &"  ".repeat(depth)]);
    }
    out.push(brackets[1]);
}
