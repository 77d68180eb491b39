//! Text with `{name}` in it, and the escaping of what goes there.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::model::{ParseError, Period, PlanError};

/// What would end a path, or be read as an escape.
const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#').add(b'\\');
const SEGMENT: &AsciiSet = &PATH.add(b'/');
const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

/// The values that one block passes to the next, by name.
pub type Values = BTreeMap<String, String>;

/// Why some values make no request.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum Unusable {
    /// There is no value of this name.
    #[error("there is no value for {{{0}}}")]
    Missing(String),
    /// The value of this name is null or empty.
    #[error("the value for {{{0}}} is empty")]
    Blank(String),
    /// A value can't go where it is due.
    #[error("{0}")]
    Invalid(String),
}

impl From<Unusable> for ParseError {
    fn from(cause: Unusable) -> Self {
        Self::unexpected(cause.to_string())
    }
}

impl From<Unusable> for PlanError {
    fn from(cause: Unusable) -> Self {
        Self(format!("The spider's first request can't be made: {cause}."))
    }
}

/// Text in which `{name}` stands for a value. Any other brace is itself, so JSON needs no escapes.
///
/// ```
/// use crawl::spiders::blocks::{Template, Values};
///
/// let values = Values::from([("id".to_owned(), "a/b & c".to_owned())]);
/// let url = Template::from("https://example.com/{id}?q={id}").url(&values)?;
/// assert_eq!(url, "https://example.com/a%2Fb%20&%20c?q=a%2Fb%20%26%20c");
/// # Ok::<(), crawl::spiders::blocks::Unusable>(())
/// ```
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(from = "Scalar")]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Part {
    Text(String),
    /// `{name}`, or `{name:path}` for a value whose slashes divide a URL's path.
    Value {
        name: String,
        is_path: bool,
        /// How it is written, if it is a date: `{from:%d/%m/%Y}`.
        form: Option<String>,
    },
}

/// Text, or a number or boolean written without quotes.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Scalar(pub String);

impl TryFrom<toml::Value> for Scalar {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Datetime(date) => Ok(Self(date.to_string())),
            toml::Value::Array(_) | toml::Value::Table(_) => Err(format!("expected text or a number, not {value}")),
            other => Ok(Self(other.to_string())),
        }
    }
}

impl From<Scalar> for Template {
    fn from(scalar: Scalar) -> Self {
        scalar.0.as_str().into()
    }
}

impl From<&str> for Template {
    fn from(text: &str) -> Self {
        let mut pieces = text.split('{');
        let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
        for piece in pieces {
            match piece.split_once('}').and_then(|(inside, rest)| Some((placeholder(inside)?, rest))) {
                Some((value, rest)) => parts.extend([value, Part::Text(rest.to_owned())]),
                None => parts.push(Part::Text(format!("{{{piece}"))),
            }
        }
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Self(parts)
    }
}

fn placeholder(inside: &str) -> Option<Part> {
    let (name, form) = match inside.split_once(':') {
        Some((name, form)) if form.starts_with('%') => (name, Some(form.to_owned())),
        _ => (inside.strip_suffix(":path").unwrap_or(inside), None),
    };
    let is_name = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_name.then(|| Part::Value { name: name.to_owned(), is_path: name != inside && form.is_none(), form })
}

/// The start of the date in `value`, written in a `strftime` form.
fn written_as(value: &str, form: &str) -> Result<String, Unusable> {
    let wrong =
        |cause: &dyn std::fmt::Display| Unusable::Invalid(format!("{value:?} can't be written as {form}: {cause}"));
    let date: Period = value.parse().map_err(|error| wrong(&error))?;
    jiff::fmt::strtime::format(form, date.start()).map_err(|error| wrong(&error))
}

impl Template {
    /// The names of the values that it takes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Value { name, .. } => Some(name.as_str()),
            Part::Text(_) => None,
        })
    }

    /// Filled in, with nothing escaped.
    pub fn text(&self, values: &Values) -> Result<String, Unusable> {
        self.fill(values, |_, value, _| Ok(value.to_owned()))
    }

    /// Filled in as a URL, each value escaped for the path or the query. A value that is all of it is a link, and
    /// stays as it is.
    pub fn url(&self, values: &Values) -> Result<String, Unusable> {
        if let [Part::Value { .. }] = self.0[..] {
            return self.text(values);
        }
        self.fill(values, |before, value, is_path| {
            if before.contains('?') {
                Ok(utf8_percent_encode(value, QUERY).to_string())
            } else if before.split_once("//").is_some_and(|(_, host)| !host.contains('/')) && value.contains('@') {
                Err(Unusable::Invalid(format!("{value:?} can't be part of a URL's host")))
            } else {
                escape_path(value, is_path)
            }
        })
    }

    /// Filled in as the path of a stored file. A value makes no folders, unless it is written `{name:path}`.
    pub fn path(&self, values: &Values) -> Result<String, Unusable> {
        self.fill(values, |_, value, is_path| Ok(if is_path { value.into() } else { value.replace(['/', '\\'], "_") }))
    }

    /// Filled in as a document of this media type or extension, each value escaped if that is JSON, XML or a form.
    pub fn document(&self, media: &str, values: &Values) -> Result<String, Unusable> {
        match media.to_ascii_lowercase() {
            media if media.contains("json") => self.json(values),
            media if media.contains("xml") || media.contains("html") => {
                self.fill(values, |_, value, _| Ok(quick_xml::escape::escape(value).into_owned()))
            }
            media if media.contains("urlencoded") => {
                self.fill(values, |_, value, _| Ok(utf8_percent_encode(value, QUERY).to_string()))
            }
            _ => self.text(values),
        }
    }

    /// The text before its first value.
    pub fn start(&self) -> &str {
        if let Some(Part::Text(text)) = self.0.first() { text } else { "" }
    }

    /// Filled in as JSON. Between quotation marks a value is escaped; elsewhere it is a number or a whole string.
    pub fn json(&self, values: &Values) -> Result<String, Unusable> {
        self.fill(values, |before, value, _| {
            let quoted = serde_json::Value::from(value).to_string();
            let in_string = before.replace("\\\\", "").replace("\\\"", "").matches('"').count() % 2 == 1;
            Ok(match value.parse::<serde_json::Number>() {
                _ if in_string => quoted[1..quoted.len() - 1].to_owned(),
                Ok(_) => value.to_owned(),
                Err(_) => quoted,
            })
        })
    }

    fn fill(
        &self,
        values: &Values,
        escape: impl Fn(&str, &str, bool) -> Result<String, Unusable>,
    ) -> Result<String, Unusable> {
        let mut filled = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => filled += text,
                Part::Value { name, is_path, form } => {
                    let value = values.get(name).ok_or_else(|| Unusable::Missing(name.clone()))?;
                    let date = form.as_deref().map(|form| written_as(value, form)).transpose()?;
                    filled += &escape(&filled, date.as_ref().unwrap_or(value), *is_path)?;
                }
            }
        }
        Ok(filled)
    }
}

/// `value` as one segment of a path, or as several. No escape keeps `..` from climbing, so it is refused.
pub(super) fn escape_path(value: &str, keep_slashes: bool) -> Result<String, Unusable> {
    let escaped = utf8_percent_encode(value, if keep_slashes { PATH } else { SEGMENT }).to_string();
    if escaped.split('/').any(|segment| segment == "." || segment == "..") {
        return Err(Unusable::Invalid(format!("{value:?} can't be part of a URL's path")));
    }
    Ok(escaped)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn with(value: &str) -> Values {
        Values::from([("x".to_owned(), value.to_owned())])
    }

    #[test]
    fn a_path_keeps_its_slashes_but_cannot_climb() {
        let template = Template::from("https://example.com/files/{x:path}");
        assert_eq!(template.url(&with("a/b c?")).unwrap(), "https://example.com/files/a/b%20c%3F");
        assert!(matches!(template.url(&with("a/../../admin")), Err(Unusable::Invalid(_))));
    }

    #[test]
    fn a_missing_value_is_named() {
        assert_eq!(Template::from("{y}").text(&with("1")), Err(Unusable::Missing("y".to_owned())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_survives_a_url(value in "[ -~ñ\n]{0,8}x") {
            let url = Template::from("https://example.com/{x}/end?a={x}&b=1").url(&with(&value)).unwrap();
            let url: url::Url = url.parse().unwrap();
            let segments: Vec<_> = url.path_segments().unwrap().collect();
            prop_assert_eq!(percent_encoding::percent_decode_str(segments[0]).decode_utf8().unwrap(), &*value);
            prop_assert_eq!(segments.len(), 2);
            let query: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
            prop_assert_eq!(query, [&value, "1"]);
        }

        #[test]
        fn any_value_survives_json(value in "[ -~ñ\n]{0,8}x") {
            let body = Template::from(r#"{"a\"":"<{x}>","b":{x}}"#).json(&with(&value)).unwrap();
            let expected = serde_json::json!({"a\"": format!("<{value}>"), "b": value});
            prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&body).unwrap(), expected);
        }
    }
}
