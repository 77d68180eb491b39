//! Loads a table in one transaction: rows are copied to a temporary table, and those that are new are moved on.
//!
//! The table is never dropped, so its views, grants and indexes stay, and readers aren't blocked.

use std::io;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use futures_util::SinkExt;
use tokio_postgres::Transaction;

use super::copy::Rows;
use super::waiter::Waiter;
use super::{Database, Loaded, SAMPLE_SUFFIX};
use crate::export::{Exported, Form, Replace, Source, Tally, Watch};

/// Rows are compared by digest, which is small enough to sort and hash in bulk, and ignores the order of fields.
const STAGE: &str = "CREATE TEMPORARY TABLE \"crawl incoming\" (
    data jsonb, digest bytea GENERATED ALWAYS AS (sha256(jsonb_send(data))) STORED) ON COMMIT DROP";
const INCOMING: &str = "pg_temp.\"crawl incoming\"";
/// The comment on the column of a table that we made, until it has rows.
const UNFILLED: &str = "to be loaded by crawl";

/// What a table's rows are. A comment on the column says so, lest a later load mix them.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Content {
    Entries,
    Processes,
    Intervals,
}

impl Content {
    fn comment(self) -> &'static str {
        match self {
            Self::Entries => "one entry, as it was published",
            Self::Processes => "the compiled release of one contracting process",
            Self::Intervals => "one interval of a keyed record",
        }
    }
}

impl Database {
    /// Fails unless the database can be reached, and accepts the user.
    pub(in crate::export) fn check(&self) -> anyhow::Result<()> {
        Waiter::new(&|_| Ok(()))?.wait(self.connect()).map(drop).map_err(flattened)
    }

    /// Loads a crawl's entries. Records give their compiled releases.
    pub(in crate::export) fn load(&self, source: &Source, replace: Replace, watch: Watch) -> anyhow::Result<Exported> {
        let source = source.of_releases();
        let (spider, is_sample) = origin(&source)?;
        let is_compiled = source.selection().form == Form::Compiled;
        let default = if is_compiled && !spider.ends_with("_compiled") { format!("{spider}_compiled") } else { spider };
        let name = self.table_for(&default, is_sample).map_err(|why| anyhow!(why))?;

        let waiter = Waiter::new(watch)?;
        let mut client = waiter.wait(self.connect()).map_err(flattened)?;
        let stage = async {
            let table = Table { transaction: client.transaction().await?, name: &name };
            table.prepare().await.map(|comment| (table, comment))
        };
        let load = || {
            let (table, comment) = waiter.wait(stage)?;
            let tally = copy(&waiter, &table.transaction, &source)?;
            let is_derived = source.summary().is_some_and(|summary| summary.header.derived);
            let content = if source.is_keyed() {
                Content::Intervals
            } else if is_compiled || is_derived || tally.records > 0 {
                Content::Processes
            } else {
                Content::Entries
            };
            let (added, removed) = match tally.entries {
                0 => (0, 0),
                _ => waiter.wait(table.merge(content, comment.as_deref(), replace))?,
            };
            anyhow::Ok((table.transaction, tally, Loaded { table: name.clone(), added, removed }))
        };
        let (transaction, tally, loaded) =
            load().with_context(|| format!("the table {name} is left as it was")).map_err(flattened)?;
        let doubt = || format!("the table {name} may not have been loaded, and it is safe to try again");
        waiter.wait(transaction.commit()).with_context(doubt).map_err(flattened)?;
        Ok(Exported { loaded: Some(loaded), ..Exported::of(&source, tally, 0) })
    }
}

/// An error as text alone, lest a broken connection be taken for a reader that has closed standard output.
fn flattened(error: anyhow::Error) -> anyhow::Error {
    anyhow!("{}", format!("{error:#}").replace("db error: ", "").replace('\n', " "))
}

/// The spider's name, and whether the crawl is a sample.
fn origin(source: &Source) -> anyhow::Result<(String, bool)> {
    if let Some(summary) = source.summary() {
        return Ok((summary.spider.clone(), summary.header.plan.sample.is_some()));
    }
    let directory = source.directory().canonicalize()?;
    let is_timed = crate::engine::directory::time_of(&directory).is_some();
    let folder = if is_timed { directory.parent() } else { Some(&*directory) };
    let folder = folder.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    Ok(folder.strip_suffix(SAMPLE_SUFFIX).map_or((folder.to_string(), false), |spider| (spider.to_owned(), true)))
}

fn copy(waiter: &Waiter<'_>, transaction: &Transaction<'_>, source: &Source) -> anyhow::Result<Tally> {
    waiter.wait(transaction.batch_execute(STAGE))?;
    let statement = format!("COPY {INCOMING} (data) FROM STDIN (FORMAT binary)");
    let mut sink = Box::pin(waiter.wait(transaction.copy_in(&statement))?);
    let mut rows = Rows::new();
    let tally = source.read(waiter.watch, |json| match rows.add(json)? {
        Some(chunk) => waiter.wait(sink.send(chunk)).map_err(io::Error::other),
        None => Ok(()),
    })?;
    waiter.wait(sink.send(rows.end()))?;
    waiter.wait(sink.as_mut().finish())?;
    if rows.mended > 0 {
        let what = "NUL, half a surrogate pair, or a number out of range";
        tracing::warn!("rows that were changed, as jsonb can't hold {what}: {}", rows.mended);
    }
    Ok(tally)
}

struct Table<'a> {
    transaction: Transaction<'a>,
    name: &'a str,
}

impl Table<'_> {
    /// Makes the table if there is none, keeps other loads out of it, and gives its column's comment.
    async fn prepare(&self) -> anyhow::Result<Option<String>> {
        let (table, index) = (quoted(self.name), quoted(&format!("idx_{}", self.name)));
        self.transaction
            .execute("SELECT pg_advisory_xact_lock(hashtext('crawl'), hashtext($1))", &[&self.name])
            .await?;
        let columns = "SELECT attname = 'data' AND atttypid = 'jsonb'::regtype, col_description(attrelid, attnum)
                       FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
        let columns = self.transaction.query(columns, &[&table]).await?;
        if columns.is_empty() {
            let create = format!(
                "CREATE TABLE {table} (data jsonb); CREATE INDEX IF NOT EXISTS {index} ON {table} ((data ->> 'date'))"
            );
            self.transaction.batch_execute(&create).await?;
            let comment = format!("COMMENT ON COLUMN {table}.data IS '{UNFILLED}'");
            self.transaction.batch_execute(&comment).await?;
            return Ok(Some(UNFILLED.into()));
        }
        let data = columns.iter().find(|column| column.try_get(0).unwrap_or(false));
        Ok(data.context("it has no column `data jsonb`, so it isn't ours: name another")?.try_get(1)?)
    }

    /// Moves the new rows in, and counts those added and those removed.
    async fn merge(&self, content: Content, comment: Option<&str>, replace: Replace) -> anyhow::Result<(u64, u64)> {
        let table = quoted(self.name);
        let held = [Content::Entries, Content::Processes, Content::Intervals]
            .into_iter()
            .find(|held| Some(held.comment()) == comment);
        if let Some(held) = held.filter(|_| replace == Replace::Ours) {
            ensure!(held == content, "each of its rows is {}, unlike these: name another table", held.comment());
        }
        if held != Some(content) && (held.is_some() || comment == Some(UNFILLED)) {
            self.transaction
                .batch_execute(&format!("COMMENT ON COLUMN {table}.data IS '{}'", content.comment()))
                .await?;
        }
        self.transaction.batch_execute(&format!("ANALYZE {INCOMING} (digest)")).await?;
        let is_same = "sha256(jsonb_send(old.data)) = new.digest";
        let gone =
            format!("DELETE FROM {table} AS old WHERE NOT EXISTS (SELECT FROM {INCOMING} AS new WHERE {is_same})");
        let removed = match (replace, content) {
            (Replace::Ours, Content::Entries) => 0,
            (Replace::Any, _) => self.transaction.execute(&gone, &[]).await?,
            (Replace::Ours, Content::Intervals) => {
                let id = |row| format!("{row}.data ->> 'key', {row}.data ->> 'interval'");
                let is_loaded = format!("({}) IN (SELECT {} FROM {INCOMING} AS new)", id("old"), id("new"));
                self.transaction.execute(&format!("{gone} AND {is_loaded}"), &[]).await?
            }
            (Replace::Ours, Content::Processes) => {
                // In a table that another tool made, only a row's tag says that it is no release in its own right.
                let is_compiled = if held.is_some() { "true" } else { "old.data -> 'tag' ? 'compiled'" };
                let is_loaded = format!("old.data ->> 'ocid' IN (SELECT data ->> 'ocid' FROM {INCOMING})");
                self.transaction.execute(&format!("{gone} AND {is_compiled} AND {is_loaded}"), &[]).await?
            }
        };
        let insert = format!(
            "INSERT INTO {table} (data) SELECT DISTINCT ON (digest) data FROM {INCOMING} AS new
             WHERE NOT EXISTS (SELECT FROM {table} AS old WHERE {is_same})"
        );
        Ok((self.transaction.execute(&insert, &[]).await?, removed))
    }
}

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}
