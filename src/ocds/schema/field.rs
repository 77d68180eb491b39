//! One field of a schema.

use serde::Deserialize;
use serde_json::Value;

use super::resolve::{Definition, Graph, Use};

/// A JSON Schema type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// Text.
    String,
    /// Any number.
    Number,
    /// A whole number.
    Integer,
    /// `true` or `false`.
    Boolean,
    /// A list.
    Array,
    /// An object.
    Object,
    /// `null`.
    Null,
}

/// What becomes of a field when releases are merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeRule {
    /// Objects merge field by field, lists of objects by `id`, and other values replace.
    Merge,
    /// A list is one value, which replaces the earlier list.
    WholeList,
    /// The field is left out.
    Omit,
}

/// A field, a list's items or a schema's root, with any `$ref` followed.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    graph: &'a Graph,
    usage: &'a Use,
    definition: &'a Definition,
}

impl<'a> Field<'a> {
    pub(super) fn new(graph: &'a Graph, usage: &'a Use) -> Self {
        Self { graph, usage, definition: &graph.definitions[usage.definition] }
    }

    /// The title. One beside a `$ref` wins over its target's.
    pub fn title(self) -> Option<&'a str> {
        self.usage.title.as_deref()
    }

    /// The types, in the schema's order. Empty if it names none.
    pub fn types(self) -> &'a [Type] {
        &self.definition.types
    }

    /// Whether the schema names this type for the field.
    pub fn allows(self, kind: Type) -> bool {
        self.types().contains(&kind)
    }

    /// The format of a string, such as `date-time` or `uri`.
    pub fn format(self) -> Option<&'a str> {
        self.definition.format.as_deref()
    }

    /// The name of the field's codelist, open or closed. A list of codes has it on the list, not on the items.
    pub fn codelist(self) -> Option<&'a str> {
        self.definition.codelist.as_deref()
    }

    /// The only values allowed (`enum`), if the codelist is closed.
    pub fn codes(self) -> Option<&'a [Value]> {
        self.definition.codes.as_deref()
    }

    /// The names of the fields that an object must have.
    pub fn required(self) -> &'a [String] {
        &self.definition.required
    }

    /// An object's field of exactly this name.
    pub fn property(self, name: &str) -> Option<Self> {
        let (_, usage) = self.definition.properties.iter().find(|(known, _)| known == name)?;
        Some(Self::new(self.graph, usage))
    }

    /// An object's fields, in the schema's order.
    pub fn properties(self) -> impl DoubleEndedIterator<Item = (&'a str, Self)> + ExactSizeIterator + Clone {
        self.definition.properties.iter().map(move |(name, usage)| (name.as_str(), Self::new(self.graph, usage)))
    }

    /// What a list holds.
    pub fn items(self) -> Option<Self> {
        self.definition.items.as_ref().map(|usage| Self::new(self.graph, usage))
    }

    /// How the field is merged.
    pub fn merge_rule(self) -> MergeRule {
        if self.usage.omitted {
            MergeRule::Omit
        } else if self.allows(Type::Array) && (self.usage.whole_list || self.items().is_some_and(Self::has_no_id)) {
            MergeRule::WholeList
        } else {
            MergeRule::Merge
        }
    }

    /// Whether a value of this field may be something that no `id` can match.
    fn has_no_id(self) -> bool {
        self.types().iter().any(|kind| *kind != Type::Object)
            || (self.definition.lists_properties && self.property("id").is_none())
    }
}

// By hand, because a derived form would print the whole schema.
impl std::fmt::Debug for Field<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Field").field("title", &self.title()).field("types", &self.types()).finish()
    }
}
