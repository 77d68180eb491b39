//! When each day was last covered by a crawl of recent days.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use rusqlite::Connection;

use super::{Result, State, Topic, scope};
use crate::engine::Summary;
use crate::engine::journal::{Header, Journal};
use crate::model::Granularity;

pub(super) const TOPIC: Topic = Topic {
    tables: "CREATE TABLE IF NOT EXISTS days (
        spider TEXT NOT NULL, scope TEXT NOT NULL, day TEXT NOT NULL, covered TEXT NOT NULL,
        PRIMARY KEY (spider, scope, day)) WITHOUT ROWID;",
    concerns: |header| !header.plan.parts.is_empty(),
    fold,
};

/// Only a complete crawl covers its days, so whatever a failed one was due to cover is due again.
fn fold(tables: &Connection, _: &Journal, summary: &Summary) -> Result<()> {
    let (header, plan) = (&summary.header, &summary.header.plan);
    let (scope, began) = (scope(header), TimeZone::UTC.to_datetime(plan.now).date());
    let mut insert = tables.prepare(
        "INSERT INTO days VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET covered = max(covered, excluded.covered)",
    )?;
    let days = plan.parts.iter().flat_map(|part| part.periods(Granularity::Date)).map(|day| day.start().date());
    for day in days.filter(|day| summary.complete && *day <= began) {
        insert.execute((&header.spider, &scope, day.to_string(), began.to_string()))?;
    }
    Ok(())
}

impl State {
    /// For each day that crawls like this one have covered, the last day on which one did.
    pub fn days_covered(&self, like: &Header) -> Result<BTreeMap<Date, Date>> {
        let mut select = self.connection.prepare("SELECT day, covered FROM days WHERE spider = ? AND scope = ?")?;
        let rows = select.query_map((&like.spider, scope(like)), |row| <(String, String)>::try_from(row))?;
        let rows: Vec<_> = rows.collect::<rusqlite::Result<_>>()?;
        Ok(rows.iter().filter_map(|(day, covered)| Some((day.parse().ok()?, covered.parse().ok()?))).collect())
    }
}
