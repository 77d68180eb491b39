//! A store that remembers what it is given, and the made-up data that the tests share.

mod archives;
mod documents;
mod reading;
mod spreadsheets;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::Stages;
use crate::model::settings::Limits;
use crate::model::{
    Body, Cause, Content, Decode, Draft, File, FileError, Format, Halt, Kind, Pipeline, Scratch, Settings, Store,
};

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// The text of each stored file, by name.
    files: BTreeMap<String, String>,
    /// The message and bytes of each unit that was set aside, by place.
    aside: BTreeMap<String, (FileError, Vec<u8>)>,
    warnings: Vec<String>,
    rejected: Option<FileError>,
}

impl Outcome {
    fn names(&self) -> Vec<&str> {
        self.files.keys().map(String::as_str).collect()
    }

    fn places(&self) -> Vec<&str> {
        self.aside.keys().map(String::as_str).collect()
    }

    /// Why the payload was rejected, having left nothing.
    fn refusal(&self) -> &str {
        assert_eq!(self.names(), [""; 0]);
        &self.rejected.as_ref().expect("the payload is rejected").message
    }
}

struct Shelf {
    folder: TempDir,
    outcome: Mutex<Outcome>,
    /// How many files fill the sample.
    room: usize,
}

impl Shelf {
    fn new(room: usize) -> Self {
        Self { folder: TempDir::new().unwrap(), outcome: Mutex::default(), room }
    }

    fn take(self, stages: &Stages, name: &str, body: Body) -> Outcome {
        let result = stages.process(File { name: name.to_owned(), body }, &self);
        assert_eq!(fs::read_dir(&self.folder).unwrap().count(), 0, "scratch files are left");
        let rejected = match result {
            Ok(()) | Err(Halt::Stopped) => None,
            Err(Halt::Rejected(error)) => Some(error),
            Err(Halt::Io(error)) => panic!("{error}"),
        };
        let mut outcome = Outcome { rejected, ..self.outcome.into_inner() };
        // An archive's members are read side by side.
        outcome.warnings.sort();
        outcome
    }
}

impl Store for Shelf {
    fn scratch(&self, _: &str) -> io::Result<Scratch> {
        Scratch::new_in(&self.folder)
    }

    fn keep(&self, draft: Draft) -> Result<(), Halt> {
        let text = fs::read_to_string(&draft.path)?;
        assert_eq!((draft.size, draft.digest), (text.len() as u64, xxhash_rust::xxh3::xxh3_128(text.as_bytes())));
        let files = &mut self.outcome.lock().files;
        assert!(files.insert(draft.name, text).is_none(), "a name is used twice");
        if files.len() < self.room { Ok(()) } else { Err(Halt::Stopped) }
    }

    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        let mut kept = Vec::new();
        bytes.read_to_end(&mut kept)?;
        assert!(
            self.outcome.lock().aside.insert(error.place.clone(), (error, kept)).is_none(),
            "a place is used twice"
        );
        Ok(())
    }

    fn warn(&self, message: String) {
        self.outcome.lock().warnings.push(message);
    }

    fn proceed(&self) -> Result<(), Halt> {
        Ok(())
    }
}

fn limits() -> Limits {
    Settings::default().limits
}

fn format(kind: Kind, stages: &[Decode]) -> Format {
    Format { kind, stages: stages.to_vec(), ..Format::default() }
}

fn stages(kind: Kind, stages: &[Decode]) -> Stages {
    Stages::new(&format(kind, stages), limits(), None).unwrap()
}

fn on_disk(bytes: &[u8]) -> Body {
    let mut file = Scratch::new().unwrap();
    file.write_all(bytes).unwrap();
    Body::temporary(file.into_temp_path())
}

/// Processes a payload from memory and from a file, which must come to the same.
fn process(stages: &Stages, name: &str, bytes: impl AsRef<[u8]>) -> Outcome {
    let outcome = Shelf::new(usize::MAX).take(stages, name, bytes.as_ref().to_vec().into());
    assert_eq!(Shelf::new(usize::MAX).take(stages, name, on_disk(bytes.as_ref())), outcome);
    outcome
}

/// Processes release packages in a payload called `a.json`.
fn packages(decode: &[Decode], bytes: impl AsRef<[u8]>) -> Outcome {
    process(&stages(Kind::ReleasePackage, decode), "a.json", bytes)
}

fn root(path: &str) -> Decode {
    Decode::RootPath(path.to_owned())
}

fn releases(ids: std::ops::Range<u32>) -> String {
    ids.map(|id| format!(r#"{{"id":"{id}"}}"#)).collect::<Vec<_>>().join(",")
}

fn package(id: u32) -> String {
    format!(r#"{{"releases":[{}]}}"#, releases(id..id + 1))
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for (path, bytes) in members {
        archive.start_file(*path, zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
