//! Takes a crawl's records into its spider's history.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::journal::Journal;
use crate::engine::{self, Summary};
use crate::json::Walker;
use crate::model::{Keyed, Keys, Ranges, layout};
use crate::state::{Result, scope};

/// Keys come in any order, so the table's pages are best in memory. In KiB.
const CACHE: i64 = 40_000;

/// Each data file, with the run that stored it, and the last that saw it: an update may be told that it is unchanged.
const FILES: &str = "SELECT name, digest, requests.request ->> 'url', attempt >> 40,
        max(attempt >> 40, iif(pass = ?1 AND state = 1 AND NOT kept, ?1, 0))
    FROM files JOIN requests ON requests.id = files.request ORDER BY files.id";
const SET_ASIDE: &str = "SELECT set_aside, requests.request ->> 'url', attempt >> 40
    FROM errors JOIN requests ON requests.id = errors.request WHERE set_aside NOT NULL AND place GLOB '*record [0-9]*'";

pub(super) fn fold(tables: &Connection, journal: &Journal, summary: &Summary) -> Result<()> {
    let (header, plan) = (&summary.header, &summary.header.plan);
    let Some(keyed) = header.kind.keyed() else { return Ok(()) };
    tables.pragma_update(None, "cache_size", -CACHE)?;
    let add = "INSERT INTO histories VALUES (NULL, ?, ?) ON CONFLICT DO UPDATE SET key = key RETURNING id";
    let history = tables.query_row(add, (&header.spider, keyed.key_definition()), |row| row.get(0))?;
    let (runs, is_intact) = journal.read(|account| {
        let runs = add_runs(tables, history, account, summary)?;
        let is_intact = Sightings { tables, history, keyed, runs: &runs }.add_all(account, summary)?;
        Ok((runs, is_intact))
    })?;
    if is_intact && journal.document(super::CACHED)? != Some(header.pass) && saw_everything(summary) {
        let mark = "UPDATE runs SET complete = 1 WHERE history = ? AND number = ?";
        tables.execute(mark, (history, runs.values().next_back()))?;
    }
    if let (Some(Keys::Stale(keys)), 0) = (&plan.keys, summary.queued) {
        let note = "INSERT INTO asked VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)";
        let mut note = tables.prepare(note)?;
        keys.iter().try_for_each(|key| note.execute((history, key, plan.now.as_microsecond())).map(drop))?;
    }
    Ok(())
}

/// Whether a record that the crawl lacks is one that the source lacks.
fn saw_everything(summary: &Summary) -> bool {
    let (header, plan) = (&summary.header, &summary.header.plan);
    let is_aimed = !header.targets.is_empty() || plan.arguments.keys().any(|it| it == "path" || it.starts_with("qs:"));
    let is_part = plan.is_partial() || plan.dated || plan.sample.is_some() || plan.turn.is_some();
    summary.complete && summary.expected == 0 && !is_aimed && !is_part
}

/// The number in the history of each run in the journal.
fn add_runs(tables: &Connection, history: i64, account: &Connection, summary: &Summary) -> Result<BTreeMap<u64, u64>> {
    let (mut numbers, mut pass) = (BTreeMap::new(), 0);
    let crawl = summary.directory.file_name().unwrap_or_default().to_string_lossy();
    let add = "INSERT INTO runs (history, number, crawl, time, pass, scope)
        VALUES (?1, (SELECT coalesce(max(number), 0) + 1 FROM runs WHERE history = ?1), ?2, ?3, ?4, ?5)
        ON CONFLICT (history, crawl, time) DO UPDATE SET time = time RETURNING number";
    for run in account.prepare("SELECT id, started FROM runs ORDER BY id")?.query_map([], |row| row.try_into())? {
        let (id, started): (u64, String) = run?;
        let time = serde_json::from_value::<Timestamp>(started.into())?.as_microsecond();
        pass = if id <= summary.header.pass { time } else { pass };
        let values = (history, &crawl, time, pass, scope(&summary.header));
        numbers.insert(id, tables.query_row(add, values, |row| row.get(0))?);
    }
    Ok(numbers)
}

struct Sightings<'a> {
    tables: &'a Connection,
    history: i64,
    keyed: &'a Keyed,
    runs: &'a BTreeMap<u64, u64>,
}

/// Where and when a file's records were seen.
#[derive(Clone, Copy)]
struct Seen {
    url: i64,
    runs: [u64; 2],
    set_aside: bool,
}

impl Sightings<'_> {
    /// Says whether every file is as it was stored.
    fn add_all(&self, account: &Connection, summary: &Summary) -> Result<bool> {
        let mut is_intact = true;
        for file in account.prepare(FILES)?.query_map([summary.header.pass], |row| row.try_into())? {
            let (name, digest, url, stored, last): (String, Option<[u8; 16]>, String, u64, u64) = file?;
            let path = summary.directory.join(layout::data_path(&name));
            if engine::digest(&path).is_ok_and(|found| digest == Some(found.to_be_bytes())) {
                self.add_file(&path, self.seen(&url, [stored, last], false)?)?;
            } else {
                let advice = "`crawl status --verify` marks it to be fetched again";
                tracing::warn!("{} is missing or damaged, so the history lacks it; {advice}", path.display());
                is_intact = false;
            }
        }
        for unit in account.prepare(SET_ASIDE)?.query_map([], |row| row.try_into())? {
            let (path, url, run): (String, String, u64) = unit?;
            // The user may have cleared it away, and the crawl has reported it anyway.
            if let Ok(raw) = fs::read_to_string(summary.directory.join(path)) {
                self.add(&raw, self.seen(&url, [run; 2], true)?)?;
            }
        }
        Ok(is_intact)
    }

    fn seen(&self, url: &str, runs: [u64; 2], set_aside: bool) -> Result<Seen> {
        let add = "INSERT INTO urls VALUES (NULL, ?) ON CONFLICT DO UPDATE SET url = url RETURNING id";
        let url = self.tables.prepare_cached(add)?.query_row([url], |row| row.get(0))?;
        Ok(Seen { url, runs: runs.map(|run| self.runs.get(&run).copied().unwrap_or_default()), set_aside })
    }

    fn add_file(&self, path: &Path, seen: Seen) -> Result<()> {
        let unreadable = |error| io::Error::other(format!("can't read {}: {error}", path.display()));
        let mut walker = Walker::reading(fs::File::open(path)?, u64::MAX);
        walker.object().and_then(|mut members| members.next(&mut walker)).map_err(unreadable)?;
        let mut entries = walker.array().map_err(unreadable)?;
        while entries.next(&mut walker).map_err(unreadable)? {
            self.add(walker.value().map_err(unreadable)?, seen)?;
        }
        Ok(())
    }

    /// A record with no key, which was skipped or set aside, can have no history.
    fn add(&self, raw: &str, seen: Seen) -> Result<()> {
        let Ok(key) = self.keyed.key(raw) else { return Ok(()) };
        let (tables, history, digest) = (self.tables, self.history, xxh3_64(raw.as_bytes()).cast_signed());
        let mut find =
            tables.prepare_cached("SELECT runs FROM versions WHERE history = ? AND key = ? AND digest = ?")?;
        let earlier: Option<String> = find.query_row((history, &key, digest), |row| row.get(0)).optional()?;
        let mut runs: Ranges = earlier.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        seen.runs.into_iter().for_each(|run| runs.insert(run));
        let values = (history, &key, digest, seen.url, serde_json::to_string(&runs)?, seen.set_aside);
        let write = if earlier.is_some() {
            "UPDATE versions SET url = ?4, runs = ?5, set_aside = set_aside AND ?6
             WHERE history = ?1 AND key = ?2 AND digest = ?3"
        } else {
            tables.prepare_cached("INSERT INTO raws VALUES (NULL, ?)")?.execute([raw])?;
            "INSERT INTO versions VALUES (?1, ?2, ?3, last_insert_rowid(), ?4, ?5, ?6)"
        };
        Ok(tables.prepare_cached(write)?.execute(values).map(drop)?)
    }
}
