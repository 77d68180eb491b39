//! Checks packages against the standard's schemas (JSON Schema Draft 4, with formats).
//!
//! A package and each of its entries are validated apart, on every core. The one rule that spans entries, that no two
//! are the same, is checked at the end, from their sorted fingerprints.

mod instance;
mod summary;
#[cfg(test)]
mod tests;
mod validators;
mod violation;

use std::io;
use std::sync::Arc;

use jsonschema::Validator;
pub use summary::{Group, Summary};
pub use violation::Violation;

use self::instance::Tree;
use self::validators::Validators;
use super::input::{Entry, Piece, process};
use super::schema::{Schema, SchemaError};
use super::sorter::Sorter;
use super::tree::{Json, ParseError};
use super::{Package, Source};

/// What was checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub struct Outcome {
    /// The packages read.
    pub packages: u64,
    /// The releases and records read.
    pub entries: u64,
    /// The releases and records that have errors of their own.
    pub invalid_entries: u64,
    /// All the errors.
    pub errors: u64,
}

/// Finds every schema error.
pub struct Checker {
    validators: Validators,
}

/// What a worker found in a piece of the input.
enum Checked {
    Package(Arc<Package>),
    Entry { errors: Vec<Violation>, fingerprint: Option<u128>, index: u64, ocid: Option<String> },
}

impl Checker {
    /// A checker for the standard's schemas. `release` takes the place of the release schema within them.
    pub fn new(release: Option<&Schema>) -> Result<Self, SchemaError> {
        Ok(Self { validators: Validators::new(release)? })
    }

    /// Gives `report` every error in the input: a package's entries' in order, and then the package's own.
    pub fn check(
        &self,
        source: impl Source,
        mut report: impl FnMut(Violation) -> io::Result<()>,
    ) -> io::Result<Outcome> {
        let mut outcome = Outcome::default();
        let mut report = |violation| {
            outcome.errors += 1;
            report(violation)
        };
        let mut open: Option<OpenPackage> = None;
        let work = |piece| match piece {
            Piece::Package(package) => Checked::Package(package),
            Piece::Entry(entry) => self.check_entry(&entry),
        };
        process(source, work, |checked| match checked {
            Checked::Package(package) => {
                open.take().map_or(Ok(()), |open| self.close(open, &mut report))?;
                outcome.packages += u64::from(package.shell.is_some());
                open = Some(OpenPackage { package, entries: 0, fingerprints: Sorter::new() });
                Ok(())
            }
            Checked::Entry { errors, fingerprint, index, ocid } => {
                outcome.entries += 1;
                outcome.invalid_entries += u64::from(!errors.is_empty());
                if let Some(open) = &mut open {
                    open.add(fingerprint, index, ocid.as_deref())?;
                }
                errors.into_iter().try_for_each(&mut report)
            }
        })?;
        open.map_or(Ok(()), |open| self.close(open, &mut report))?;
        Ok(outcome)
    }

    fn check_entry(&self, entry: &Entry) -> Checked {
        let package = &entry.package;
        let json = Json::parse(&entry.json);
        let ocid = json.as_ref().ok().and_then(|json| json.get("ocid")?.as_str());
        let validator = &self.validators.get(package.version, package.list).entry;
        Checked::Entry {
            errors: violations(validator, &json, &package.name, ocid.as_deref(), &entry.pointer()),
            fingerprint: json.as_ref().ok().filter(|_| package.shell.is_some()).map(Json::fingerprint),
            index: entry.index,
            ocid: ocid.map(String::from),
        }
    }

    /// Checks the package itself, now that its entries are known.
    fn close(&self, open: OpenPackage, mut report: impl FnMut(Violation) -> io::Result<()>) -> io::Result<()> {
        let package = &open.package;
        let Some(shell) = &package.shell else { return Ok(()) };
        let mut json = Json::parse(shell);
        if open.entries > 0
            && let Ok(Some(Json::Array(list))) = json.as_mut().map(|json| json.get_mut(package.list.key()))
        {
            // It stands for the entries, so that the list isn't taken to be empty.
            list.push(Json::Null);
        }
        let validator = &self.validators.get(package.version, package.list).shell;
        violations(validator, &json, &package.name, None, "").into_iter().try_for_each(&mut report)?;
        open.first_repeat()?.map_or(Ok(()), report)
    }
}

fn violations(
    validator: &Validator<Tree>,
    json: &Result<Json, ParseError>,
    file: &str,
    ocid: Option<&str>,
    base: &str,
) -> Vec<Violation> {
    match json {
        Ok(json) => validator.iter_errors(json).map(|error| Violation::new(&error, file, ocid, base)).collect(),
        Err(error) => vec![Violation::unreadable(file, base, &error.to_string())],
    }
}

/// The package whose entries are being read.
struct OpenPackage {
    package: Arc<Package>,
    entries: u64,
    fingerprints: Sorter,
}

impl OpenPackage {
    fn add(&mut self, fingerprint: Option<u128>, index: u64, ocid: Option<&str>) -> io::Result<()> {
        self.entries += 1;
        let Some(fingerprint) = fingerprint else { return Ok(()) };
        self.fingerprints.push(&fingerprint.to_be_bytes(), &[&index.to_be_bytes(), ocid.unwrap_or_default().as_bytes()])
    }

    /// The `uniqueItems` error, if any. However many entries repeat, it is one error, which names the first.
    fn first_repeat(self) -> io::Result<Option<Violation>> {
        let mut previous = Vec::new();
        let mut first: Option<(u64, String)> = None;
        self.fingerprints.drain(|fingerprint, value| {
            let (index, ocid) = value.split_first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
            let index = u64::from_be_bytes(*index);
            if fingerprint == previous && first.as_ref().is_none_or(|(first, _)| index < *first) {
                first = Some((index, String::from_utf8_lossy(ocid).into()));
            }
            fingerprint.clone_into(&mut previous);
            Ok(())
        })?;
        Ok(first.map(|(index, ocid)| Violation::repeated(&self.package, index, ocid)))
    }
}
