//! Groups errors by kind, for people to read.

use std::cmp::Reverse;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Violation;

const EXAMPLES: usize = 3;

/// Kinds can depend on the data, through its field names, so their number is limited.
const MAX_GROUPS: usize = 1000;

/// Errors grouped by field and message, in bounded memory.
#[derive(Debug, Default)]
pub struct Summary {
    groups: IndexMap<(String, String), Group, foldhash::fast::RandomState>,
    ungrouped: u64,
}

/// Errors of one kind.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Group {
    /// The path of the field, without list indexes.
    pub field: String,
    /// What is wrong.
    pub message: String,
    /// How many there are.
    pub count: u64,
    /// The first few.
    pub examples: Vec<Violation>,
}

impl Summary {
    /// Counts an error.
    pub fn add(&mut self, violation: Violation) {
        let steps = violation.path.split_inclusive('/').skip(1);
        let field: String = steps.filter(|step| step.trim_end_matches('/').parse::<u64>().is_err()).collect();
        let key = (field.trim_end_matches('/').to_owned(), violation.message.clone());
        if self.groups.len() == MAX_GROUPS && !self.groups.contains_key(&key) {
            self.ungrouped += 1;
            return;
        }
        let group = self.groups.entry(key).or_insert_with_key(|(field, message)| Group {
            field: field.clone(),
            message: message.clone(),
            count: 0,
            examples: Vec::new(),
        });
        group.count += 1;
        if group.examples.len() < EXAMPLES {
            group.examples.push(violation);
        }
    }

    /// The kinds of error, the commonest first.
    pub fn groups(&self) -> Vec<&Group> {
        let mut groups: Vec<_> = self.groups.values().collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Group { field, message, count, examples } in self.groups() {
            let field = if field.is_empty() { "top level" } else { field };
            writeln!(out, "{count} × {}", printable(&format!("{field}: {message}")))?;
            for example in examples {
                let Violation { file, ocid, path, value, detail, .. } = example;
                let parts = [Some(file), ocid.as_ref(), Some(path), value.as_ref(), detail.as_ref()];
                let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).cloned().collect();
                writeln!(out, "    {}", printable(&parts.join("  ")))?;
            }
            writeln!(out)?;
        }
        if self.ungrouped > 0 {
            writeln!(out, "{} × errors of other kinds\n", self.ungrouped)?;
        }
        Ok(())
    }
}

/// A publisher's text, without the control characters that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{FFFD}")
}
