//! The standard's rules for merging the releases of one contracting process.

use std::sync::Arc;

use super::merged::{FieldVersion, Fields, ItemKey, Items, Merged, field, write_fields};
use crate::ocds::schema::{Field, MergeRule, Schema};
use crate::ocds::tree::{Json, Object, ParseError};

/// What releases are merged into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// A compiled release: the latest value of each field.
    #[default]
    Compiled,
    /// A versioned release: every value that each field has had, and the release that gave it.
    Versioned,
}

/// Merges the releases of one contracting process, which it must be given oldest first.
///
/// ```
/// use crawl::ocds::Version;
/// use crawl::ocds::compile::{Form, Merger};
/// use crawl::ocds::schema::Schema;
///
/// let schema = Schema::builtin(Version::V1_1);
/// let mut merger = Merger::new("ocds-1", Form::Compiled);
/// merger.add(r#"{"date": "2020-01-01", "tender": {"id": "T", "status": "active"}}"#, schema)?;
/// merger.add(r#"{"date": "2020-02-01", "tender": {"status": "complete"}}"#, schema)?;
/// let mut compiled = String::new();
/// merger.write(&mut compiled);
/// assert!(compiled.contains(r#""tender":{"id":"T","status":"complete"}"#));
/// # Ok::<(), crawl::ocds::ParseError>(())
/// ```
pub struct Merger {
    ocid: String,
    form: Form,
    fields: Fields,
}

impl Merger {
    /// Starts with nothing but the OCID.
    pub fn new(ocid: &str, form: Form) -> Self {
        let mut merger = Self { ocid: ocid.into(), form, fields: Fields::default() };
        merger.set("ocid", &Json::string(ocid));
        merger
    }

    /// Merges the next release, and gives a warning for each field that changes shape or repeats an `id`.
    pub fn add(&mut self, release: &str, schema: &Schema) -> Result<Vec<String>, ParseError> {
        let release = Json::parse(release)?;
        let history = match self.form {
            Form::Compiled => {
                self.identify_by(release.get("date"));
                None
            }
            Form::Versioned => Some(version_prefix(&release)),
        };
        let mut pass = Pass { history, path: Vec::new(), warnings: Vec::new() };
        let members = release.as_object().map(Object::members).unwrap_or_default();
        for (name, value) in members.iter().filter(|(name, _)| !matches!(&**name, "ocid" | "id" | "date" | "tag")) {
            pass.member(&mut self.fields, name, value, Some(schema.root()));
        }
        Ok(pass.warnings)
    }

    /// Appends the result, as JSON on one line.
    pub fn write(&self, out: &mut String) {
        write_fields(&self.fields, out);
    }

    fn identify_by(&mut self, date: Option<&Json>) {
        let suffix = date.and_then(Json::as_str).map(|date| format!("-{date}")).unwrap_or_default();
        self.set("id", &Json::string(&format!("{}{suffix}", self.ocid)));
        if let Some(date) = date {
            self.set("date", date);
        }
        self.set("tag", &Json::Array(vec![Json::string("compiled")]));
    }

    fn set(&mut self, name: &str, value: &Json) {
        replace(field(&mut self.fields, name), value);
    }
}

fn version_prefix(release: &Json) -> Arc<str> {
    let [id, date, tag] = ["id", "date", "tag"].map(|name| release.get(name).unwrap_or(&Json::Null).spelling());
    format!(r#"{{"releaseID":{id},"releaseDate":{date},"releaseTag":{tag},"value":"#).into()
}

fn replace(slot: &mut Merged, value: &Json) {
    let json = value.spelling();
    if !matches!(slot, Merged::Literal(known) if *known == *json) {
        *slot = Merged::Literal(json.into());
    }
}

/// How a value takes part in a merge.
enum Shape<'a> {
    Omitted,
    Literal,
    Object(&'a Object<'a>),
    ListById(&'a [Json<'a>]),
}

impl<'a> Shape<'a> {
    fn of(value: &'a Json<'a>, schema: Option<Field>) -> Self {
        match (schema.map_or(MergeRule::Merge, Field::merge_rule), value) {
            (MergeRule::Omit, _) => Self::Omitted,
            (MergeRule::Merge, Json::Object(object)) => Self::Object(object),
            (MergeRule::Merge, Json::Array(items)) if items.iter().all(|item| item.as_object().is_some()) => {
                Self::ListById(items)
            }
            _ => Self::Literal,
        }
    }

    /// Whether a literal lies in or beneath it. Only then does it make or change anything.
    fn has_literal(&self, schema: Option<Field>) -> bool {
        match self {
            Self::Omitted => false,
            Self::Literal => true,
            Self::Object(object) => object.members().iter().any(|(name, value)| {
                let schema = child(schema, name);
                Shape::of(value, schema).has_literal(schema)
            }),
            Self::ListById(items) => {
                items.iter().filter_map(Json::as_object).any(|item| Shape::Object(item).has_literal(schema))
            }
        }
    }
}

/// The schema of a member of an object, or of a list's items.
fn child<'a>(parent: Option<Field<'a>>, name: &str) -> Option<Field<'a>> {
    let parent = parent?;
    parent.property(name).or_else(|| parent.items()?.property(name))
}

/// The merging of one release.
struct Pass<'a> {
    /// What names this release in a field's history, if versions are kept.
    history: Option<Arc<str>>,
    path: Vec<&'a str>,
    warnings: Vec<String>,
}

impl<'a> Pass<'a> {
    fn member(&mut self, fields: &mut Fields, name: &'a str, value: &'a Json<'a>, parent: Option<Field>) {
        let schema = child(parent, name);
        let shape = Shape::of(value, schema);
        if !shape.has_literal(schema) {
            return;
        }
        let slot = field(fields, name);
        self.path.push(name);
        match shape {
            Shape::Object(object) => {
                if let Some(fields) = self.object_in(slot, object) {
                    object.members().iter().for_each(|(name, value)| self.member(fields, name, value, schema));
                }
            }
            Shape::ListById(items) => {
                if let Some(merged) = self.list_in(slot) {
                    self.items(merged, items, schema);
                }
            }
            Shape::Literal => self.literal(slot, value),
            Shape::Omitted => {}
        }
        self.path.pop();
    }

    fn items(&mut self, merged: &mut Items, items: &'a [Json<'a>], schema: Option<Field>) {
        let mut places = Vec::new();
        for item in items.iter().filter_map(Json::as_object).filter(|item| Shape::Object(item).has_literal(schema)) {
            let id = item.get("id").filter(|id| !id.is_null());
            let entry = merged.entry(id.map_or(ItemKey::Position(merged.len()), |id| ItemKey::Id(id.fingerprint())));
            places.push(entry.index());
            self.item(entry.or_default(), item, id, schema);
        }
        places.sort_unstable();
        if places.array_windows().any(|[earlier, later]| earlier == later) {
            self.warn("has items with the same id, which are merged into one");
        }
    }

    fn item(&mut self, slot: &mut Merged, item: &'a Object<'a>, id: Option<&Json>, schema: Option<Field>) {
        let Some(fields) = self.object_in(slot, item) else { return };
        for (name, value) in item.members() {
            if name != "id" {
                self.member(fields, name, value, schema);
            } else if let Some(id) = id
                && child(schema, name).is_none_or(|schema| schema.merge_rule() != MergeRule::Omit)
            {
                replace(field(fields, name), id);
            }
        }
    }

    fn literal(&mut self, slot: &mut Merged, value: &Json) {
        if matches!(slot, Merged::Object(_) | Merged::List(_)) && !value.is_null() && !self.make_way(slot) {
            return;
        }
        match &self.history {
            Some(release) => add_version(slot, value, release),
            None if value.is_null() => *slot = Merged::Absent,
            None => replace(slot, value),
        }
    }

    fn object_in<'m>(&mut self, slot: &'m mut Merged, first: &Object) -> Option<&'m mut Fields> {
        if !matches!(slot, Merged::Object(_)) && self.make_way(slot) {
            *slot = Merged::Object(Fields::with_capacity_and_hasher(first.members().len(), <_>::default()).into());
        }
        if let Merged::Object(fields) = slot { Some(fields) } else { None }
    }

    fn list_in<'m>(&mut self, slot: &'m mut Merged) -> Option<&'m mut Items> {
        if !matches!(slot, Merged::List(_)) && self.make_way(slot) {
            *slot = Merged::List(Box::default());
        }
        if let Merged::List(items) = slot { Some(items) } else { None }
    }

    /// Whether a value of another shape may replace what is there. A history is never thrown away.
    fn make_way(&mut self, slot: &Merged) -> bool {
        if slot.is_blank() {
            return true;
        }
        let replaces = self.history.is_none();
        let result = if replaces { "replaces the earlier value" } else { "is left out of the history" };
        self.warn(&format!("changes between a value, an object and a list, and {result}"));
        replaces
    }

    fn warn(&mut self, what: &str) {
        self.warnings.push(format!("/{} {what}", self.path.join("/")));
    }
}

/// Adds a version, if the value has changed. A null for an object or list goes to every field beneath it.
fn add_version(slot: &mut Merged, value: &Json, release: &Arc<str>) {
    let version = |fingerprint| FieldVersion { release: release.clone(), value: value.spelling().into(), fingerprint };
    match slot {
        Merged::Absent => *slot = Merged::History(vec![version(value.fingerprint())]),
        Merged::History(versions) => {
            // A release that repeats an item gives each field one version: its last.
            versions.pop_if(|last| Arc::ptr_eq(&last.release, release));
            let fingerprint = value.fingerprint();
            if versions.last().is_none_or(|last| last.fingerprint != fingerprint) {
                versions.push(version(fingerprint));
            }
        }
        Merged::Object(fields) => fields.values_mut().for_each(|slot| add_version(slot, value, release)),
        Merged::List(items) => items.values_mut().for_each(|slot| add_version(slot, value, release)),
        // An item's id, which stays plain.
        Merged::Literal(_) => {}
    }
}
