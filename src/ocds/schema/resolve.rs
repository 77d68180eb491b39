//! Turns a JSON Schema into a graph in which every `$ref` has been followed.

use std::collections::HashMap;
use std::ptr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::{SchemaError, Type};

/// More `$ref`s in a row than this are taken for a loop.
const MAX_REFERENCE_CHAIN: usize = 64;

#[derive(Debug)]
pub(super) struct Graph {
    pub root: Use,
    pub definitions: Vec<Definition>,
}

/// A place where a definition is used, with the keywords that may stand beside a `$ref`.
#[derive(Debug, Default)]
pub(super) struct Use {
    pub definition: usize,
    pub title: Option<String>,
    pub omitted: bool,
    pub whole_list: bool,
}

#[derive(Debug)]
pub(super) struct Definition {
    pub types: Vec<Type>,
    pub format: Option<String>,
    pub codelist: Option<String>,
    pub codes: Option<Vec<Value>>,
    pub required: Vec<String>,
    pub lists_properties: bool,
    pub properties: Vec<(String, Use)>,
    pub items: Option<Use>,
}

impl Graph {
    pub fn of(document: &Value) -> Result<Self, SchemaError> {
        let mut resolver = Resolver { document, found: Vec::new(), positions: HashMap::new() };
        let root = resolver.follow(document)?;
        let mut definitions = Vec::new();
        while let Some(&next) = resolver.found.get(definitions.len()) {
            definitions.push(resolver.define(next)?);
        }
        Ok(Self { root, definitions })
    }
}

struct Resolver<'a> {
    document: &'a Value,
    /// The definitions met so far, in the order of their numbers.
    found: Vec<&'a Value>,
    positions: HashMap<*const Value, usize>,
}

impl<'a> Resolver<'a> {
    fn follow(&mut self, start: &'a Value) -> Result<Use, SchemaError> {
        let mut usage = Use::default();
        let mut schema = start;
        for _ in 0..MAX_REFERENCE_CHAIN {
            usage.title = usage.title.or_else(|| text(&schema["title"]));
            usage.omitted |= schema["omitWhenMerged"] == true || schema["mergeStrategy"] == "ocdsOmit";
            usage.whole_list |= schema["wholeListMerge"] == true || schema["mergeStrategy"] == "ocdsVersion";
            let Some(reference) = schema["$ref"].as_str() else {
                usage.definition = *self.positions.entry(ptr::from_ref(schema)).or_insert_with(|| {
                    self.found.push(schema);
                    self.found.len() - 1
                });
                return Ok(usage);
            };
            schema = self.target(reference)?;
        }
        Err(SchemaError::BrokenReference(text(&start["$ref"]).unwrap_or_default()))
    }

    fn target(&self, reference: &str) -> Result<&'a Value, SchemaError> {
        let (address, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let own_address = self.document["id"].as_str().map(|id| id.trim_end_matches('#'));
        if !address.is_empty() && Some(address) != own_address {
            return Err(SchemaError::ExternalReference(reference.into()));
        }
        let target = self.document.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| SchemaError::BrokenReference(reference.into()))
    }

    fn define(&mut self, schema: &'a Value) -> Result<Definition, SchemaError> {
        let properties = schema["properties"].as_object();
        Ok(Definition {
            types: one_or_many(&schema["type"]).iter().filter_map(|name| Type::deserialize(name).ok()).collect(),
            format: text(&schema["format"]),
            codelist: text(&schema["codelist"]),
            codes: schema["enum"].as_array().cloned(),
            required: one_or_many(&schema["required"]).iter().filter_map(text).collect(),
            lists_properties: properties.is_some(),
            properties: (properties.into_iter().flatten())
                .map(|(name, property)| Ok((name.clone(), self.follow(property)?)))
                .collect::<Result<_, SchemaError>>()?,
            items: schema.get("items").filter(|items| items.is_object()).map(|items| self.follow(items)).transpose()?,
        })
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// The items of a keyword, such as `type`, that takes one value or a list.
pub(super) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
