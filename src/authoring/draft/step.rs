//! The lines of a draft's file.

use std::fmt;

use toml::Value;

use crate::spiders::blocks::Template;

/// The keys of one table, with the reason for each guess before it.
#[derive(Clone, Default)]
pub(super) struct Lines(Vec<Line>);

#[derive(Clone)]
enum Line {
    Reason(String),
    Key(String, Value),
}

impl Lines {
    pub fn guess(&mut self, reason: impl Into<String>) {
        // It quotes the publisher, whose text must stay within the comment.
        self.0.push(Line::Reason(reason.into().replace(char::is_control, " ")));
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.push(Line::Key(key.to_owned(), value.into()));
    }

    /// Puts `first` before these.
    pub fn lead_with(&mut self, first: Self) {
        self.0.splice(..0, first.0);
    }

    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|line| if let Line::Reason(reason) = line { Some(&**reason) } else { None })
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| match line {
            Line::Reason(reason) => writeln!(formatter, "# {reason}"),
            Line::Key(key, value) => writeln!(formatter, "{key} = {value}"),
        })
    }
}

/// An inline table.
pub(super) fn table<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Table(members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

/// A URL as a template that takes no values.
pub(super) fn literal(url: &str) -> String {
    url.replace('{', "%7B").replace('}', "%7D")
}

/// JSON as a template that takes no values. A GraphQL query may well hold `{id}`.
pub(super) fn literal_json(json: &str) -> String {
    let template = Template::from(json);
    template.names().fold(json.to_owned(), |json, name| json.replace(&format!("{{{name}"), &format!("\\u007b{name}")))
}
