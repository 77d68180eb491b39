//! Where the data is in a file, what kind it is, and what it takes to read it.

use std::collections::{BTreeSet, HashSet, VecDeque};

use serde_json::{Map, Value};

use super::rough::Rough;
use super::step::{Lines, table};
use crate::pipelines::Glimpse;

const DEEPEST: usize = 6;
/// With an `ocid`, any of these makes a release. An entry of an index has an `ocid`, and often an `id` and a `date`.
const OF_RELEASE: [&str; 8] =
    ["tag", "initiationType", "parties", "buyer", "planning", "tender", "awards", "contracts"];
const OF_PACKAGE: [&str; 7] =
    ["uri", "version", "publisher", "publishedDate", "license", "publicationPolicy", "extensions"];
/// In the order that the stages take.
const REPAIRS: [&str; 4] = ["nul_bytes", "control_characters", "leading_zeros", "ocid_from_id"];

/// A spider's format, as far as one or more files show it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shape {
    /// As a spider names it.
    kind: &'static str,
    /// The member that identifies a keyed record.
    key: Option<String>,
    /// The steps of the root path.
    path: Vec<String>,
    split: Option<&'static str>,
    /// The stages and repairs that it needs, beside those.
    needs: BTreeSet<&'static str>,
    /// The ending of the members that are data, in an archive that has others.
    members: Option<String>,
    container: Option<&'static str>,
    is_old: bool,
    pub publisher: Option<String>,
}

impl Shape {
    pub fn of_kind(kind: &'static str) -> Self {
        Self { kind, ..Self::default() }
    }

    /// The shape of JSON that holds OCDS.
    pub fn of_json(rough: &Rough) -> Option<Self> {
        let find = |value| walk(value).find_map(|(path, value)| Some((path, value, kind_of(value.as_object()?)?)));
        let (path, value, kind) = rough.values.iter().find_map(find)?;
        let mut shape = Self { path, ..Self::of_kind(kind) }.read_as(rough);
        let is_empty = |key| value.get(key).is_none_or(Value::is_null);
        shape
            .needs
            .extend((kind.ends_with("package") && is_empty("releases") && is_empty("records")).then_some("skip_empty"));
        let lacks_ocid = |release: &Value| {
            release.get("ocid").is_none() && release["id"].as_str().is_some_and(|id| id.starts_with("ocds-"))
        };
        let releases = value["releases"].as_array().filter(|_| kind == "release_package");
        shape.needs.extend(releases.is_some_and(|all| all.iter().any(lacks_ocid)).then_some("ocid_from_id"));
        shape.is_old = value["version"] == "1.0";
        shape.publisher = value["publisher"]["name"].as_str().map(str::to_owned);
        Some(shape)
    }

    /// The shape of a workbook, or of CSV, that has a column `ocid`.
    pub fn of_table(bytes: &[u8]) -> Option<Self> {
        let has_ocid = if bytes.starts_with(b"PK") {
            use calamine::Reader;
            let sheets = calamine::open_workbook_auto_from_rs(std::io::Cursor::new(bytes)).ok()?.worksheets();
            let mut rows = sheets.iter().flat_map(|(_, sheet)| sheet.rows().take(3));
            rows.any(|row| row.iter().any(|cell| is_ocid(&cell.to_string())))
        } else {
            let headings = String::from_utf8_lossy(bytes.split(|byte| *byte == b'\n').next()?);
            !headings.starts_with('<') && headings.split([',', ';', '\t']).any(is_ocid)
        };
        has_ocid.then(|| Self { needs: ["unflatten"].into(), ..Self::of_kind("release_package") })
    }

    /// Keyed records, at a root path.
    pub fn keyed(key: String, path: Vec<String>) -> Self {
        Self { key: Some(key), path, ..Self::of_kind("keyed") }
    }

    /// With what it took to read `rough`.
    pub fn read_as(mut self, rough: &Rough) -> Self {
        self.needs.extend(rough.repairs.iter().copied().chain((!rough.is_utf8).then_some("utf8_or")));
        Self { split: rough.split, ..self }
    }

    pub fn is_table(&self) -> bool {
        self.needs.contains("unflatten")
    }

    pub fn is_package(&self) -> bool {
        self.kind.ends_with("package") && self.path.is_empty()
    }

    /// The JSON Pointer of its entries.
    pub fn entries(&self) -> String {
        let array = self.kind.strip_suffix("_package").filter(|_| !self.path.iter().any(|step| step == "item"));
        let array = array.into_iter().flat_map(|entry| [format!("{entry}s"), "item".to_owned()]);
        let steps = self.path.iter().cloned().chain(array);
        steps.map(|step| if step == "item" { "/*".to_owned() } else { pointer_step(&step) }).collect()
    }

    /// Takes in what another file needs, if one format can read both.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let fits = (self.kind, &self.path, self.is_table()) == (other.kind, &other.path, other.is_table());
        if fits {
            self.needs.extend(&other.needs);
            // Lines follow each other too.
            self.split = [self.split, other.split].into_iter().flatten().min();
            self.members = self.members.take().or_else(|| other.members.clone());
            self.container = self.container.or(other.container);
        }
        fits
    }

    /// Notes that the data was in an archive, and whether other things were.
    pub fn note_members(&mut self, glimpses: &[Glimpse]) {
        let ending = |glimpse: &Glimpse| Some(format!(".{}", glimpse.place.rsplit_once('.')?.1));
        let is_data = |glimpse: &&Glimpse| match self.is_table() {
            true => Self::of_table(&glimpse.bytes).is_some(),
            false => matches!(glimpse.bytes.trim_ascii_start(), [b'{' | b'[', ..]),
        };
        let (data, others): (Vec<_>, Vec<_>) = glimpses.iter().partition(is_data);
        let endings: HashSet<_> = data.into_iter().map(ending).collect();
        if endings.len() == 1 && others.into_iter().any(|other| !endings.contains(&ending(other))) {
            self.members = endings.into_iter().next().flatten();
        }
        self.container = glimpses.iter().any(|glimpse| !glimpse.place.is_empty()).then_some("archives");
    }

    pub fn write(&self, lines: &mut Lines) {
        let within = self.container.map(|container| format!(", in {container}")).unwrap_or_default();
        match (&self.key, self.kind) {
            (Some(key), _) => {
                lines.guess(format!("The data isn't OCDS, but records that {key:?} tells apart."));
                lines.set("format.kind.keyed.key", key.as_str());
            }
            (None, kind) => {
                let what = if kind == "files" {
                    "plain files".to_owned()
                } else {
                    format!("OCDS {}s", kind.replace('_', " "))
                };
                lines.guess(format!("The data is {what}{within}."));
                lines.set("format.kind", kind);
            }
        }
        if self.is_old {
            lines.set("format.ocds_version", "1.0");
        }
        let (reasons, stages): (Vec<_>, Vec<_>) = self.stages().into_iter().unzip();
        reasons.into_iter().for_each(|reason| lines.guess(reason));
        if !stages.is_empty() {
            lines.set("format.stages", stages);
        }
    }

    fn stages(&self) -> Vec<(String, toml::Value)> {
        let mut stages = Vec::new();
        let mut add = |reason: &str, stage| stages.push((reason.to_owned(), stage));
        if let Some(ending) = &self.members {
            add(&format!("Only the members named {ending} are data."), table([("members", ending.as_str().into())]));
        }
        if self.needs.contains("utf8_or") {
            add("Some text isn't UTF-8, and may be Windows-1252.", table([("utf8_or", "windows-1252".into())]));
        }
        if self.is_table() {
            add("The files are spreadsheets.", table([("unflatten", table([]))]));
        }
        for repair in REPAIRS.into_iter().filter(|repair| self.needs.contains(repair)) {
            add(&format!("The data is invalid without the repair {repair}."), table([("repair", repair.into())]));
        }
        match self.split {
            Some("line_delimited") if !self.needs.contains("control_characters") => {
                add("There is a value on each line.", "line_delimited".into());
            }
            Some(_) => add("Values follow each other.", "concatenated".into()),
            None => {}
        }
        if let path @ [_, ..] = &self.path[..] {
            add(&format!("The data is at {}.", path.join(".")), table([("root_path", path.join(".").into())]));
        }
        if self.needs.contains("skip_empty") {
            add("A package with no entries leaves out their array.", "skip_empty".into());
        }
        stages
    }
}

/// One step of a JSON Pointer.
pub(super) fn pointer_step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// Each value with its root path, the shallowest first. A list's first few items stand for it.
pub(super) fn walk(root: &Value) -> impl Iterator<Item = (Vec<String>, &Value)> {
    let mut due = VecDeque::from([(Vec::new(), root)]);
    std::iter::from_fn(move || {
        let (path, value) = due.pop_front()?;
        let items = value.as_array().into_iter().flatten().take(3).map(|item| ("item", item));
        let members = value.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member));
        let inner = items.chain(members).filter(|(name, _)| path.len() < DEEPEST && !name.contains('.'));
        due.extend(inner.map(|(step, value)| ([&path[..], &[step.to_owned()]].concat(), value)));
        Some((path, value))
    })
}

fn kind_of(object: &Map<String, Value>) -> Option<&'static str> {
    let has = |key: &str| object.contains_key(key);
    let is_described = OF_PACKAGE.into_iter().any(has);
    let lists = |key| {
        let items = object.get(key).and_then(Value::as_array);
        items.is_some_and(|items| {
            (items.is_empty() && (is_described || key == "releases"))
                || items.iter().any(|item| item.get("ocid").is_some())
        })
    };
    Some(match () {
        () if has("ocid") && (has("releases") || has("compiledRelease")) => "record",
        () if lists("records") => "record_package",
        () if lists("releases") => "release_package",
        () if has("ocid") && OF_RELEASE.into_iter().any(has) => "release",
        () if object.len() > 1 && has("publisher") && object.keys().all(|key| OF_PACKAGE.contains(&&**key)) => {
            "release_package"
        }
        () => return None,
    })
}

fn is_ocid(heading: &str) -> bool {
    let heading = heading.trim().trim_matches('"');
    heading.eq_ignore_ascii_case("ocid") || heading.eq_ignore_ascii_case("open contracting id")
}
