//! Keyed records, such as licences or companies. What is stored is the raw record; a mapping makes the fields of it.

mod field;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::Xxh3;

use super::did_you_mean;
use field::{Field, Members, scalar};
use schema::{Schema, Wanted};

/// Fields that say when a record was seen, and so are no part of what it states.
const OBSERVED: [&str; 2] = ["sample_date", "retrieved_at"];
/// Fields that a sighting can fill in.
const SIGHTED: [&str; 2] = ["source_url", "sample_date"];
const DATES: [&str; 3] = ["sample_date", "start_date", "end_date"];
/// Joins the parts of a key. Within a part, it is written `%7C`.
const JOINT: &str = "|";

/// A spider's key, fields and schema. It is cheap to clone.
///
/// ```
/// use crawl::model::{Keyed, Sighting};
///
/// let keyed: Keyed = toml::from_str(r#"key = "number"
///     fields = { number = "/id", holder = "/company/name" }"#)?;
/// let record = keyed.map(r#"{"id": 7, "company": {"name": "Made Up Ltd"}}"#, Sighting::ANY)?.unwrap();
/// assert_eq!(record.to_json(), r#"{"holder":"Made Up Ltd","number":7}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Keyed(Arc<Mapping>);

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
struct Written {
    key: super::OneOrMany,
    #[serde(default)]
    fields: Map<String, Value>,
    schema: Option<Value>,
    #[serde(default)]
    skip: BTreeMap<String, String>,
}

#[derive(Debug)]
struct Mapping {
    written: Written,
    key: Vec<Field>,
    /// With none, each member of the raw record is a field.
    fields: Vec<(String, Field)>,
    schema: Option<Schema>,
    skip: Vec<(Field, Regex)>,
}

/// Where and when a record was seen. They are its `source_url` and `sample_date`, if it needs those and has none.
#[derive(Clone, Copy, Debug)]
pub struct Sighting<'a> {
    /// The URL of the answer that held it.
    pub url: &'a str,
    /// The day, in UTC.
    pub day: Date,
}

impl Sighting<'static> {
    /// For checking a record, which doesn't depend on its sighting.
    pub const ANY: Self = Self { url: "https://example.com/", day: Date::constant(2000, 1, 1) };
}

impl Sighting<'_> {
    fn json(&self, field: &str) -> String {
        if field == "source_url" { Value::from(self.url).to_string() } else { format!("\"{}\"", self.day) }
    }
}

/// A mapped record: the name and JSON of each field.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    fields: Vec<(String, String)>,
    /// The fields from here on come of its sighting.
    own: usize,
}

impl TryFrom<Written> for Keyed {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let names = || written.fields.keys().map(String::as_str);
        let field = |name: &str| match written.fields.get(name) {
            Some(field) => Field::new(field).map_err(|cause| format!("the field {name}: {cause}")),
            None if written.fields.is_empty() => Ok(Field::member(name)),
            None => Err(format!("there is no field {name:?}.{}", did_you_mean(name, names()))),
        };
        let schema = written.schema.as_ref().map(Schema::new).transpose()?;
        schema.iter().try_for_each(|schema| names().try_for_each(|name| schema.allows(name)))?;
        let key: Vec<_> = written.key.0.iter().map(|name| field(name)).collect::<Result<_, _>>()?;
        if key.iter().all(|part| part.source().is_none()) {
            return Err("the key needs a field that is read from the record".to_owned());
        }
        let fields = names().map(|name| Ok((name.to_owned(), field(name)?))).collect::<Result<_, String>>()?;
        let rule = |(name, pattern): (&String, &String)| {
            Ok((field(name)?, Regex::new(pattern).map_err(|error| error.to_string())?))
        };
        let skip = written.skip.iter().map(rule).collect::<Result<_, String>>()?;
        Ok(Self(Arc::new(Mapping { written, key, fields, schema, skip })))
    }
}

impl From<Keyed> for Written {
    fn from(keyed: Keyed) -> Self {
        keyed.0.written.clone()
    }
}

impl PartialEq for Keyed {
    fn eq(&self, other: &Self) -> bool {
        self.0.written == other.0.written
    }
}

impl Eq for Keyed {}

impl Keyed {
    /// The names of the fields that make the key.
    pub fn key_names(&self) -> &[String] {
        &self.0.written.key.0
    }

    /// Text that is the same for two mappings only if they give a record the same key.
    pub fn key_definition(&self) -> String {
        Value::from_iter(self.0.key.iter().map(Field::definition)).to_string()
    }

    /// Whether a field is read from the raw record's member of that name.
    pub fn reads(&self, member: &str) -> bool {
        let mut fields = self.0.key.iter().chain(self.0.fields.iter().map(|(_, field)| field));
        fields.any(|field| field.source() == Some(member))
    }

    /// A raw record's key: the texts of its key's fields, joined by `|`.
    pub fn key(&self, raw: &str) -> Result<String, String> {
        self.key_of(&members(raw)?)
    }

    /// The texts that a key was made of, if it has `count` of them.
    pub fn key_parts(key: &str, count: usize) -> Option<Vec<String>> {
        let unescape = |part: &str| part.replace("%7C", JOINT).replace("%25", "%");
        let parts = if count == 1 { vec![key.to_owned()] } else { key.split(JOINT).map(unescape).collect() };
        (parts.len() == count).then_some(parts)
    }

    /// Maps a raw record, and checks it. `None` if the mapping skips it. The error says what is wrong with it.
    pub fn map(&self, raw: &str, seen: Sighting<'_>) -> Result<Option<Record>, String> {
        let (raw, Mapping { fields, schema, skip, .. }) = (members(raw)?, &*self.0);
        let text = |field: &Field| field.read(&raw, Wanted::Text).ok().flatten().and_then(|json| scalar(&json));
        if skip.iter().any(|(field, pattern)| pattern.is_match(&text(field).unwrap_or_default())) {
            return Ok(None);
        }
        let key = self.key_of(&raw)?;
        let about = |cause: String| format!("the record {key:?} is invalid: {cause}");
        let own: Vec<_> = raw.keys().filter(|_| fields.is_empty()).map(|k| (k.clone(), Field::member(k))).collect();
        let mut record = Record { fields: Vec::new(), own: usize::MAX };
        for (name, field) in fields.iter().chain(&own) {
            let value = field.read(&raw, self.wanted(name)).map_err(|cause| about(format!("{name}: {cause}")))?;
            record.fields.extend(value.map(|json| (name.clone(), json)));
        }
        let Some(schema) = schema else { return Ok(Some(record)) };
        record.own = record.fields.len();
        for name in SIGHTED {
            if schema.has(name) && record.get(name).is_none() {
                record.fields.push((name.to_owned(), seen.json(name)));
            }
        }
        let checked = schema.check(&record.to_json());
        checked.map_err(|cause| about(format!("{cause}; {}", outline(&raw)))).map(|()| Some(record))
    }

    fn wanted(&self, name: &str) -> Wanted {
        match self.0.schema.as_ref().map_or(Wanted::Any, |schema| schema.wanted(name)) {
            Wanted::Any | Wanted::Text if DATES.contains(&name) => Wanted::Date,
            wanted => wanted,
        }
    }

    fn key_of(&self, raw: &Members) -> Result<String, String> {
        let part = |(name, field): (&String, &Field)| {
            let absent = || format!("a record has no single value for its key, {name}; {}", outline(raw));
            let text = field.read(raw, Wanted::Text)?.and_then(|json| scalar(&json)).ok_or_else(absent)?;
            Ok(if self.0.key.len() > 1 { text.replace('%', "%25").replace(JOINT, "%7C") } else { text })
        };
        Ok(self.key_names().iter().zip(&self.0.key).map(part).collect::<Result<Vec<_>, String>>()?.join(JOINT))
    }
}

fn members(raw: &str) -> Result<Members<'_>, String> {
    serde_json::from_str(raw).map_err(|_| format!("expected a record, which is a JSON object, but found {raw:.60}"))
}

/// What a raw record has, for a message.
fn outline(raw: &Members) -> String {
    let names: Vec<_> = raw.keys().take(12).map(|member| format!("{member:.40}")).collect();
    format!("its members are {names:?}")
}

impl Record {
    /// The day in a field, such as `start_date`.
    pub fn date(&self, name: &str) -> Option<Date> {
        self.get(name)?.trim_matches('"').parse().ok()
    }

    /// The day on which the source says that it held, if it does.
    pub(crate) fn stated_day(&self) -> Option<Date> {
        self.date("sample_date").filter(|_| self.own().any(|(name, _)| name == "sample_date"))
    }

    /// It as a JSON object on one line, with numbers spelt as they came.
    pub fn to_json(&self) -> String {
        object(self.fields.iter())
    }

    /// The same, as if it had been mapped with this sighting.
    pub(crate) fn to_json_as_seen(&self, seen: Sighting<'_>) -> String {
        let sighted: Vec<_> =
            self.fields.iter().skip(self.own).map(|(name, _)| (name.clone(), seen.json(name))).collect();
        object(self.own().chain(&sighted))
    }

    fn own(&self) -> impl Iterator<Item = &(String, String)> {
        self.fields.iter().take(self.own)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(other, _)| other == name).map(|(_, json)| json.as_str())
    }

    /// A digest of what it states. Where and when it was seen play no part, nor do order and white space.
    pub(crate) fn digest(&self) -> u128 {
        let stated = self.own().filter(|(name, _)| !OBSERVED.contains(&name.as_str()));
        let of_field = |(name, json): &(String, String)| {
            let nested = json.starts_with(['[', '{']).then(|| serde_json::from_str::<Value>(json).ok()).flatten();
            let sorted = nested.map(|mut value| {
                value.sort_all_objects();
                value.to_string()
            });
            let mut hasher = Xxh3::new();
            [name, "\n", sorted.as_ref().unwrap_or(json)].iter().for_each(|part| hasher.update(part.as_bytes()));
            hasher.digest128()
        };
        stated.map(of_field).fold(0, u128::wrapping_add)
    }
}

fn object<'a>(fields: impl Iterator<Item = &'a (String, String)>) -> String {
    let members: Vec<_> = fields.map(|(name, json)| format!("{}:{json}", Value::from(&**name))).collect();
    format!("{{{}}}", members.join(","))
}
