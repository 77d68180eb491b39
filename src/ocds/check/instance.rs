//! Lets the validator read our tree, which is quicker to build than a `serde_json::Value` and holds any number.

use std::borrow::Cow;
use std::collections::HashSet;
use std::{iter, ptr, slice};

use jsonschema::JsonType;
use jsonschema::json::{self, JsonNumber, NodeIdentity};
use serde_json::{Number, Value};

use crate::ocds::tree::{Json, Object};

/// Names our representation to the validator.
pub(super) struct Tree;

type Member<'a> = (Cow<'a, str>, Json<'a>);

impl json::Json for Tree {
    type Node<'a> = &'a Json<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    // A lookup is a scan, so one pass over the members always beats a lookup for each property.
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, visit: impl FnOnce(Self::Node<'_>) -> T) -> T {
        visit(&Json::string(string))
    }
}

impl<'a> json::Node<'a, Tree> for &'a Json<'a> {
    type Object = &'a Object<'a>;
    type Array = &'a [Json<'a>];
    type Number = Digits<'a>;

    fn as_object(&self) -> Option<Self::Object> {
        Json::as_object(self)
    }

    fn as_array(&self) -> Option<Self::Array> {
        Json::as_array(self)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        Json::as_str(self)
    }

    fn as_number(&self) -> Option<Digits<'a>> {
        if let Json::Number(digits) = self { Some(Digits(digits)) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Json::Bool(value) = self { Some(*value) } else { None }
    }

    fn is_null(&self) -> bool {
        Json::is_null(self)
    }

    fn json_type(&self) -> JsonType {
        match self {
            Json::Null => JsonType::Null,
            Json::Bool(_) => JsonType::Boolean,
            Json::Number(_) => JsonType::Number,
            Json::String(_) => JsonType::String,
            Json::Array(_) => JsonType::Array,
            Json::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match expected {
            Value::Null => Json::is_null(self),
            Value::String(expected) => self.as_str().is_some_and(|text| text == *expected),
            _ => Json::parse(&expected.to_string()).is_ok_and(|value| value.fingerprint() == self.fingerprint()),
        }
    }

    /// Only errors carry this, and we report a path instead of a list or object, so those are left empty. Copying a
    /// release for each field that it lacks would take longer than checking it.
    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(match self {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(digits) => Value::Number(Digits(digits).to_number().into_owned()),
            Json::String(quoted) => quoted.text().into(),
            Json::Array(_) => Value::Array(Vec::new()),
            Json::Object(_) => Value::Object(serde_json::Map::new()),
        })
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(ptr::from_ref(*self).addr()))
    }
}

impl<'a> json::Object<'a, Tree> for &'a Object<'a> {
    type Node = &'a Json<'a>;
    type MemberName = &'a str;
    type MembersIter = iter::Map<slice::Iter<'a, Member<'a>>, fn(&'a Member<'a>) -> (&'a str, &'a Json<'a>)>;

    fn len(&self) -> usize {
        Object::members(self).len()
    }

    fn get(&self, name: &Box<str>) -> Option<Self::Node> {
        Object::get(self, name)
    }

    fn members(&self) -> Self::MembersIter {
        Object::members(self).iter().map(|(name, value)| (name, value))
    }
}

impl<'a> json::Array<'a, Tree> for &'a [Json<'a>] {
    type Node = &'a Json<'a>;
    type ElementsIter = slice::Iter<'a, Json<'a>>;

    fn len(&self) -> usize {
        <[Json]>::len(self)
    }

    fn elements(&self) -> Self::ElementsIter {
        self.iter()
    }

    fn is_unique(&self) -> bool {
        let differ_in = |digest: fn(&Json) -> Option<u128>| {
            let mut seen = HashSet::with_hasher(foldhash::fast::RandomState::default());
            self.iter().all(|item| seen.insert(digest(item)))
        };
        // Most items differ in their ids, which spares reading the rest of them.
        <[Json]>::len(self) < 2
            || differ_in(|item| item.get("id").map(Json::fingerprint))
            || differ_in(|item| Some(item.fingerprint()))
    }
}

/// A number, as it was spelt.
pub(super) struct Digits<'a>(&'a str);

impl JsonNumber for Digits<'_> {
    fn as_u64(&self) -> Option<u64> {
        self.0.parse().ok()
    }

    fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    fn as_f64(&self) -> Option<f64> {
        self.0.parse().ok().map(|number: f64| number.clamp(f64::MIN, f64::MAX))
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.0.into()
    }

    fn to_number(&self) -> Cow<'_, Number> {
        let number = self.0.parse().ok().or_else(|| Number::from_f64(self.as_f64()?));
        Cow::Owned(number.unwrap_or_else(|| 0.into()))
    }
}
