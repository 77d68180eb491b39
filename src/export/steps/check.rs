//! The step that checks a crawl against the standard's schemas, and keeps the results in its journal.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::engine::journal::{HandOffState, Journal};
use crate::engine::{self, Summary};
use crate::export::source::files;
use crate::export::{HandOff, Site, Step, Watch};
use crate::model::Body;
use crate::model::settings::Limits;
use crate::ocds::check::{self, Checker, Group, Outcome};
use crate::ocds::upgrade::upgrade_entry;
use crate::ocds::{List, Package, Part, Version, Visit};
use crate::pipelines::{self, Found, read_entries};

/// The step's name, and its document's.
const NAME: &str = "check";

/// What the step `check` found.
#[derive(Debug, Deserialize, Serialize)]
pub struct CheckResults {
    /// How much was checked, and how many errors it has.
    pub counts: Outcome,
    /// The kinds of error, the commonest first. Past 1,000 kinds, errors are only in `counts`.
    pub groups: Vec<Group>,
}

impl CheckResults {
    /// The results for the crawl as it stands: none if its last run didn't check it.
    pub fn read(journal: &Journal) -> Result<Option<Self>, engine::Error> {
        let is_current = journal.hand_offs()?.iter().any(|step| step.name == NAME && step.state == HandOffState::Done);
        if is_current { journal.document(NAME) } else { Ok(None) }
    }

    /// Checks the files of a crawl directory, as OCDS 1.1.
    pub(in crate::export) fn of(crawl: &Path, limits: Limits, watch: Watch<'_>) -> anyhow::Result<Self> {
        let source = |visit: Visit| {
            files::each(crawl, |file| {
                // A damaged file is a failure of the crawl already.
                if file.is_known_damaged() {
                    return Ok(());
                }
                let place = file.path.strip_prefix(crawl).unwrap_or(&file.path).display().to_string();
                read_upgraded(&file.path, &place, limits, &mut |part| watch(Step::Checked).and_then(|()| visit(part)))
            })
        };
        let mut kinds = check::Summary::default();
        let counts = Checker::new(None)?.check(source, |violation| {
            kinds.add(violation);
            Ok(())
        })?;
        Ok(Self { counts, groups: kinds.groups().into_iter().cloned().collect() })
    }
}

pub(super) struct Check(pub Limits);

impl HandOff for Check {
    fn name(&self) -> &'static str {
        NAME
    }

    fn finish<'a>(&'a self, site: &'a Site, summary: &'a Summary) -> BoxFuture<'a, anyhow::Result<String>> {
        let (limits, kind) = (self.0, summary.entry_kind);
        site.blocking(move |site| {
            tracing::info!("checking");
            let results = CheckResults::of(site.directory(), limits, &|_| site.proceed())?;
            site.journal.set_document(NAME, &results)?;
            let Outcome { entries, invalid_entries, errors, .. } = results.counts;
            let [entries, invalid, errors] = [entries, invalid_entries, errors].map(HumanCount);
            let advice = if errors.0 > 0 { "; `crawl check` lists them" } else { "" };
            Ok(format!("schema errors: {errors}; {kind} with any: {invalid} of {entries}{advice}"))
        })
        .boxed()
    }
}

/// Visits a stored package as OCDS 1.1.
fn read_upgraded(path: &Path, place: &str, limits: Limits, visit: Visit) -> io::Result<()> {
    let mut outdated = None;
    let read = read_entries(&Body::file(path), limits, |found| {
        match found {
            Found::Package(stored) => {
                let (package, published) = as_current(stored, place.to_owned())?;
                outdated = (published == Version::V1_0).then_some(package.list);
                visit(Part::Package(package))
            }
            Found::Release(entry) | Found::Record(entry) | Found::Other(entry) if entry.package.is_some() => {
                // The check reports whatever is too faulty to upgrade.
                let upgraded = outdated.and_then(|list| upgrade_entry(entry.text, list).ok());
                visit(Part::Entry(upgraded.as_ref().map_or(entry.text, |upgraded| &upgraded.json)))
            }
            // A package that has left out its list.
            Found::Release(entry) | Found::Record(entry) | Found::Other(entry) => {
                let (name, shell) = (place.to_owned(), Some(entry.text.to_owned()));
                visit(Part::Package(Package { name, list: List::Releases, version: Version::V1_1, shell }))
            }
            Found::Unreadable(error) => Err(io::Error::other(error)),
        }
    });
    read.map_err(|error| io::Error::other(format!("{place}: {error}; `crawl status --verify` finds damaged files")))
}

/// The package as 1.1, and the version that it was published as.
fn as_current(stored: &pipelines::Package<'_>, name: String) -> serde_json::Result<(Package, Version)> {
    let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_str(&stored.metadata)?;
    let published = Version::of_package(members.get("version").map(|json| json.get().trim_matches('"')));
    if published == Version::V1_0 {
        members.insert("version".into(), to_raw_value(&Version::V1_1)?);
    }
    members.insert(stored.array.into(), to_raw_value(&[(); 0])?);
    let list = if stored.array == List::Records.key() { List::Records } else { List::Releases };
    Ok((Package { name, list, version: Version::V1_1, shell: Some(serde_json::to_string(&members)?) }, published))
}
