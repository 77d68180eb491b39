//! Reads a command's inputs through the crawl's pipeline, as the source that the conversions take.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Progress, files};
use crate::json::Position;
use crate::model::Settings;
use crate::model::settings::Limits;
use crate::ocds::{List, Package, Part, Version, Visit};
use crate::pipelines::{Entry, Found, Place, read_entries};

/// The arguments that say what to read.
#[derive(Debug, clap::Args)]
pub(in crate::cli) struct InputArgs {
    /// Files, folders, crawl directories, a spider's name for its latest crawl, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The version of releases and records that aren't in a package [default: 1.1, or for upgrade, 1.0]
    #[arg(long, value_name = "1.0|1.1")]
    ocds_version: Option<Version>,
    /// Name what can't be read and carry on, rather than stop
    #[arg(long)]
    skip_invalid: bool,
}

/// What to make of JSON that is no release or record, and has no list of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cli) enum Strays {
    /// It is invalid input, unless it is a package that has left out its list.
    Invalid,
    /// It is a package, however faulty.
    Packages,
}

/// Files of releases and records.
pub(in crate::cli) struct Input {
    files: Vec<PathBuf>,
    limits: Limits,
    bare_version: Version,
    strays: Strays,
    skip_invalid: bool,
    skipped: u64,
}

impl InputArgs {
    /// Finds the files. `bare_version` is the command's default for `--ocds-version`.
    pub fn resolve(self, settings: &Settings, bare_version: Version, strays: Strays) -> Result<Input> {
        Ok(Input {
            files: files::list(&self.inputs, &settings.paths.output)?,
            limits: settings.limits,
            bare_version: self.ocds_version.unwrap_or(bare_version),
            strays,
            skip_invalid: self.skip_invalid,
            skipped: 0,
        })
    }
}

impl Input {
    /// How many invalid files, members and lines have been passed over.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Visits every package and entry.
    pub fn read(&mut self, progress: &Progress, visit: Visit) -> io::Result<()> {
        let (mut found_any, mut skipped) = (false, 0);
        for (path, number) in self.files.iter().zip(1..) {
            progress.at_file(number, self.files.len());
            let (name, body) = files::open(path).map_err(|error| io::Error::other(format!("{error:#}")))?;
            read_entries(&body, self.limits, |found| match self.parts(found, &name) {
                Ok(parts) => {
                    found_any = true;
                    progress.advance(u64::from(parts[1].is_some()));
                    parts.into_iter().flatten().try_for_each(&mut *visit)
                }
                Err(problem) if self.skip_invalid => {
                    skipped += 1;
                    tracing::warn!("{problem}; skipped");
                    Ok(())
                }
                Err(problem) => Err(io::Error::other(format!("{problem}. To leave it out, add --skip-invalid"))),
            })?;
        }
        self.skipped = skipped;
        if found_any { Ok(()) } else { Err(io::Error::other("the input has no packages, releases or records")) }
    }

    /// The package that starts here, if any, and the entry, if any. Or else why it is invalid.
    fn parts<'a>(&self, found: Found<'a>, file: &str) -> Result<[Option<Part<'a>>; 2], String> {
        let start = |place, list, version, shell| {
            Some(Part::Package(Package { name: name(file, place), list, version, shell }))
        };
        let bare =
            |entry: Entry<'a>, list| [start(entry.place, list, self.bare_version, None), Some(Part::Entry(entry.text))];
        let is_in = |entry: &Entry, list: List| entry.package.is_some_and(|package| package.array == list.key());
        let mixed = |entry: Entry| format!("{}: the package has both releases and records", name(file, entry.place));
        Ok(match found {
            Found::Release(entry) if is_in(&entry, List::Records) => return Err(mixed(entry)),
            Found::Record(entry) if is_in(&entry, List::Releases) => return Err(mixed(entry)),
            Found::Package(package) => {
                let list = if package.array == List::Records.key() { List::Records } else { List::Releases };
                let members = package.metadata.strip_suffix('}').unwrap_or_default();
                let shell = format!(r#"{members}{}"{}":[]}}"#, if members == "{" { "" } else { "," }, list.key());
                [start(package.place, list, Heading::of(&package.metadata).version(), Some(shell)), None]
            }
            Found::Release(entry) | Found::Record(entry) | Found::Other(entry) if entry.package.is_some() => {
                [None, Some(Part::Entry(entry.text))]
            }
            Found::Release(entry) => bare(entry, List::Releases),
            Found::Record(entry) => bare(entry, List::Records),
            Found::Other(entry) => {
                let heading = Heading::of(entry.text);
                if self.strays == Strays::Invalid && !heading.lacks_only_list() {
                    return Err(format!("{}: the JSON isn't a package, release or record", name(file, entry.place)));
                }
                let list = if heading.has("records") { List::Records } else { List::Releases };
                [start(entry.place, list, heading.version(), Some(entry.text.into())), None]
            }
            Found::Unreadable(error) => return Err(format!("{file}: {error}")),
        })
    }
}

/// Names a value as `data.zip/member.json:12`, leaving out the line if the value starts the file.
fn name(file: &str, Place { member, at }: Place) -> String {
    let path = if member.is_empty() { file.into() } else { format!("{file}/{member}") };
    match at {
        Position::START => path,
        Position { line, column: 1 } => format!("{path}:{line}"),
        Position { line, column } => format!("{path}:{line}:{column}"),
    }
}

/// The top level of a package.
#[derive(Default, Deserialize)]
struct Heading<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> Heading<'a> {
    fn of(json: &'a str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A member's JSON, unless it is null.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.get()).filter(|json| *json != "null")
    }

    /// A version that is written as a number counts as its digits.
    fn version(&self) -> Version {
        Version::of_package(self.get("version").map(|json| json.trim_matches('"')))
    }

    fn lacks_only_list(&self) -> bool {
        let is_package = ["publisher", "publishedDate", "releases", "records"].iter().any(|name| self.has(name));
        is_package && self.get("releases").or(self.get("records")).is_none()
    }
}
