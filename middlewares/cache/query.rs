//! Listing, counting, showing and clearing what the cache holds.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{OptionalExtension, params_from_iter};
use serde::Serialize;
use url::Url;

use super::store::{Cache, CacheError, ROW, Row, time};
use super::{bodies, normal_url};
use crate::model::Body;

/// Which responses are meant. The default is the newest for each request.
#[derive(Clone, Debug, Default)]
pub struct CacheFilter {
    /// The number of one response.
    pub id: Option<i64>,
    /// The request's URL, in any spelling, with its secrets masked.
    pub url: Option<Url>,
    /// The host, with a port if only that one is meant.
    pub host: Option<String>,
    /// A pattern for the path, with `*`, `?` and `[…]`.
    pub path: Option<String>,
    /// The HTTP status.
    pub status: Option<u16>,
    /// The spider that fetched it.
    pub spider: Option<String>,
    /// It was last fetched or revalidated no later than this.
    pub until: Option<Timestamp>,
    /// It was last fetched or revalidated later than this.
    pub after: Option<Timestamp>,
    /// Whether responses that a refresh has replaced count too.
    pub history: bool,
}

/// A response in the cache, less its headers and body. The fields are the table's columns.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct CacheEntry {
    pub id: i64,
    pub method: String,
    pub url: String,
    pub spider: String,
    pub mirror: Option<String>,
    pub status: u16,
    pub fetched: String,
    pub checked: String,
    pub size: u64,
    pub digest: String,
}

impl CacheFilter {
    /// The `FROM` and `WHERE` clauses, and their values.
    fn clauses(&self) -> (String, Vec<Value>) {
        let conditions = [
            ("id = ?", self.id.map(Value::from)),
            ("url = ?", self.url.as_ref().map(|url| normal_url(url).to_string().into())),
            ("instr('/' || host || ':', '/' || lower(?) || ':')", self.host.clone().map(Value::from)),
            ("path GLOB ?", self.path.clone().map(Value::from)),
            ("status = ?", self.status.map(Value::from)),
            ("spider = ?", self.spider.clone().map(Value::from)),
            ("checked <= ?", self.until.map(|until| time(until).into())),
            ("checked > ?", self.after.map(|after| time(after).into())),
        ];
        let (mut tests, values): (Vec<_>, _) = conditions.into_iter().filter_map(|(sql, v)| Some((sql, v?))).unzip();
        let newest = "id = (SELECT max(id) FROM responses AS same WHERE same.key = responses.key)";
        tests.push(if self.history || self.id.is_some() { "TRUE" } else { newest });
        (format!("FROM responses WHERE {}", tests.join(" AND ")), values)
    }
}

impl Cache {
    /// How many responses match.
    pub fn count(&self, filter: &CacheFilter) -> Result<u64, CacheError> {
        let (from, values) = filter.clauses();
        Ok(self.connection.query_row(&format!("SELECT count(*) {from}"), params_from_iter(values), |row| row.get(0))?)
    }

    /// Gives `visit` each response that matches, oldest first.
    pub fn each(
        &self,
        filter: &CacheFilter,
        mut visit: impl FnMut(CacheEntry) -> std::io::Result<()>,
    ) -> Result<(), CacheError> {
        let (from, values) = filter.clauses();
        let columns = "id, method, url, spider, mirror, status, fetched, checked, size, digest";
        let mut select = self.connection.prepare(&format!("SELECT {columns} {from} ORDER BY id"))?;
        let mut rows = select.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            let (id, method, url, spider, mirror, status, fetched, checked, size, digest) = row.try_into()?;
            visit(CacheEntry { id, method, url, spider, mirror, status, fetched, checked, size, digest })?;
        }
        Ok(())
    }

    /// The body of the newest response that matches.
    pub fn body(&self, filter: &CacheFilter) -> Result<Option<Body>, CacheError> {
        let (from, values) = filter.clauses();
        let sql = format!("SELECT {ROW} {from} ORDER BY id DESC LIMIT 1");
        let row = self.connection.query_row(&sql, params_from_iter(values), Row::read).optional()?;
        row.map(|row| Ok(row.verify(&self.directory)?.body)).transpose()
    }

    /// Removes the responses that match, with those that they replaced, which would otherwise be used again. Gives how
    /// many that was.
    pub fn clear(&self, filter: &CacheFilter) -> Result<u64, CacheError> {
        let (from, values) = CacheFilter { history: true, ..filter.clone() }.clauses();
        let mut delete = self.connection.prepare(&format!(
            "DELETE FROM responses WHERE id IN (
                 SELECT older.id FROM (SELECT key, max(id) AS id {from} GROUP BY key) AS chosen
                 JOIN responses AS older ON older.key = chosen.key AND older.id <= chosen.id)
             RETURNING iif(body IS NULL, digest, NULL)"
        ))?;
        let (mut removed, mut files) = (0, BTreeSet::<String>::new());
        for file in delete.query_map(params_from_iter(values), |row| row.get::<_, Option<String>>(0))? {
            files.extend(file?);
            removed += 1;
        }
        let mut users = self.connection.prepare("SELECT 1 FROM responses WHERE body IS NULL AND digest = ?")?;
        for digest in files {
            let path = bodies::path(&self.directory, &digest);
            if !users.exists([&digest])? && path.exists() {
                std::fs::remove_file(path)?;
            }
        }
        Ok(removed)
    }
}
