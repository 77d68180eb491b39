//! One field of a mapping: where its value is in the raw record, and how it is tidied.

use std::collections::BTreeMap;

use jiff::civil::Date;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::schema::Wanted;
use crate::model::{Granularity, Period};

/// The members of a JSON object, as they were written.
pub(super) type Members<'a> = BTreeMap<String, &'a RawValue>;

/// A field as a spider writes it. What is done to a value is in the order of these members.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    at: Option<String>,
    capture: Option<String>,
    replace: Option<(String, String)>,
    values: BTreeMap<String, Value>,
    date: Option<String>,
    value: Option<Value>,
}

#[derive(Debug, Default)]
pub(super) struct Field {
    /// The members and indexes that lead to it.
    path: Vec<String>,
    capture: Option<Regex>,
    written: Written,
}

impl Field {
    /// Takes a place, or a table.
    pub fn new(written: &Value) -> Result<Self, String> {
        let written = match written.as_str() {
            Some(at) => Written { at: Some(at.to_owned()), ..Written::default() },
            None => Written::deserialize(written).map_err(|error| error.to_string())?,
        };
        let path = match &written.at {
            None if written.value.is_none() => return Err("it needs at, or a fixed value".to_owned()),
            None => Vec::new(),
            Some(at) => match at.strip_prefix('/') {
                Some(pointer) => pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
                None => vec![at.clone()],
            },
        };
        let capture = written.capture.as_deref().map(Regex::new).transpose().map_err(|error| error.to_string())?;
        Ok(Self { path, capture, written })
    }

    /// The raw record's member of that name.
    pub fn member(name: &str) -> Self {
        Self { path: vec![name.to_owned()], ..Self::default() }
    }

    /// The member of the raw record that it is in.
    pub fn source(&self) -> Option<&str> {
        self.path.first().map(String::as_str)
    }

    /// Text that is the same for two fields only if they give the same values.
    pub fn definition(&self) -> Value {
        let Written { capture, replace, values, date, value, .. } = &self.written;
        serde_json::json!([self.path, capture, replace, values, date, value])
    }

    /// Its value as JSON, unless that is absent, null or blank.
    pub fn read(&self, raw: &Members, wanted: Wanted) -> Result<Option<String>, String> {
        let found = self.find(raw).filter(|json| *json != "null");
        let read = found.map(|json| self.tidy(json, wanted)).transpose()?.flatten();
        Ok(read.or_else(|| self.written.value.as_ref().map(Value::to_string)))
    }

    fn is_heading(&self) -> bool {
        self.written.at.as_ref().is_none_or(|at| !at.starts_with('/'))
    }

    fn find<'a>(&self, raw: &Members<'a>) -> Option<&'a str> {
        let (first, rest) = self.path.split_first()?;
        // Headings change their case, and gain spaces, when a file is made by hand.
        let alike = || raw.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(first)).map(|(_, json)| json);
        rest.iter().try_fold(raw.get(first).or_else(|| alike().filter(|_| self.is_heading()))?.get(), |json, step| {
            match json.starts_with('[') {
                true => {
                    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(step.parse::<usize>().ok()?)?.get())
                }
                false => Some(serde_json::from_str::<Members>(json).ok()?.get(step)?.get()),
            }
        })
    }

    fn tidy(&self, json: &str, wanted: Wanted) -> Result<Option<String>, String> {
        let Some(whole) = scalar(json) else { return Ok(Some(json.replace(['\n', '\r'], ""))) };
        let captured = match &self.capture {
            Some(regex) => regex.captures(&whole).and_then(|all| all.get(1).or(all.get(0))).map_or("", |m| m.as_str()),
            None => &whole,
        };
        let replaced = self.written.replace.as_ref().map(|(old, new)| captured.replace(old, new));
        let text = replaced.as_deref().unwrap_or(captured).trim();
        if let Some(value) = self.written.values.get(text) {
            return Ok(Some(value.to_string()).filter(|_| value != ""));
        }
        let is_number = || serde_json::from_str::<serde_json::Number>(text).is_ok();
        Ok(match wanted {
            _ if text.is_empty() => None,
            _ if wanted == Wanted::Date || self.written.date.is_some() => Some(format!("\"{}\"", self.date(text)?)),
            Wanted::Number if is_number() => Some(text.to_owned()),
            Wanted::Any if text == json => Some(text.to_owned()),
            _ => Some(Value::from(text).to_string()),
        })
    }

    fn date(&self, text: &str) -> Result<Date, String> {
        if let Some(form) = &self.written.date {
            return Date::strptime(form, text).map_err(|_| format!("{text:?} isn't a date of the form {form}"));
        }
        // A time keeps the source's own day, which in UTC could be another.
        if let Ok(day) = text.split(['T', ' ']).next().unwrap_or_default().parse() {
            return Ok(day);
        }
        let period = text.parse::<Period>().ok().filter(|period| period.granularity() == Granularity::Date);
        period.map(|period| period.start().date()).ok_or_else(|| {
            format!("{text:?} isn't clearly one day: give the field its form, such as date = \"%d/%m/%Y\"")
        })
    }
}

/// What a string spells, or a number or boolean as it was written.
pub(super) fn scalar(json: &str) -> Option<String> {
    match json.as_bytes().first()? {
        b'"' => serde_json::from_str(json).ok(),
        b'[' | b'{' => None,
        _ => Some(json.to_owned()),
    }
}
