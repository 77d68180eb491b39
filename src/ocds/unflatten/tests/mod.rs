//! Whole conversions of made-up tables.

mod csv;
mod headings;
mod joining;
mod values;
mod workbooks;

use parking_lot::Mutex;
use serde_json::Value;

use super::*;
use crate::model::Settings;

#[derive(Debug)]
struct Outcome {
    text: String,
    warnings: Vec<String>,
}

impl Outcome {
    fn package(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    fn releases(&self) -> Value {
        self.package()["releases"].take()
    }

    /// Checks that there is one warning for each of these beginnings, in order, and no other.
    #[track_caller]
    fn assert_warned(&self, beginnings: &[&str]) {
        let matched = self.warnings.iter().zip(beginnings).all(|(warning, start)| warning.starts_with(start));
        assert!(matched && self.warnings.len() == beginnings.len(), "{:#?}", self.warnings);
    }
}

fn convert(source: Source<'_>, options: &UnflattenOptions) -> Result<Outcome> {
    let (mut json, warnings) = (Vec::new(), Mutex::new(Vec::new()));
    let unflattener = Unflattener::new(options, Version::V1_1, Settings::default().limits)?;
    let result =
        unflattener.unflatten(source, &mut json, &|warning: Warning| warnings.lock().push(warning.to_string()));
    assert!(result.is_ok() || json.is_empty(), "a refusal writes nothing");
    result.map(|_| Outcome { text: String::from_utf8(json).unwrap(), warnings: warnings.into_inner() })
}

fn file(name: &str, bytes: impl AsRef<[u8]>, options: &UnflattenOptions) -> Result<Outcome> {
    convert(Source::Body { name, body: &Body::from(bytes.as_ref().to_vec()) }, options)
}

/// One CSV sheet called `s`, under the standard's schema.
fn table(bytes: impl AsRef<[u8]>) -> Outcome {
    file("s.csv", bytes, &UnflattenOptions::default()).unwrap()
}

fn folder(sheets: &[(&str, &str)], options: &UnflattenOptions) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    sheets.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    convert(Source::Path(folder.path()), options).unwrap()
}

fn with_schema(schema: &Value, options: UnflattenOptions, text: &str) -> Outcome {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, schema.to_string()).unwrap();
    file("s.csv", text, &UnflattenOptions { schema: UnflattenSchema::File(path.to_path_buf()), ..options }).unwrap()
}

fn no_schema() -> UnflattenOptions {
    UnflattenOptions { schema: UnflattenSchema::None, ..UnflattenOptions::default() }
}

fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    file(name, bytes, &UnflattenOptions::default()).unwrap_err().to_string()
}
