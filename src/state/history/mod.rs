//! Every version of every keyed record, and each run that saw it.
//!
//! Only raw records and sightings are kept. Intervals are worked out when they are read, so they follow the mapping
//! of the day, and don't depend on the order in which crawls were folded in.

mod fold;
mod intervals;
mod reading;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};

pub use reading::{Choice, History};

use super::{Result, State, Topic};
use crate::engine::journal::Journal;
use crate::model::{Keyed, Ranges};

pub(super) const TOPIC: Topic =
    Topic { tables: include_str!("schema.sql"), concerns: |header| header.kind.keyed().is_some(), fold: fold::fold };

/// The journal's document that names the last pass whose answers may have been old ones.
const CACHED: &str = "cached-pass";

/// Notes that a crawl may not see the source as it now is, and so can't tell that a record has gone.
pub(crate) fn note_cached(journal: &Journal) -> Result<()> {
    journal.set_document(CACHED, &journal.header()?.pass)
}

/// The number of a spider's history, under that key.
fn find(tables: &Connection, spider: &str, keyed: &Keyed) -> Result<Option<i64>> {
    let select = "SELECT id FROM histories WHERE spider = ? AND key = ?";
    Ok(tables.query_row(select, (spider, keyed.key_definition()), |row| row.get(0)).optional()?)
}

/// What is wrong, if a mapping doesn't give records the key that they were stored under.
pub(crate) fn changed_key(spider: &str, stored: &Keyed, now: &Keyed) -> Option<String> {
    (stored.key_definition() != now.key_definition()).then(|| {
        let names = stored.key_names().join(" and ");
        format!(
            "{spider}'s records were stored under another key, {names}, as it was then read. \
             Change the key back, or move the spider's folder of crawls away to start a new history."
        )
    })
}

impl State {
    /// The keys that were last seen or asked for by `limit`, oldest first. Those known to have gone are left out.
    pub(crate) fn stale(&self, spider: &str, keyed: &Keyed, limit: Timestamp, most: u64) -> Result<Vec<String>> {
        let Some(history) = find(&self.connection, spider, keyed)? else { return Ok(Vec::new()) };
        let runs = intervals::Runs::read(&self.connection, history, Timestamp::MAX)?;
        let mut select = self.connection.prepare(
            "SELECT key, json_group_array(json(runs)), (SELECT time FROM asked WHERE history = ?1 AND key = versions.key)
             FROM versions WHERE history = ?1 GROUP BY key",
        )?;
        let mut oldest = std::collections::BinaryHeap::new();
        for record in select.query_map([history], |row| row.try_into())? {
            let (key, seen, asked): (String, String, Option<i64>) = record?;
            let last = runs.last_seen_if_current(&serde_json::from_str::<Vec<Ranges>>(&seen)?);
            let last = last.map(|time| time.as_microsecond().max(asked.unwrap_or(i64::MIN)));
            oldest.extend(last.filter(|last| *last <= limit.as_microsecond()).map(|last| (last, key)));
            if oldest.len() as u64 > most {
                oldest.pop();
            }
        }
        Ok(oldest.into_sorted_vec().into_iter().map(|(_, key)| key).collect())
    }
}
