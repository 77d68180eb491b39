//! What a crawl stored, an entry at a time, whatever its kind.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde_json::json;

use crate::engine::journal::Journal;
use crate::export::{Selection, Source};
use crate::json;
use crate::model::settings::Limits;
use crate::model::{Body, Keyed, Kind, Sighting};
use crate::ocds::tree::Json;

/// One release, record or plain file.
pub(super) struct Entry<'a> {
    /// A release's id, a record's ocid or key, or a file's name.
    pub name: String,
    /// A keyed record is mapped. A file is its name, size and digest.
    pub json: &'a str,
}

/// Visits each entry, and says how many files and entries couldn't be read. With `sighting`, that is when and where
/// every keyed record was seen.
pub(super) fn each(
    crawl: &Path,
    (kind, sighting): (&Kind, Option<Sighting>),
    limits: Limits,
    mut visit: impl FnMut(Entry) -> io::Result<()>,
) -> anyhow::Result<u64> {
    match kind {
        Kind::Keyed(keyed) => each_keyed(crawl, (keyed, sighting), limits, visit),
        Kind::Files => {
            for file in Journal::open(crawl)?.files_after(0) {
                let file = file?;
                let digest = file.digest.map(|digest| format!("{digest:032x}"));
                let json = json!({"name": file.name, "size": file.size, "xxh3": digest}).to_string();
                visit(Entry { name: file.name, json: &json })?;
            }
            Ok(0)
        }
        _ => {
            let key = if kind.entries() == "records" { "ocid" } else { "id" };
            let name = |json: &str| Some(text(Json::parse(json).ok()?.get(key)?).into_owned());
            let source = Source::open(crawl, Selection::default(), limits)?;
            Ok(source.read(&|_| Ok(()), |json| visit(Entry { name: name(json).unwrap_or_default(), json }))?.lost)
        }
    }
}

/// What a string spells, or any other value's JSON.
pub(super) fn text<'a>(value: &'a Json) -> Cow<'a, str> {
    value.as_str().unwrap_or_else(|| value.spelling())
}

fn each_keyed(
    crawl: &Path,
    (keyed, sighting): (&Keyed, Option<Sighting>),
    limits: Limits,
    mut visit: impl FnMut(Entry) -> io::Result<()>,
) -> anyhow::Result<u64> {
    let (journal, mut lost) = (Journal::open(crawl)?, 0);
    let day = jiff::tz::TimeZone::UTC.to_datetime(journal.header()?.plan.now).date();
    for file in journal.files_after(0) {
        let file = file?;
        let url = journal.url_of(&file)?;
        let read = json::select_in(&Body::file(journal.path(&file.name)), limits.max_value, &["/entries/*"], |raw| {
            match keyed.map(raw.text, sighting.unwrap_or(Sighting { url: &url, day })) {
                Ok(Some(record)) => {
                    visit(Entry { name: keyed.key(raw.text).unwrap_or_default(), json: &record.to_json() })?;
                }
                Ok(None) => {}
                Err(cause) => {
                    tracing::warn!("{}: {cause}", file.name);
                    lost += 1;
                }
            }
            anyhow::Ok(())
        });
        if let Err(error) = read {
            tracing::warn!("{}: {error}", file.name);
            lost += 1;
        }
    }
    Ok(lost)
}
