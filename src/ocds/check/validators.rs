//! The validators for each version and kind of package, built when first needed.

use std::error::Error;
use std::sync::OnceLock;

use jsonschema::{Draft, Retrieve, Uri, Validator};
use serde_json::{Value, json};

use super::instance::Tree;
use crate::ocds::schema::table::Document;
use crate::ocds::schema::{Schema, SchemaError};
use crate::ocds::{List, Version};

/// The address that a user's release schema is given, so that its `$ref`s resolve within itself.
const OWN_SCHEMA: &str = "urn:crawl:release-schema";

/// A package's schema, split so that a package of any size can be checked an entry at a time.
pub(super) struct Pair {
    /// For the package, but not what its list holds.
    pub shell: Validator<Tree>,
    /// For each release or record.
    pub entry: Validator<Tree>,
}

pub(super) struct Validators {
    own: Option<OwnSchema>,
    built: [[OnceLock<Pair>; 2]; 2],
}

impl Validators {
    /// `release` takes the place of the standard's release schema.
    pub fn new(release: Option<&Schema>) -> Result<Self, SchemaError> {
        let validators = Self { own: release.map(OwnSchema::new), built: Default::default() };
        if release.is_some() {
            validators.build(&json!({"$ref": OWN_SCHEMA}))?;
        }
        Ok(validators)
    }

    pub fn get(&self, version: Version, list: List) -> &Pair {
        self.built[version as usize][list as usize]
            .get_or_init(|| self.split(version, list).expect("the user's schema, if any, has been built once"))
    }

    fn split(&self, version: Version, list: List) -> Result<Pair, SchemaError> {
        let package = match list {
            List::Releases => Schema::release_package(version),
            List::Records => Schema::record_package(version),
        };
        let mut shell = package.json().clone();
        let mut definitions = std::mem::replace(&mut shell["definitions"], json!({}));
        if self.own.is_some() {
            definitions[Document::Release.name()] = json!({"$ref": OWN_SCHEMA});
        }
        let mut entry = std::mem::replace(&mut shell["properties"][list.key()]["items"], json!({}));
        entry["definitions"] = definitions;
        Ok(Pair { shell: self.build(&shell)?, entry: self.build(&entry)? })
    }

    fn build(&self, schema: &Value) -> Result<Validator<Tree>, SchemaError> {
        let mut options = jsonschema::options_for::<Tree>().with_draft(Draft::Draft4).should_validate_formats(true);
        if let Some(own) = &self.own {
            options = options.with_retriever(own.clone());
        }
        options.build(schema).map_err(|error| SchemaError::Invalid(error.to_string()))
    }
}

#[derive(Clone)]
struct OwnSchema(Value);

impl OwnSchema {
    fn new(schema: &Schema) -> Self {
        let mut json = schema.json().clone();
        json["$schema"] = "http://json-schema.org/draft-04/schema#".into();
        Self(json)
    }
}

impl Retrieve for OwnSchema {
    fn retrieve(&self, address: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        if address.as_str() == OWN_SCHEMA { Ok(self.0.clone()) } else { Err("other documents aren't fetched".into()) }
    }
}
