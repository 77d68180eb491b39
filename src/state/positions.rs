//! Where each incrementer stands, and the rows of each list.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use url::Url;

use super::{Result, State, Topic, scope};
use crate::engine::Summary;
use crate::engine::journal::{Header, Journal};
use crate::model::{Answers, Numbered, Position, Row};

pub(super) const TOPIC: Topic = Topic {
    tables: "CREATE TABLE IF NOT EXISTS positions (
        spider TEXT NOT NULL, scope TEXT NOT NULL, lane TEXT NOT NULL, began INTEGER NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (spider, scope, lane)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS rows (
        list TEXT NOT NULL, ordinal INTEGER NOT NULL, json TEXT NOT NULL, page TEXT NOT NULL,
        PRIMARY KEY (list, ordinal), UNIQUE (list, json)) WITHOUT ROWID;",
    concerns: |header| !header.plan.stretches.is_empty(),
    fold,
};

/// The requests that are queued or have failed, and those that led to them, as far up as an incrementer's value.
/// A part that is set aside was fetched, and asking again wouldn't mend it.
const OPEN: &str = "WITH RECURSIVE open (id) AS (
        SELECT id FROM requests WHERE state = 0
        UNION SELECT request FROM errors WHERE NOT expected AND (set_aside IS NULL OR place = '')
        UNION SELECT parent FROM open JOIN requests USING (id) WHERE instr(coalesce(step, ''), ?) <> 1)
    SELECT step, parent IS NULL FROM open JOIN requests USING (id)";
const MARKS: &str = "SELECT ordinal, hit FROM marks
    WHERE lane = ?1 AND (?2 = 1 OR (SELECT pass FROM requests WHERE id = request) = ?2) ORDER BY ordinal";

/// A position is read from the journal, in which a value is settled with its files. So it is never ahead of them.
fn fold(tables: &Connection, journal: &Journal, summary: &Summary) -> Result<()> {
    let (header, plan) = (&summary.header, &summary.header.plan);
    let mut all: BTreeMap<_, _> = plan.stretches.keys().map(|lane| (lane, Answers::default())).collect();
    let mut listed_all = header.all_started;
    journal.read(|account| {
        for open in account.prepare(OPEN)?.query_map([Numbered::START], |row| row.try_into())? {
            let (step, is_first): (Option<String>, bool) = open?;
            match step.as_deref().and_then(Numbered::parse) {
                Some(value) => all.get_mut(&value.lane).into_iter().for_each(|lane| lane.open.insert(value.ordinal)),
                None => listed_all &= !is_first,
            }
        }
        for (lane, answers) in &mut all {
            for mark in account.prepare(MARKS)?.query_map((lane, header.pass), |row| row.try_into())? {
                let (ordinal, is_hit): (u64, bool) = mark?;
                answers.answered.insert(ordinal);
                answers.last_hit = is_hit.then_some(ordinal).or(answers.last_hit);
            }
        }
        Ok(())
    })?;
    // An older crawl that is resumed mustn't take the position back.
    let keep = "INSERT INTO positions VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET began = excluded.began, json = excluded.json WHERE began <= excluded.began";
    for ((lane, stretch), answers) in plan.stretches.iter().zip(all.into_values()) {
        let rows = stretch.fills.then(|| length(tables, &list(header, lane))).transpose()?;
        let drained = header.all_started && summary.queued == 0;
        let position = serde_json::to_string(&stretch.position(&Answers { drained, listed_all, rows, ..answers }))?;
        tables.execute(keep, (&header.spider, scope(header), lane, plan.now.as_microsecond(), position))?;
    }
    Ok(())
}

fn list(like: &Header, lane: &str) -> String {
    format!("{} {} {lane}", like.spider, scope(like))
}

fn length(tables: &Connection, list: &str) -> Result<u64> {
    Ok(tables.query_row("SELECT coalesce(max(ordinal) + 1, 0) FROM rows WHERE list = ?", [list], |row| row.get(0))?)
}

impl State {
    /// Where crawls like this one have left a lane, and its length if it is a list.
    pub(crate) fn position(&self, like: &Header, lane: &str) -> Result<(Position, u64)> {
        let select = "SELECT json FROM positions WHERE spider = ? AND scope = ? AND lane = ?";
        let json: Option<String> =
            self.connection.query_row(select, (&like.spider, scope(like), lane), |row| row.get(0)).optional()?;
        let position = json.as_deref().map(serde_json::from_str).transpose()?;
        Ok((position.unwrap_or_default(), length(&self.connection, &list(like, lane))?))
    }

    /// Adds the rows that a list lacks, and gives each one's ordinal. Doing it again gives the same ones.
    pub(crate) fn enlist(&self, like: &Header, lane: &str, rows: &[Row], page: &str) -> Result<Vec<u64>> {
        let (list, tables) =
            (list(like, lane), Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?);
        let add = |row: &Row| {
            let mut insert = tables.prepare_cached(
                "INSERT INTO rows VALUES (?1, (SELECT coalesce(max(ordinal) + 1, 0) FROM rows WHERE list = ?1), ?2, ?3)
                 ON CONFLICT (list, json) DO UPDATE SET page = ?3 RETURNING ordinal",
            )?;
            Ok(insert.query_row((&list, serde_json::to_string(row)?, page), |row| row.get(0))?)
        };
        let ordinals = rows.iter().map(add).collect::<Result<_>>()?;
        tables.commit()?;
        Ok(ordinals)
    }

    /// A list's row, and the page that gave it.
    pub(crate) fn row(&self, like: &Header, lane: &str, ordinal: u64) -> Result<(Row, Url)> {
        let mut select =
            self.connection.prepare_cached("SELECT json, page FROM rows WHERE list = ? AND ordinal = ?")?;
        let (json, page): (String, String) = select.query_row((list(like, lane), ordinal), |row| row.try_into())?;
        Ok((serde_json::from_str(&json)?, serde_json::from_value(page.into())?))
    }
}
