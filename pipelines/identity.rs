//! What makes an entry the same as one that was stored before, so that an update loses nothing.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

use super::filter::Quoting;
use super::validate::{Outline, Take, members_text};
use super::{Stages, into_io};
use crate::json::Walker;
use crate::model::{Fault, Halt, Kind};

/// Writes a stored file again with only the entries that `wanted` accepts, and counts them.
pub(super) fn retain(
    stages: &Stages,
    stored: &Path,
    wanted: &mut dyn FnMut(&[u128]) -> io::Result<bool>,
    out: &mut dyn Write,
) -> io::Result<u64> {
    let mut file = fs::File::open(stored)?;
    if stages.recipe.kind == Kind::Files {
        return if wanted(&[])? { io::copy(&mut file, out).map(|_| 1) } else { Ok(0) };
    }
    let (array, mut count) = (stages.recipe.kind.entries(), 0);
    write!(out, "{{\"{array}\":[")?;
    let mut copy = |entry: &str| {
        let of_record = match stages.recipe.kind.keyed() {
            Some(keyed) => keyed.key(entry).ok().map(|key| vec![xxh3_128(key.as_bytes())]),
            None => (array == "records").then(|| record_identities(entry)).flatten(),
        };
        if entry != "null" && wanted(&of_record.unwrap_or_else(|| vec![digest(&[entry])]))? {
            write!(out, "{}{entry}", if count > 0 { "," } else { "" })?;
            count += 1;
        }
        Ok(())
    };
    let mut on_item = |_: &Outline, entry: &str, _| copy(entry).map_err(|error| Fault::Halt(Halt::Io(error)));
    // A package that was stored whole may hold a value past the limit, since none had to be in memory then.
    let package =
        Outline::of(&mut Walker::reading(file, u64::MAX), &[array], Take::Items(&mut on_item)).map_err(into_io)?;
    write!(out, "]{}}}", members_text(&package.members, ",", ""))?;
    Ok(count)
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    ocid: &'a RawValue,
    releases: Option<Vec<&'a RawValue>>,
}

/// An embedded release has an `id`, and a linked one a `url`.
#[derive(Deserialize)]
struct Release<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    url: Option<&'a RawValue>,
}

/// One for the OCID, and one for each release. A record that has since gained releases is then still found again.
fn record_identities(text: &str) -> Option<Vec<u128>> {
    let record: Record = serde_json::from_str(text).ok()?;
    let of_release = |release: &RawValue| {
        let name = serde_json::from_str(release.get()).ok().and_then(|release: Release| release.id.or(release.url));
        digest(&[record.ocid.get(), name.unwrap_or(release).get()])
    };
    let releases = record.releases.iter().flatten().copied().map(of_release);
    Some([digest(&[record.ocid.get()])].into_iter().chain(releases).collect())
}

/// The digest of JSON values, less their insignificant white space.
fn digest(values: &[&str]) -> u128 {
    let (mut quoting, mut dense) = (Quoting::default(), values.join(",").into_bytes());
    dense.retain(|&byte| quoting.pass(byte) || !byte.is_ascii_whitespace());
    xxh3_128(&dense)
}
