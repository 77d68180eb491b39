//! The directions in which modules may depend on each other.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::site::files_under;

/// Each folder, and the top-level modules that it may use beside its own. `src/cli` may use any.
const DIRECTIONS: [(&str, &[&str]); 13] = [
    ("src/model", &[]),
    ("src/json", &["model"]),
    ("src/ocds", &["model", "json"]),
    ("spiders", &["model", "json"]),
    ("middlewares", &["model"]),
    ("pipelines", &["model", "json", "ocds"]),
    ("src/engine", &["model"]),
    ("src/state", &["model", "json", "engine"]),
    ("src/export", &["model", "json", "ocds", "pipelines", "engine", "state"]),
    ("src/crawler", &["model", "spiders", "middlewares", "pipelines", "engine", "state", "export"]),
    ("src/pluck", &["model", "json", "pipelines", "engine", "crawler"]),
    ("src/jobs", &["model", "spiders", "middlewares", "engine", "export", "crawler"]),
    ("src/authoring", &["model", "json", "ocds", "spiders", "middlewares", "pipelines", "engine", "export", "crawler"]),
];

fn sources(folder: &str) -> Vec<(String, String)> {
    let files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let rust = files.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let sources: Vec<_> = rust.map(|path| (path.display().to_string(), fs::read_to_string(&path).unwrap())).collect();
    assert!(!sources.is_empty(), "no sources in {folder}");
    sources
}

#[test]
fn modules_depend_only_in_the_allowed_directions() {
    let path = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for (folder, allowed) in DIRECTIONS {
        let own = folder.trim_start_matches("src/");
        for (file, text) in sources(folder) {
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            for used in code.flat_map(|line| path.captures_iter(line)).map(|found| found[1].to_owned()) {
                assert!(used == own || allowed.contains(&used.as_str()), "{file} uses crate::{used}");
            }
        }
    }
}

#[test]
fn every_folder_has_its_directions_and_a_row_in_the_manual() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    for entry in fs::read_dir(root.join("src")).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        let folder = format!("src/{}", entry.file_name().display());
        assert!(folder == "src/cli" || DIRECTIONS.iter().any(|(known, _)| *known == folder), "{folder} has none");
        assert!(manual.contains(&format!("| `{folder}` |")), "the manual lacks {folder}");
    }
}
