//! Names for tables and columns, made from publishers' field names.

use std::collections::HashSet;

/// Gives out names that are safe in a path, a sheet's tab and SQL, and that differ in more than case.
pub(crate) struct Names {
    longest: usize,
    taken: HashSet<String>,
}

impl Names {
    /// `longest` is in bytes.
    pub fn within(longest: usize) -> Self {
        Self { longest, taken: HashSet::new() }
    }

    /// A free name, as near to `wanted` as may be.
    pub fn take(&mut self, wanted: &str) -> String {
        let mut plain = wanted.replace(|character: char| !character.is_alphanumeric(), "_");
        if is_reserved(&plain.to_lowercase()) {
            plain.insert(0, '_');
        }
        let mut number = 1;
        loop {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            let name = shorten(&plain, self.longest - suffix.len()) + &suffix;
            if self.taken.insert(name.to_lowercase()) {
                return name;
            }
            number += 1;
        }
    }
}

/// Whether SQLite, Excel or Windows keeps a name for itself.
fn is_reserved(name: &str) -> bool {
    let is_port =
        matches!(name.as_bytes(), [b'c', b'o', b'm', digit] | [b'l', b'p', b't', digit] if digit.is_ascii_digit());
    is_port || name.starts_with("sqlite_") || ["", "history", "con", "prn", "aux", "nul"].contains(&name)
}

/// Cuts the longest words first, so that something is left of each.
fn shorten(name: &str, longest: usize) -> String {
    let cut = |most: usize| name.split('_').map(|word| &word[..word.floor_char_boundary(most)]).collect::<Vec<_>>();
    let fitting = (3..=longest).rev().map(|most| cut(most).join("_")).find(|name| name.len() <= longest);
    fitting.unwrap_or_else(|| name[..name.floor_char_boundary(longest)].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_short_and_distinct() {
        let mut names = Names::within(20);
        let wanted = ["../a\"; --", "Año", "año", "sqlite_master", "", "contracts_implementation_documents"];
        let given = ["___a_____", "Año", "año_2", "_sqlite_master", "_", "contra_implem_docume"];
        assert_eq!(wanted.map(|name| names.take(name)), given);
    }
}
