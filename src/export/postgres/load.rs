//! Loads a table in one transaction: rows are copied to a temporary table, and those that are new are moved on.
//!
//! The table is never dropped, so its views, grants and indexes stay, and readers aren't blocked.

use std::io;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use futures_util::SinkExt;
use tokio::runtime::Runtime;
use tokio_postgres::Transaction;

use super::copy::Rows;
use super::{Database, Existing, Loaded, SAMPLE_SUFFIX};
use crate::export::{Form, Source, Tally};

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
}

impl Content {
    fn comment(self) -> &'static str {
        match self {
            Self::Entries => "one entry, as it was published",
            Self::Processes => "the compiled release of one contracting process",
        }
    }
}

impl Database {
    /// Loads a crawl's entries. Records give their compiled releases. It blocks.
    pub fn load(&self, source: &Source, existing: Existing) -> anyhow::Result<Loaded> {
        let source = source.of_releases();
        let (spider, is_sample) = origin(&source)?;
        let is_compiled = source.selection().form == Form::Compiled;
        let default = if is_compiled && !spider.ends_with("_compiled") { format!("{spider}_compiled") } else { spider };
        let name = self.table_for(&default, is_sample).map_err(|why| anyhow!(why))?;

        // Its one thread sends, while this one reads.
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut client = runtime.block_on(self.connect())?;
        let mut load = || {
            let table = Table { transaction: runtime.block_on(client.transaction())?, name: &name };
            let comment = runtime.block_on(table.prepare())?;
            let tally = copy(&runtime, &table.transaction, &source)?;
            let is_derived = source.summary().is_some_and(|summary| summary.header.derived);
            let content =
                if is_compiled || is_derived || tally.records > 0 { Content::Processes } else { Content::Entries };
            let (added, replaced) = match tally.entries {
                0 => (0, 0),
                _ => runtime.block_on(table.merge(content, comment.as_deref(), existing))?,
            };
            source.proceed()?;
            runtime.block_on(table.transaction.commit())?;
            anyhow::Ok(Loaded { table: name.clone(), added, replaced, tally })
        };
        load().with_context(|| format!("the table {name} is left as it was"))
    }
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

fn copy(runtime: &Runtime, transaction: &Transaction<'_>, source: &Source) -> anyhow::Result<Tally> {
    runtime.block_on(transaction.batch_execute(STAGE))?;
    let statement = format!("COPY {INCOMING} (data) FROM STDIN (FORMAT binary)");
    let mut sink = Box::pin(runtime.block_on(transaction.copy_in(&statement))?);
    let mut rows = Rows::new();
    let tally = source.read(|json| match rows.add(json)? {
        Some(chunk) => runtime.block_on(sink.send(chunk)).map_err(io::Error::other),
        None => Ok(()),
    })?;
    runtime.block_on(sink.send(rows.end()))?;
    runtime.block_on(sink.as_mut().finish())?;
    if rows.mended > 0 {
        tracing::warn!(
            "rows that lost characters that jsonb can't hold (NUL, or half a surrogate pair): {}",
            rows.mended
        );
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
    async fn merge(&self, content: Content, comment: Option<&str>, existing: Existing) -> anyhow::Result<(u64, u64)> {
        let table = quoted(self.name);
        let held = [Content::Entries, Content::Processes].into_iter().find(|held| Some(held.comment()) == comment);
        if let Some(held) = held.filter(|_| existing == Existing::TopUp) {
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
        let removed = match (existing, content) {
            (Existing::TopUp, Content::Entries) => 0,
            (Existing::Replace, _) => self.transaction.execute(&gone, &[]).await?,
            (Existing::TopUp, Content::Processes) => {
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
