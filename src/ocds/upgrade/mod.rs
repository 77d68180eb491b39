//! Upgrades OCDS 1.0 to 1.1.

mod parties;
mod release;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::mem;

use super::input::{Entry, Piece, process};
use super::tree::{Json, ParseError};
use super::{List, Package, Source, Version};

/// What was upgraded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The releases and records upgraded.
    pub upgraded: u64,
    /// Those that were 1.1 already.
    pub current: u64,
    /// Those that are written as they were, because they couldn't be upgraded. A warning names each.
    pub failed: u64,
}

/// An upgraded release or record.
#[derive(Debug)]
pub struct Upgraded {
    /// Its JSON, on one line.
    pub json: String,
    /// What couldn't be carried over, each with the OCID.
    pub warnings: Vec<String>,
}

/// Upgrades one OCDS 1.0 release or record.
pub fn upgrade_entry(json: &str, list: List) -> Result<Upgraded, ParseError> {
    let mut entry = Json::parse(json)?;
    let mut warnings = Vec::new();
    match list {
        List::Releases => warnings = release::upgrade(&mut entry),
        List::Records => {
            warnings.extend(entry.items_mut("releases").iter_mut().flat_map(release::upgrade));
            warnings.extend(entry.get_mut("compiledRelease").into_iter().flat_map(release::upgrade));
        }
    }
    if let Some(ocid) = entry.get("ocid").and_then(Json::as_str) {
        warnings.iter_mut().for_each(|warning| *warning = format!("{ocid}: {warning}"));
    }
    let mut json = String::with_capacity(json.len());
    entry.write(&mut json);
    Ok(Upgraded { json, warnings })
}

/// Writes each package of the input as OCDS 1.1, on a line of its own. An entry that has no package stays without one.
pub fn upgrade(source: impl Source, out: &mut dyn Write, mut warn: impl FnMut(&str)) -> io::Result<Outcome> {
    let mut outcome = Outcome::default();
    let (mut ending, mut separator) = (String::new(), "");
    let work = |piece| match piece {
        Piece::Package(package) => Written::Package(frame(&package)),
        Piece::Entry(entry) => convert(entry),
    };
    process(source, work, |written| match written {
        Written::Package(frame) => {
            let (start, end) = frame?;
            separator = "";
            write!(out, "{}{start}", mem::replace(&mut ending, end))
        }
        Written::Entry(result, Upgraded { json, warnings }) => {
            warnings.iter().for_each(|warning| warn(warning));
            match result {
                Conversion::Upgraded => outcome.upgraded += 1,
                Conversion::Current => outcome.current += 1,
                Conversion::Failed => outcome.failed += 1,
            }
            write!(out, "{}{json}", mem::replace(&mut separator, ","))
        }
    })?;
    out.write_all(ending.as_bytes())?;
    Ok(outcome)
}

enum Written {
    Package(io::Result<(String, String)>),
    Entry(Conversion, Upgraded),
}

enum Conversion {
    Upgraded,
    Current,
    Failed,
}

/// What goes before a package's entries, and after them.
fn frame(package: &Package) -> io::Result<(String, String)> {
    let Some(shell) = &package.shell else { return Ok((String::new(), "\n".into())) };
    let unusable = |reason: &dyn std::fmt::Display| io::Error::other(format!("{}: {reason}", package.name));
    let Json::Object(mut shell) = Json::parse(shell).map_err(|error| unusable(&error))? else {
        return Err(unusable(&"it isn't a package"));
    };
    if package.version == Version::V1_0 {
        shell.set("version", Json::string("1.1"));
    }
    let key = package.list.key();
    if shell.get(key).and_then(Json::as_array).is_none() {
        return Ok((Json::Object(shell).spelling().into(), "\n".into()));
    }
    // Put last, the empty list is where the entries go.
    shell.remove(key);
    shell.set(key, Json::Array(Vec::new()));
    let mut start = Json::Object(shell).spelling().into_owned();
    let end = start.split_off(start.len() - "]}".len());
    Ok((start, end + "\n"))
}

fn convert(entry: Entry) -> Written {
    let unchanged = |warnings| Upgraded { json: one_line(&entry.json), warnings };
    if entry.package.version == Version::V1_1 {
        return Written::Entry(Conversion::Current, unchanged(Vec::new()));
    }
    match upgrade_entry(&entry.json, entry.package.list) {
        Ok(mut upgraded) => {
            upgraded.warnings.iter_mut().for_each(|warning| *warning = format!("{}: {warning}", entry.place()));
            Written::Entry(Conversion::Upgraded, upgraded)
        }
        Err(error) => {
            let warning = format!("{}: not upgraded, because {error}", entry.place());
            Written::Entry(Conversion::Failed, unchanged(vec![warning]))
        }
    }
}

/// JSON without its line breaks and indentation. No string holds a line break that isn't escaped.
fn one_line(json: &str) -> String {
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        Some(_) => json.split(['\n', '\r']).map(str::trim_ascii).collect(),
        None => json.into(),
    }
}
