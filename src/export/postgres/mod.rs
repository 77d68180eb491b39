//! PostgreSQL: a table with one column, `data jsonb`, which each load tops up.

#[cfg(feature = "hand-offs")]
mod connection;
#[cfg(feature = "hand-offs")]
mod copy;
#[cfg(feature = "hand-offs")]
mod load;
#[cfg(feature = "hand-offs")]
mod password_file;
#[cfg(feature = "hand-offs")]
mod tls;
#[cfg(feature = "hand-offs")]
mod waiter;

use std::fmt;
use std::str::FromStr;

use indicatif::HumanCount;
use percent_encoding::percent_decode_str;

use crate::model::without_password;

/// PostgreSQL cuts a longer name short without an error, and could so take one table for another.
const LONGEST_NAME: usize = 63;
const SAMPLE_SUFFIX: &str = "_sample";

/// A database, and perhaps the table to load there. It shows without its password.
#[derive(Clone, Eq, PartialEq)]
pub struct Database {
    url: String,
    table: Option<String>,
}

/// What a load did.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The table's name.
    pub table: String,
    /// The rows that it gained.
    pub added: u64,
    /// The rows that it lost.
    pub removed: u64,
}

impl Database {
    /// Whether the text is meant as a database's URL.
    pub fn is_url(text: &str) -> bool {
        text.starts_with("postgresql://") || text.starts_with("postgres://")
    }

    /// The table that its URL names.
    pub fn table(&self) -> Option<&str> {
        self.table.as_deref()
    }

    /// The same database, with this table to load.
    pub fn with_table(self, table: String) -> Self {
        Self { table: Some(table), ..self }
    }

    /// The table for a crawl's data: the one named, or else `default`. A sample has a table of its own.
    pub(crate) fn table_for(&self, default: &str, is_sample: bool) -> Result<String, String> {
        let name = self.table.as_deref().unwrap_or(default);
        let name = if is_sample { format!("{name}{SAMPLE_SUFFIX}") } else { name.into() };
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains('\0') {
            return Err(format!("{name:?} can't name a table: that takes 1 to {LONGEST_NAME} bytes."));
        }
        Ok(name)
    }
}

#[cfg(not(feature = "hand-offs"))]
impl Database {
    fn validate(&self) -> Result<(), String> {
        Err(super::needs_hand_offs("PostgreSQL"))
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        anyhow::bail!(super::needs_hand_offs("PostgreSQL"))
    }

    pub(super) fn load(
        &self,
        _: &super::Source,
        _: super::Replace,
        _: super::Watch,
    ) -> anyhow::Result<super::Exported> {
        anyhow::bail!(super::needs_hand_offs("PostgreSQL"))
    }
}

/// Takes a parameter out of a URL. The URL isn't parsed, as PostgreSQL's may have several hosts, or none.
fn take_parameter(url: &mut String, name: &str) -> Option<String> {
    let (base, query) = url.rsplit_once('?')?;
    let (taken, kept): (Vec<_>, Vec<_>) =
        query.split('&').partition(|pair| pair.split_once('=').is_some_and(|(key, _)| key == name));
    let value = percent_decode_str(taken.last()?.split_once('=')?.1).decode_utf8_lossy().into_owned();
    *url = if kept.is_empty() { base.to_owned() } else { format!("{base}?{}", kept.join("&")) };
    Some(value)
}

impl FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut url = text.trim().to_owned();
        if !Self::is_url(&url) {
            return Err("The database isn't given as a URL, such as postgresql://user@localhost/name.".into());
        }
        let database = Self { table: take_parameter(&mut url, "table"), url };
        database.table_for("default", false)?;
        database.validate().map(|()| database)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&without_password(&self.url))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Loaded {
    /// What became of this many entries.
    pub(super) fn describe(&self, entries: u64) -> String {
        let counts = [(entries.saturating_sub(self.added), "there already"), (self.removed, "removed")];
        let others = counts.iter().filter(|(number, _)| *number > 0);
        others.fold(format!("{} added", HumanCount(self.added)), |text, (number, what)| {
            format!("{text}, {} {what}", HumanCount(*number))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_never_gets_the_real_tables_name() {
        let named = |table: &str| Database { url: String::new(), table: Some(table.into()) };
        assert_eq!(named("tenders").table_for("demo", true).unwrap(), "tenders_sample");
        assert_eq!(named("my_sample_data").table_for("demo", true).unwrap(), "my_sample_data_sample");
        assert!(named(&"x".repeat(LONGEST_NAME)).table_for("demo", true).is_err());
    }

    #[test]
    fn our_parameters_leave_the_url_and_others_stay() {
        let mut url = "postgresql://a:1,b:2/db?table=my%20table&user=me".to_owned();
        assert_eq!(take_parameter(&mut url, "table").as_deref(), Some("my table"));
        assert_eq!(take_parameter(&mut url, "sslmode"), None);
        assert_eq!(url, "postgresql://a:1,b:2/db?user=me");
    }
}
