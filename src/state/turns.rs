//! How far each spider's cycles have come.

use rusqlite::Connection;

use super::{Result, State, Topic, scope};
use crate::engine::journal::{Header, Journal};
use crate::engine::{Ending, Summary};

pub(super) const TOPIC: Topic = Topic {
    tables: "CREATE TABLE IF NOT EXISTS turns (
        spider TEXT NOT NULL, scope TEXT NOT NULL, next INTEGER NOT NULL, PRIMARY KEY (spider, scope)) WITHOUT ROWID;",
    concerns: |header| header.plan.turn.is_some(),
    fold,
};

/// A turn is over once everything was tried. Waiting for success would let one bad value starve the rest.
fn fold(tables: &Connection, _: &Journal, summary: &Summary) -> Result<()> {
    let is_over = summary.ending == Some(Ending::Finished) && summary.queued == 0;
    if let Some(turn) = summary.header.plan.turn.filter(|_| is_over) {
        let advance =
            "INSERT INTO turns VALUES (?, ?, ? + 1) ON CONFLICT DO UPDATE SET next = max(next, excluded.next)";
        tables.execute(advance, (&summary.spider, scope(&summary.header), turn))?;
    }
    Ok(())
}

impl State {
    /// The turn of the next crawl like this one, from 0.
    pub fn next_turn(&self, like: &Header) -> Result<u64> {
        let select = "SELECT coalesce(max(next), 0) FROM turns WHERE spider = ? AND scope = ?";
        Ok(self.connection.query_row(select, (&like.spider, scope(like)), |row| row.get(0))?)
    }
}
