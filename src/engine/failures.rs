//! What a crawl lacks, read from its journal.

use rusqlite::{Connection, Row};
use serde::Serialize;

use super::Result;
use super::journal::Journal;
use crate::model::Cause;

const EXAMPLES: usize = 3;
const FAILURES: &str =
    "SELECT coalesce(request.request ->> 'url', ''), cause, status, place, message, expected, set_aside
                        FROM errors LEFT JOIN requests AS request ON request.id = errors.request";

/// The failures that have one cause and status.
#[derive(Clone, Debug, Serialize)]
pub struct FailureGroup {
    /// How many there are.
    pub count: u64,
    /// The first few.
    pub examples: Vec<Failure>,
}

/// Something that was due and isn't stored.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// Its request's URL.
    pub url: String,
    /// What kind of thing went wrong.
    pub cause: Cause,
    /// The HTTP status, if there was one.
    pub status: Option<u16>,
    /// The member or line, unless it is the whole response.
    pub place: String,
    /// What went wrong.
    pub message: String,
    /// Whether it is a known habit of the publisher.
    pub expected: bool,
    /// Where its bytes are, within the crawl directory.
    pub set_aside: Option<String>,
}

/// Every failure, by cause, the commonest first and known habits last.
pub(super) fn groups(tables: &Connection) -> Result<Vec<FailureGroup>> {
    let mut select = tables.prepare(
        "SELECT cause, status, expected, count(*) FROM errors GROUP BY 1, 2, 3 ORDER BY expected, 4 DESC, 1, 2",
    )?;
    let mut examples = tables.prepare(&format!(
        "{FAILURES} WHERE cause = ? AND status IS ? AND expected = ? ORDER BY errors.id LIMIT {EXAMPLES}"
    ))?;
    let group = |row: &Row<'_>| {
        let (cause, status, expected, count): (String, Option<u16>, bool, u64) = row.try_into()?;
        let examples = examples.query_and_then((cause, status, expected), Failure::from_row)?.collect::<Result<_>>()?;
        Ok(FailureGroup { count, examples })
    };
    select.query_and_then([], group)?.collect()
}

impl Failure {
    /// Its cause, in a few words.
    pub fn label(&self) -> String {
        match (self.cause, self.status) {
            (Cause::Status, Some(status)) => format!("HTTP {status}"),
            (cause, _) => cause.label().to_owned(),
        }
    }

    fn from_row(row: &Row<'_>) -> Result<Self> {
        let (url, cause, status, place, message, expected, set_aside): (_, String, _, _, _, _, _) = row.try_into()?;
        Ok(Self { url, cause: serde_json::from_value(cause.into())?, status, place, message, expected, set_aside })
    }
}

impl Journal {
    /// Gives `visit` every failure, in the order that they happened.
    pub fn each_failure(&self, mut visit: impl FnMut(Failure) -> std::io::Result<()>) -> Result<()> {
        self.read(|tables| {
            let mut select = tables.prepare(&format!("{FAILURES} ORDER BY errors.id"))?;
            select.query_and_then([], Failure::from_row)?.try_for_each(|failure| Ok(visit(failure?)?))
        })
    }
}
