//! The files that a new spider starts from. None replaces anything.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;

use crate::crawler::Asked;

/// The name that the templates have in place of the spider's.
const STAND_IN: &str = "made_up";
const TOML: &str = include_str!("templates/spider.toml");
const RUST: &str = include_str!("templates/spider.rs");
const MODULES: &str = "spiders/mod.rs";

/// Where a checkout keeps the recordings of its built-in spiders.
pub const TRANSCRIPTS: &str = "tests/fixtures/transcripts";

/// Files to be written.
pub struct Scaffold {
    /// Each one's path and text. The spider is first.
    pub files: Vec<(PathBuf, String)>,
    /// The path of its recording, which is one of them.
    pub recording: PathBuf,
    /// Lines to add to the checkout's list of modules.
    declaration: Option<String>,
}

impl Scaffold {
    /// A TOML spider and its recording, in `folder`.
    pub fn toml(name: &str, folder: &Path, spider: String, har: String) -> Self {
        let beside = |extension| folder.join(format!("{name}.{extension}"));
        Self::new(vec![(beside("toml"), spider)], beside("har"), har)
    }

    /// The same, for a made-up source.
    pub fn made_up(name: &str, folder: &Path) -> Self {
        Self::toml(name, folder, TOML.replace(STAND_IN, name), recording(name))
    }

    /// A built-in Rust spider, in the checkout that is the current folder. Its recording is its test.
    pub fn module(name: &str) -> Self {
        // Built-in spiders are named for their countries, and so are their folders.
        let folders = fs::read_dir("spiders").into_iter().flatten().flatten();
        let folders = folders.filter_map(|folder| folder.file_name().into_string().ok());
        let country = folders.filter(|folder| name.starts_with(&format!("{folder}_"))).max_by_key(String::len);
        let path = format!("{}/{name}.rs", country.as_deref().unwrap_or(name));
        let declare = format!("builtin!({name:?}, Source, ABOUT);\n\nconst ABOUT");
        let code = RUST.replace("crawl::", "crate::").replace("pub const ABOUT", &declare).replace("pub ", "");
        let files = vec![(Path::new("spiders").join(&path), code)];
        let scaffold = Self::new(files, format!("{TRANSCRIPTS}/{name}.har").into(), recording(name));
        Self { declaration: Some(format!("#[path = {path:?}]\nmod {name};\n")), ..scaffold }
    }

    /// A Cargo project in a folder named for the spider. `library` is the folder of this program's source.
    pub fn project(name: &str, library: &Path) -> Self {
        let path = toml::Value::from(&*library.to_string_lossy()).to_string();
        let templates = [
            ("src/spider.rs", RUST),
            ("src/main.rs", include_str!("templates/main.rs.in")),
            ("tests/replay.rs", include_str!("templates/replay.rs.in")),
            ("Cargo.toml", include_str!("templates/Cargo.toml.in")),
            ("README.md", include_str!("templates/README.md.in")),
            (".gitignore", "/data\n/target\n"),
        ];
        let fill = |text: &str| text.replace(STAND_IN, name).replace("LIBRARY", &path);
        let mut files: Vec<_> = templates.map(|(file, text)| (Path::new(name).join(file), fill(text))).into();
        // The versions that the library is tested with.
        let versions = fs::read_to_string(library.join("Cargo.lock")).ok();
        files.extend(versions.map(|text| (Path::new(name).join("Cargo.lock"), text)));
        Self::new(files, format!("{name}/spiders/{name}.har").into(), recording(name))
    }

    fn new(mut files: Vec<(PathBuf, String)>, recording: PathBuf, har: String) -> Self {
        files.push((recording.clone(), har));
        Self { files, recording, declaration: None }
    }

    /// The first of its paths at which there is something already.
    pub fn obstacle(&self) -> Option<&Path> {
        self.files.iter().map(|(path, _)| path.as_path()).find(|path| path.symlink_metadata().is_ok())
    }

    /// Writes every file, or none.
    pub fn write(&self) -> anyhow::Result<()> {
        let mut made = Vec::new();
        let written = self.files.iter().try_for_each(|(path, text)| {
            let mut write = || {
                path.parent().map(fs::create_dir_all).transpose()?;
                File::create_new(path).inspect(|_| made.push(path))?.write_all(text.as_bytes())
            };
            write().with_context(|| format!("can't write {}", path.display()))
        });
        let declared = written.and_then(|()| self.declare().with_context(|| format!("can't add to {MODULES}")));
        declared.inspect_err(|_| made.iter().for_each(|path| _ = fs::remove_file(path)))
    }

    fn declare(&self) -> io::Result<()> {
        let Some(lines) = &self.declaration else { return Ok(()) };
        File::options().append(true).open(MODULES)?.write_all(lines.as_bytes())
    }
}

/// Whether a folder holds this program's source.
pub fn is_checkout(folder: &Path) -> bool {
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).ok().and_then(|text| text.parse::<toml::Table>().ok());
    let name = manifest.as_ref().and_then(|manifest| manifest.get("package")?.get("name")?.as_str());
    name == Some(env!("CARGO_PKG_NAME")) && folder.join(MODULES).is_file()
}

/// Made-up exchanges with the source that the templates are written for.
fn recording(name: &str) -> String {
    let url = |path: &str| format!("https://publisher.example/api/{path}");
    let listing = |ids: &[u8], next: Option<String>| json!({"data": ids.iter().map(|id| json!({"id": id.to_string()})).collect::<Vec<_>>(), "links": {"next": next}});
    let package = |id: u8| {
        let release = json!({
            "ocid": format!("ocds-made-up-{id}"),
            "id": format!("tender-{id}"),
            "date": "2020-01-31T12:00:00Z",
            "tag": ["tender"],
            "initiationType": "tender",
            "tender": {"id": id.to_string(), "title": "A made-up tender"},
        });
        (url(&format!("tenders/{id}")), json!({"version": "1.1", "releases": [release]}))
    };
    let second = url("tenders?page=2");
    let listings = [(url("tenders"), listing(&[3, 2], Some(second.clone()))), (second, listing(&[1], None))];
    let exchanges = listings.into_iter().chain([3, 2, 1].map(package)).map(|(url, body)| {
        let content = json!({"mimeType": "application/json", "text": body.to_string()});
        json!({"request": {"method": "GET", "url": url}, "response": {"status": 200, "content": content}})
    });
    let mut expected = json!(Asked::of(name));
    (expected["environment"], expected["errors"]) = (json!({}), json!(0));
    expected["entries"] = json!(["tender-1", "tender-2", "tender-3"]);
    let log = json!({"version": "1.2", "comment": "Made-up data", "_expected": expected, "entries": Vec::from_iter(exchanges)});
    format!("{:#}\n", json!({"log": log}))
}
