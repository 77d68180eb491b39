//! One way in which data breaks the schema.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ocds::Package;

/// The most bytes of a string that an error quotes.
const LONGEST_QUOTE: usize = 80;

/// A schema error.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Violation {
    /// The file, and the archive member or line if there is one.
    pub file: String,
    /// The OCID of the release or record, unless the fault is the package's.
    pub ocid: Option<String>,
    /// The JSON Pointer of the value at fault.
    pub path: String,
    /// The schema's keyword, such as `required`.
    pub keyword: String,
    /// What is wrong, in words that don't depend on the value.
    pub message: String,
    /// The value as JSON, cut short, unless it is a list or object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// More about this case. For a value that has none of several forms, what is wrong with the nearest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Violation {
    /// A violation of the package or entry that is at `base` in the file.
    pub(super) fn new(error: &ValidationError, file: &str, ocid: Option<&str>, base: &str) -> Self {
        Self {
            file: file.into(),
            ocid: ocid.map(str::to_owned),
            path: [base, error.instance_path().as_str()].concat(),
            keyword: keyword(error).into(),
            message: message(error),
            value: quote(error.instance()),
            detail: nearest(error).map(|inner| format!("{base}{}: {}", inner.instance_path(), message(inner))),
        }
    }

    /// A package that lists the entry at `index` twice.
    pub(super) fn repeated(package: &Package, index: u64, ocid: String) -> Self {
        let path = format!("/{}", package.list.key());
        Self {
            ocid: Some(ocid).filter(|ocid| !ocid.is_empty()),
            detail: Some(format!("{path}/{index} repeats an earlier one")),
            ..Self::plain(&package.name, &path, "uniqueItems", REPEATED_ITEMS)
        }
    }

    /// A file, or a value in it, that couldn't be checked at all.
    pub fn unreadable(file: &str, path: &str, reason: &str) -> Self {
        Self { detail: Some(reason.into()), ..Self::plain(file, path, "unreadable", "it can't be checked") }
    }

    fn plain(file: &str, path: &str, keyword: &str, message: &str) -> Self {
        let [file, path, keyword, message] = [file, path, keyword, message].map(String::from);
        Self { file, ocid: None, path, keyword, message, value: None, detail: None }
    }
}

const REPEATED_ITEMS: &str = "the list has items that are the same";

/// The Draft 4 keyword that is broken. The validator names some errors as later drafts do, or by their effect.
fn keyword<'a>(error: &'a ValidationError) -> &'a str {
    match error.kind() {
        ValidationErrorKind::ExclusiveMaximum { .. } => "maximum",
        ValidationErrorKind::ExclusiveMinimum { .. } => "minimum",
        ValidationErrorKind::Required { .. } if !error.schema_path().as_str().ends_with("/required") => "dependencies",
        kind => kind.keyword(),
    }
}

fn message(error: &ValidationError) -> String {
    match error.kind() {
        ValidationErrorKind::Required { property } => format!("{property} is missing"),
        ValidationErrorKind::UniqueItems => REPEATED_ITEMS.into(),
        ValidationErrorKind::MinLength { limit: 1 } | ValidationErrorKind::MinItems { limit: 1 } => {
            "the value is empty".into()
        }
        ValidationErrorKind::OneOfNotValid { .. } | ValidationErrorKind::AnyOf { .. } => {
            "the value has none of the allowed forms".into()
        }
        _ => error.masked_with("the value").to_string(),
    }
}

fn quote(value: &Value) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        Value::String(text) if text.len() > LONGEST_QUOTE => {
            Some(format!("{}…", Value::from(&text[..text.floor_char_boundary(LONGEST_QUOTE)])))
        }
        short => Some(short.to_string()),
    }
}

/// The first error of the alternative that goes wrong deepest in the value, or of two such, the later.
fn nearest<'a>(error: &'a ValidationError) -> Option<&'a ValidationError<'static>> {
    let (ValidationErrorKind::OneOfNotValid { context } | ValidationErrorKind::AnyOf { context }) = error.kind() else {
        return None;
    };
    let shallowest =
        |errors: &&Vec<ValidationError>| errors.iter().map(|error| error.instance_path().iter().len()).min();
    context.iter().max_by_key(shallowest)?.first()
}
