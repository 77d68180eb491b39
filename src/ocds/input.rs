//! What compile, upgrade and check read: a stream of packages, each followed by its releases or records.

use std::io;
use std::sync::Arc;

use super::Version;
use super::parallel::in_order;

/// What a package lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// Releases.
    Releases,
    /// Records.
    Records,
}

impl List {
    /// The package's field that holds the list.
    pub fn key(self) -> &'static str {
        match self {
            Self::Releases => "releases",
            Self::Records => "records",
        }
    }
}

/// A package, less its entries.
#[derive(Clone, Debug)]
pub struct Package {
    /// Where it is, for messages: a file, and perhaps a member or line.
    pub name: String,
    /// What it lists.
    pub list: List,
    /// The version of its entries.
    pub version: Version,
    /// The package as JSON, with its list emptied. `None` for an entry that was published with no package.
    pub shell: Option<String>,
}

/// One step of the input.
#[derive(Debug)]
pub enum Part<'a> {
    /// A package starts.
    Package(Package),
    /// The next release or record of that package, as JSON.
    Entry(&'a str),
}

/// What a [`Source`] gives its parts to. An error ends the reading.
pub type Visit<'a> = &'a mut dyn FnMut(Part<'_>) -> io::Result<()>;

/// A function that reads the input, and visits each part of it in order.
pub trait Source: FnOnce(Visit<'_>) -> io::Result<()> {}

impl<F: FnOnce(Visit<'_>) -> io::Result<()>> Source for F {}

/// A part of the input that another thread can work on.
pub(super) enum Piece {
    Package(Arc<Package>),
    Entry(Entry),
}

/// A release or record, and where it is.
pub(super) struct Entry {
    pub package: Arc<Package>,
    pub index: u64,
    pub json: String,
}

impl Entry {
    /// The JSON Pointer to the entry, in its package.
    pub fn pointer(&self) -> String {
        match self.package.shell {
            Some(_) => format!("/{}/{}", self.package.list.key(), self.index),
            None => String::new(),
        }
    }

    /// Where the entry is, for a message.
    pub fn place(&self) -> String {
        format!("{} {}", self.package.name, self.pointer()).trim_end().into()
    }
}

/// Runs `work` on each piece of the input, on every core. `consume` gets the results in the input's order.
pub(super) fn process<Done: Send>(
    source: impl Source,
    work: impl Fn(Piece) -> Done + Sync,
    consume: impl FnMut(Done) -> io::Result<()>,
) -> io::Result<()> {
    let mut current: Option<(Arc<Package>, u64)> = None;
    in_order(
        |workers| {
            source(&mut |part| match part {
                Part::Package(package) => {
                    let bytes = package.shell.as_ref().map_or(0, String::len);
                    let (package, _) = current.insert((Arc::new(package), 0));
                    workers.submit(Piece::Package(package.clone()), bytes)
                }
                Part::Entry(json) => {
                    let (package, next) =
                        current.as_mut().ok_or_else(|| io::Error::other("an entry has no package"))?;
                    let entry = Entry { package: package.clone(), index: *next, json: json.into() };
                    *next += 1;
                    workers.submit(Piece::Entry(entry), json.len())
                }
            })
        },
        work,
        consume,
    )
}

/// A source of these packages, named `1.json`, `2.json` and so on.
#[cfg(test)]
pub(super) fn packages(packages: Vec<serde_json::Value>) -> impl Source {
    move |visit: Visit| {
        for (mut shell, number) in packages.into_iter().zip(1..) {
            let list = if shell.get("records").is_some() { List::Records } else { List::Releases };
            let entries = std::mem::take(shell[list.key()].as_array_mut().unwrap());
            let (name, version) = (format!("{number}.json"), Version::of_package(shell["version"].as_str()));
            visit(Part::Package(Package { name, list, version, shell: Some(shell.to_string()) }))?;
            entries.iter().try_for_each(|entry| visit(Part::Entry(&entry.to_string())))?;
        }
        Ok(())
    }
}
