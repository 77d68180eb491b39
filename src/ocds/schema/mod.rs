//! What a schema says about each field.
//!
//! A [`Schema`] comes from the built-in [`table`] of the standard's fields, or from a user's JSON Schema file. Either
//! way its `$ref`s are resolved once, and it is walked through [`Field`]s. A schema may be recursive, so a walk must be
//! bounded by the data or by a depth.
//!
//! ```
//! use crawl::ocds::Version;
//! use crawl::ocds::schema::{Schema, Type};
//!
//! let awards = Schema::builtin(Version::V1_1).root().property("awards").unwrap();
//! assert!(awards.allows(Type::Array));
//! assert_eq!(awards.items().unwrap().property("date").unwrap().format(), Some("date-time"));
//! ```

mod field;
mod resolve;
pub mod table;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

pub use field::{Field, MergeRule, Type};
use serde_json::Value;
use table::Document;

use super::Version;

/// Why a schema can't be used.
#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    /// The file can't be read.
    #[error("can't read the schema {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file isn't JSON.
    #[error("the schema {} isn't JSON: {cause}", path.display())]
    Syntax {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        cause: serde_json::Error,
    },
    /// The JSON isn't an object.
    #[error("the schema isn't a JSON object: give a JSON Schema, such as release-schema.json")]
    NotAnObject,
    /// A `$ref` names another document.
    #[error("the schema refers to {0}, and other documents aren't fetched: give a release schema that stands alone")]
    ExternalReference(String),
    /// A `$ref` leads nowhere, or only to itself.
    #[error("the schema's $ref {0} doesn't lead to a definition")]
    BrokenReference(String),
    /// The validator can't use it.
    #[error("the schema isn't valid JSON Schema (Draft 4): {0}")]
    Invalid(String),
}

/// The fields of a JSON Schema (Draft 4).
#[derive(Debug)]
pub struct Schema {
    json: Value,
    graph: resolve::Graph,
}

impl Schema {
    /// The standard's release schema.
    pub fn builtin(version: Version) -> &'static Self {
        Self::from_table(version, Document::Release)
    }

    /// The standard's release package schema.
    pub fn release_package(version: Version) -> &'static Self {
        Self::from_table(version, Document::ReleasePackage)
    }

    /// The standard's record package schema.
    pub fn record_package(version: Version) -> &'static Self {
        Self::from_table(version, Document::RecordPackage)
    }

    fn from_table(version: Version, document: Document) -> &'static Self {
        static LOADED: [[OnceLock<Schema>; Document::ALL.len()]; 2] =
            [const { [const { OnceLock::new() }; Document::ALL.len()] }; 2];
        LOADED[version as usize][document as usize].get_or_init(|| {
            Self::from_json(table::json_schema(version, document)).expect("the built-in table refers only to itself")
        })
    }

    /// Reads a JSON Schema file.
    pub fn from_file(path: &Path) -> Result<Self, SchemaError> {
        let bytes = fs::read(path).map_err(|cause| SchemaError::Read { path: path.into(), cause })?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Self::from_json(serde_json::from_str(&text).map_err(|cause| SchemaError::Syntax { path: path.into(), cause })?)
    }

    /// Takes a JSON Schema whose `$ref`s all point within it.
    pub fn from_json(json: Value) -> Result<Self, SchemaError> {
        if !json.is_object() {
            return Err(SchemaError::NotAnObject);
        }
        Ok(Self { graph: resolve::Graph::of(&json)?, json })
    }

    /// The object that the schema describes.
    pub fn root(&self) -> Field<'_> {
        Field::new(&self.graph, &self.graph.root)
    }

    /// The schema as a JSON Schema that stands alone, with every constraint, for a validator.
    pub fn json(&self) -> &Value {
        &self.json
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn field<'a>(schema: &'a Schema, path: &str) -> Field<'a> {
        path.split('/').fold(schema.root(), |field, name| field.items().unwrap_or(field).property(name).unwrap())
    }

    #[test]
    fn the_table_has_types_titles_and_codes() {
        let release = Schema::builtin(Version::V1_1);
        let id = field(release, "awards/id");
        assert_eq!((id.types(), id.title()), (&[Type::String, Type::Integer][..], Some("Award ID")));
        assert_eq!(field(release, "tag").codelist(), Some("releaseTag.csv"));
        assert!(field(release, "tender/status").codes().unwrap().contains(&json!("active")));
        assert!(release.root().required().iter().any(|name| name == "ocid"));
        assert_eq!(release.root().properties().next().unwrap().0, "ocid");
    }

    #[test]
    fn packages_lead_to_releases() {
        for version in [Version::V1_0, Version::V1_1] {
            assert_eq!(field(Schema::release_package(version), "releases/date").format(), Some("date-time"));
            assert!(field(Schema::record_package(version), "records/versionedRelease/language").allows(Type::Array));
        }
    }

    #[test]
    fn merge_rules_differ_by_version() {
        let rule = |version, path| field(Schema::builtin(version), path).merge_rule();
        assert_eq!(rule(Version::V1_0, "awards/suppliers"), MergeRule::WholeList);
        assert_eq!(rule(Version::V1_1, "awards/suppliers"), MergeRule::Merge);
        assert_eq!(rule(Version::V1_1, "parties/additionalIdentifiers"), MergeRule::WholeList);
        assert_eq!(rule(Version::V1_1, "date"), MergeRule::Omit);
    }

    #[test]
    fn references_may_recur_and_a_title_beside_one_wins() {
        let schema = Schema::from_json(json!({
            "properties": {"a": {"title": "Near", "$ref": "#/definitions/A%20B"}, "whole": {"$ref": "#"}},
            "definitions": {"A B": {"title": "Far", "properties": {"again": {"$ref": "#/definitions/A%20B"}}}},
        }))
        .unwrap();
        assert_eq!(field(&schema, "whole/a").title(), Some("Near"));
        assert_eq!(field(&schema, "a/again/again").title(), Some("Far"));
    }

    #[test]
    fn a_reference_that_leads_nowhere_is_refused() {
        let load = |target| Schema::from_json(json!({"properties": {"a": {"$ref": target}}})).unwrap_err();
        assert!(matches!(load("#/properties/a"), SchemaError::BrokenReference(_)));
        assert!(matches!(load("#/missing"), SchemaError::BrokenReference(_)));
        assert!(matches!(load("other.json#/a"), SchemaError::ExternalReference(_)));
    }
}
