//! The tables of failures and notes.

use rusqlite::{Connection, params};

use super::Journal;
use super::files::Origin;
use crate::engine::Result;
use crate::model::{FileError, Note};

/// `set_aside` is where its bytes are, within the crawl directory.
pub fn insert(tables: &Connection, origin: Origin, error: &FileError, set_aside: Option<&str>) -> Result<()> {
    let FileError { cause, status, place, message, expected, .. } = error;
    let cause = serde_json::to_value(cause)?;
    tables
        .prepare_cached(
            "INSERT INTO errors (request, attempt, cause, status, place, message, expected, set_aside)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        )?
        .execute(params![
            origin.request,
            origin.attempt,
            cause.as_str(),
            status,
            place,
            message,
            expected,
            set_aside
        ])?;
    Ok(())
}

pub fn insert_note(tables: &Connection, origin: Origin, note: &Note) -> Result<()> {
    let (text, number) = match note {
        Note::Warning(text) => (text, None),
        Note::Count(label, number) => (label, Some(number)),
        Note::Mark { lane, ordinal, is_hit } => {
            let mut insert = tables.prepare_cached("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)")?;
            return Ok(insert.execute((lane, ordinal, is_hit, origin.request)).map(drop)?);
        }
    };
    let mut insert = tables.prepare_cached("INSERT INTO notes VALUES (?, ?, ?, ?)")?;
    Ok(insert.execute((origin.request, origin.attempt, text, number)).map(drop)?)
}

/// Forgets what a request's other attempts reported, and gives `discard` the path of each unit that they set aside.
pub fn forget_others(tables: &Connection, origin: Origin, mut discard: impl FnMut(&str)) -> Result<()> {
    let ours = (origin.request, origin.attempt);
    let mut select = tables.prepare_cached("SELECT set_aside FROM errors WHERE request = ? AND attempt <> ?")?;
    let mut any = false;
    for path in select.query_map(ours, |row| row.get::<_, Option<String>>(0))? {
        path?.as_deref().map(&mut discard);
        any = true;
    }
    if any {
        tables.execute("DELETE FROM errors WHERE request = ? AND attempt <> ?", ours)?;
    }
    tables.prepare_cached("DELETE FROM notes WHERE request = ? AND attempt <> ?")?.execute(ours)?;
    Ok(())
}

impl Journal {
    /// Keeps a warning about the crawl as a whole, in place of any earlier one.
    pub fn set_warning(&self, text: &str) -> Result<()> {
        self.write(|tables| {
            tables.execute("DELETE FROM notes WHERE request = 0", [])?;
            Ok(tables.execute("INSERT INTO notes VALUES (0, 0, ?, NULL)", [text]).map(drop)?)
        })
    }

    /// The first few distinct warnings.
    pub fn warnings(&self, most: usize) -> Result<Vec<String>> {
        self.read(|tables| {
            let mut select = tables.prepare("SELECT DISTINCT text FROM notes WHERE number IS NULL LIMIT ?")?;
            Ok(select.query_map([most], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }
}
