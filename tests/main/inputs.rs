//! The awkward files in `tests/fixtures/inputs`, through `crawl get`. Their data is made up.
//!
//! A `case.json` has the `file`, its `options`, the `exit` status, and exactly the `releases` or `records` to store.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;

/// JSON in a form that is equal for equal values. `serde_json::Value` would round long numbers, and refuse `1e9999`.
#[derive(Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Exact {
    Object(BTreeMap<String, Exact>),
    Array(Vec<Exact>),
    Text(String),
    Literal(String),
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(input)?.get();
        let parsed = match text.as_bytes()[0] {
            b'{' => serde_json::from_str(text).map(Self::Object),
            b'[' => serde_json::from_str(text).map(Self::Array),
            b'"' => serde_json::from_str(text).map(Self::Text),
            _ => Ok(Self::Literal(text.to_owned())),
        };
        parsed.map_err(serde::de::Error::custom)
    }
}

type Object = BTreeMap<String, Exact>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    file: String,
    options: Vec<String>,
    exit: i32,
    releases: Vec<Exact>,
    records: Option<Vec<Exact>>,
    /// Metadata of every stored package. Null is absent.
    package: Object,
    /// Metadata of the package that holds an entry, by a release's id or a record's OCID.
    package_of: BTreeMap<String, Object>,
    max_per_package: Option<usize>,
    /// Text that is stored as it was published.
    verbatim: Vec<String>,
    /// Words, one of which the messages have.
    message: Vec<String>,
}

fn data_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_data = |path: &PathBuf| !path.file_name().unwrap().as_encoded_bytes().starts_with(b".");
    paths.flat_map(|path| if path.is_dir() { data_files(&path) } else { vec![path] }).filter(is_data).collect()
}

fn check(folder: &Path) {
    let (name, output) = (folder.display(), tempfile::tempdir().unwrap());
    let case: Case = serde_json::from_str(&fs::read_to_string(folder.join("case.json")).unwrap()).unwrap();
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("crawl");
    command.current_dir(&output).arg("get").arg(folder.join(&case.file)).args(&case.options);
    let run = command.args(["--output", "data", "--set", "retry.backoff=1ms"]).output().unwrap();

    let messages = String::from_utf8_lossy(&run.stderr).to_lowercase();
    assert_eq!(run.status.code(), Some(case.exit), "{name}: {messages}");
    // The folder's name says what is wrong with the file, and so would pass for a message.
    let messages = messages.replace(&name.to_string().to_lowercase(), "");
    assert!(case.message.is_empty() || case.message.iter().any(|word| messages.contains(word)), "{name}: {messages}");

    let texts: Vec<_> = data_files(output.path()).iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    for due in &case.verbatim {
        assert!(texts.iter().any(|text| text.contains(due)), "{name}: {due} isn't stored as it was published");
    }
    let mut stored: Vec<_> = texts.iter().flat_map(|text| checked_entries(&case, text)).collect();
    let mut due = case.records.unwrap_or(case.releases);
    stored.sort();
    due.sort();
    assert_eq!(stored, due, "{name}");
}

/// The entries of a stored package, whose size and metadata are as the case says.
fn checked_entries(case: &Case, text: &str) -> Vec<Exact> {
    let (array, identifier) = if case.records.is_some() { ("records", "ocid") } else { ("releases", "id") };
    let mut package: Object = serde_json::from_str(text).unwrap();
    let Some(Exact::Array(entries)) = package.remove(array) else { panic!("no {array} in {text}") };
    assert!(entries.len() <= case.max_per_package.unwrap_or(usize::MAX), "too many {array} in {text}");
    let particular = entries.iter().filter_map(|entry| match entry {
        Exact::Object(members) if let Some(Exact::Text(id)) = members.get(identifier) => case.package_of.get(id),
        _ => None,
    });
    for (field, value) in particular.chain([&case.package]).flatten() {
        assert_eq!(package.get(field).unwrap_or(&Exact::Literal("null".into())), value, "{field} in {text}");
    }
    entries
}

#[test]
fn each_awkward_file_is_stored_or_reported_as_its_case_says() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/inputs");
    let folders: Vec<_> = fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders.iter().for_each(|folder| check(folder));
}
