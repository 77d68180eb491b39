//! The JSON Schema that a mapped record must meet.

use jsonschema::Validator;
use serde_json::Value;

use crate::model::did_you_mean;

const SIMPLE_LICENCE: &str = "simple_licence";
/// How many of a record's faults a message names.
const MOST_FAULTS: usize = 5;
const LONGEST_FAULT: usize = 200;

#[derive(Debug)]
pub(super) struct Schema {
    json: Value,
    validator: Validator,
}

/// What a schema wants a field to be, as far as a source's value can be converted to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wanted {
    Any,
    Text,
    Number,
    Date,
}

impl Schema {
    /// Takes the name of the built-in schema, a schema as JSON text, or one as a table.
    pub fn new(written: &Value) -> Result<Self, String> {
        let parse = |text| serde_json::from_str(text).map_err(|error| format!("the schema isn't JSON: {error}"));
        let json = match written.as_str() {
            Some(SIMPLE_LICENCE | "simple_license") => parse(include_str!("simple_licence.json"))?,
            Some(text) if text.trim_start().starts_with('{') => parse(text)?,
            Some(name) => {
                return Err(format!("schema is {SIMPLE_LICENCE:?}, or a JSON Schema as text or a table, not {name:?}"));
            }
            None => written.clone(),
        };
        let validator = jsonschema::options().should_validate_formats(true).build(&json);
        Ok(Self { validator: validator.map_err(|error| format!("the schema can't be used: {error}"))?, json })
    }

    /// Whether it speaks of a field.
    pub fn has(&self, field: &str) -> bool {
        let required = self.json["required"].as_array().is_some_and(|names| names.iter().any(|name| name == field));
        required || self.json["properties"].get(field).is_some()
    }

    /// Fails if no record could have that field.
    pub fn allows(&self, field: &str) -> Result<(), String> {
        if self.has(field) || self.json["additionalProperties"] != false || !self.json["patternProperties"].is_null() {
            return Ok(());
        }
        let known = self.json["properties"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
        Err(format!("the schema has no field {field:?}.{}", did_you_mean(field, known)))
    }

    pub fn wanted(&self, field: &str) -> Wanted {
        let property = &self.json["properties"][field];
        match (property["type"].as_str(), property["format"].as_str()) {
            (_, Some("date")) => Wanted::Date,
            (Some("string"), _) => Wanted::Text,
            (Some("number" | "integer"), _) => Wanted::Number,
            _ => Wanted::Any,
        }
    }

    pub fn check(&self, json: &str) -> Result<(), String> {
        let record: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if self.validator.is_valid(&record) {
            return Ok(());
        }
        let faults = self.validator.iter_errors(&record).take(MOST_FAULTS).map(|fault| {
            let text: String = fault.to_string().chars().take(LONGEST_FAULT).collect();
            match fault.instance_path().as_str().strip_prefix('/') {
                Some(field) => format!("{field}: {text}"),
                None => text,
            }
        });
        Err(faults.collect::<Vec<_>>().join("; "))
    }
}
