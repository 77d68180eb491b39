//! Finds the releases in an entry, and the place of each among all the others.

use std::{fmt, io};

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::LEFT_OUT;
use crate::ocds::input::Entry;
use crate::ocds::{List, Version};

/// What came of one release or record.
pub(super) enum Placed {
    Release {
        key: SortKey,
        version: Version,
        json: String,
    },
    /// A warning about a release that can't be used.
    LeftOut(String),
    /// Any other warning.
    Note(String),
}

/// Bytes that sort by OCID and then by instant. Releases with no readable date come first.
pub(super) struct SortKey(pub Vec<u8>);

impl SortKey {
    const UNDATED: [u8; 16] = [0; 16];

    fn new(ocid: &str, date: Option<&str>) -> Self {
        let instant = date.and_then(instant).map_or(Self::UNDATED, u128::to_be_bytes);
        // No UTF-8 has the byte 0xFF, so one OCID's keys can't fall among another's.
        Self([ocid.as_bytes(), &[0xFF], &instant].concat())
    }

    /// The OCID, and whether there is a date.
    pub fn read(key: &[u8]) -> io::Result<(&str, bool)> {
        let Some(([ocid @ .., _], instant)) = key.split_last_chunk() else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        Ok((str::from_utf8(ocid).map_err(io::Error::other)?, *instant != Self::UNDATED))
    }
}

/// Nanoseconds since long before any date. A date with no offset is in UTC, and one with no time is its midnight.
pub(crate) fn instant(date: &str) -> Option<u128> {
    let pieces = Pieces::parse(date.trim()).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default()).duration_since(DateTime::MIN);
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    (local.as_nanos() - i128::from(offset) * 1_000_000_000).try_into().ok()
}

pub(super) fn releases_of(mut entry: Entry) -> Vec<Placed> {
    match entry.package.list {
        _ if entry.json == "null" => Vec::new(),
        List::Releases => vec![place(std::mem::take(&mut entry.json), &entry, "")],
        List::Records => releases_of_record(&entry),
    }
}

/// A record's embedded releases. If it only links to some, its own compiled release stands in for them all.
fn releases_of_record(record: &Entry) -> Vec<Placed> {
    let [releases, compiled] = pick(&record.json, ["releases", "compiledRelease"]);
    let releases: Vec<&RawValue> = releases.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default();
    let is_link = |release: &&RawValue| matches!(pick(release.get(), ["url", "ocid"]), [Some(_), None]);
    let incomplete = releases.is_empty() || releases.iter().any(is_link);

    if let Some(compiled) = compiled.filter(|_| incomplete) {
        let note = format!("{}: the record doesn't embed its releases, so its compiledRelease is used", record.place());
        return vec![Placed::Note(note), place(compiled.into(), record, "/compiledRelease")];
    }
    if releases.is_empty() {
        return vec![Placed::LeftOut(format!("{}: {LEFT_OUT} the record has no releases", record.place()))];
    }
    let place_each = releases.iter().enumerate().map(|(index, release)| {
        let path = format!("/releases/{index}");
        if is_link(release) {
            Placed::LeftOut(format!("{}{path}: {LEFT_OUT} it is only a link to a release", record.place()))
        } else {
            place(release.get().into(), record, &path)
        }
    });
    place_each.collect()
}

fn place(json: String, entry: &Entry, path: &str) -> Placed {
    let [ocid, date] = pick(&json, ["ocid", "date"]).map(|value| serde_json::from_str::<String>(value?).ok());
    match ocid.filter(|ocid| !ocid.is_empty()) {
        Some(ocid) => {
            Placed::Release { key: SortKey::new(&ocid, date.as_deref()), version: entry.package.version, json }
        }
        None => Placed::LeftOut(format!("{}{path}: {LEFT_OUT} it has no ocid that is text", entry.place())),
    }
}

/// A release's `id`, for a message.
pub(super) fn id_of(release: &str) -> &str {
    let [id] = pick(release, ["id"]);
    id.unwrap_or("with no id")
}

/// The JSON of these members of an object, unless they are null. It skips the others without building anything.
pub(crate) fn pick<'a, const N: usize>(object: &'a str, names: [&'static str; N]) -> [Option<&'a str>; N] {
    struct Pick<const N: usize>([&'static str; N]);

    impl<'a, const N: usize> Visitor<'a> for Pick<N> {
        type Value = [Option<&'a str>; N];

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Self::Value, A::Error> {
            let mut found = [None; N];
            while let Some(name) = members.next_key::<String>()? {
                match self.0.iter().position(|wanted| *wanted == name) {
                    Some(index) => found[index] = members.next_value::<Option<&RawValue>>()?.map(RawValue::get),
                    None => drop(members.next_value::<IgnoredAny>()?),
                }
            }
            Ok(found)
        }
    }

    serde_json::Deserializer::from_str(object).deserialize_map(Pick(names)).unwrap_or([None; N])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_order_by_instant_however_they_are_written() {
        let ascending = [
            "0001-01-01",
            "2020-01-02T00:59:59+01:00",
            "2020-01-02",
            "2020-01-02T00:00:00.5Z",
            "2020-01-02 00:00:01",
            "2020-01-01T23:00:00-0500",
            "9999-12-31T23:59:59-05:00",
        ];
        assert!(ascending.map(|date| instant(date).unwrap()).is_sorted_by(|earlier, later| earlier < later));
        assert_eq!(instant("2020-02-30T00:00:00Z"), None);
    }
}
