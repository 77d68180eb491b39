//! A `select` as a spider's file has it, and the checks that make it a [`Select`].

use std::collections::BTreeMap;
use std::mem::take;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Select;
use crate::model::did_you_mean;
use crate::spiders::blocks::entries::Entries;
use crate::spiders::blocks::html::{Css, Place};
use crate::spiders::blocks::json::Pointer;
use crate::spiders::blocks::request::TextOr;
use crate::spiders::blocks::{Field, Pattern, Template, xml};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Written {
    json: Option<Pointer>,
    yaml: Option<Pointer>,
    css: Option<Css>,
    xml: Option<xml::Path>,
    csv: Option<toml::Value>,
    text: Option<Pattern>,
    fields: BTreeMap<String, TextOr<Field>>,
    keep: BTreeMap<String, Pattern>,
    skip: BTreeMap<String, Pattern>,
    dated: Option<Template>,
    dated_until: Option<Template>,
    reverse: bool,
    optional: bool,
    capped_at: Option<u64>,
}

impl Written {
    fn entries(&mut self) -> Result<(Entries, Vec<(String, Field)>), String> {
        let regex = self
            .text
            .as_ref()
            .map(|Pattern(regex)| RegexBuilder::new(regex.as_str()).multi_line(true).crlf(true).build());
        let regex = regex.transpose().map_err(|error| error.to_string())?;
        for name in regex.iter().flat_map(Regex::capture_names).flatten() {
            self.fields.entry(name.to_owned()).or_insert_with(|| TextOr::Text(name.to_owned()));
        }
        let fields: Vec<(String, Field)> =
            take(&mut self.fields).into_iter().map(|(name, field)| (name, field.into())).collect();
        if self.css.is_none() && fields.iter().any(|(_, field)| field.label.is_some()) {
            return Err("only a field of a web page has a label".to_owned());
        }
        let given = [
            self.json.take().map(|at| Ok(Entries::Json(at, places(&fields, TryInto::try_into)?))),
            self.yaml.take().map(|at| Ok(Entries::Yaml(at, places(&fields, TryInto::try_into)?))),
            self.css.take().map(|css| Ok(Entries::Html(css, labelled(&fields)?))),
            self.xml.take().map(|path| Ok(Entries::Xml(path, places(&fields, TryInto::try_into)?))),
            self.csv.take().map(|written| Ok(Entries::Csv(separator(&written)?, places(&fields, Ok)?))),
            regex.map(|regex| places(&fields, |at| group(&regex, &at)).map(|groups| Entries::Text(regex, groups))),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(entries), None) => Ok((entries?, fields)),
            _ => Err("select takes exactly one of json, yaml, css, xml, csv and text".to_owned()),
        }
    }
}

fn places<T>(fields: &[(String, Field)], read: impl Fn(String) -> Result<T, String>) -> Result<Vec<T>, String> {
    fields.iter().map(|(_, field)| read(field.at.clone())).collect()
}

fn labelled(fields: &[(String, Field)]) -> Result<Vec<Place>, String> {
    fields.iter().map(|(_, field)| Ok(Place::try_from(field.at.clone())?.beside(field.label.as_deref()))).collect()
}

fn separator(written: &toml::Value) -> Result<Option<u8>, String> {
    match (written.as_bool(), written.as_str().map(str::as_bytes)) {
        (Some(true), _) => Ok(None),
        (_, Some([separator])) => Ok(Some(*separator)),
        _ => Err(format!("csv takes true, or a separator such as \";\", not {written}")),
    }
}

/// The number of the group that has this name or number. With neither, it is the whole match.
fn group(regex: &Regex, at: &str) -> Result<usize, String> {
    let numbered =
        if at.is_empty() { Some(0) } else { at.parse().ok().filter(|number| *number < regex.captures_len()) };
    let named = || regex.capture_names().position(|name| name == Some(at));
    numbered.or_else(named).ok_or_else(|| format!("{regex} has no group {at:?}"))
}

impl TryFrom<Written> for Select {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        let (entries, fields) = written.entries()?;
        let Written { keep, skip, dated, dated_until, reverse, optional, capped_at, .. } = written;
        let dated = dated.into_iter().chain(dated_until).collect();
        let select = Self { entries, fields, keep, skip, dated, reverse, optional, capped_at };
        let filtered = select.keep.keys().chain(select.skip.keys()).map(String::as_str);
        let mut used = filtered.chain(select.dated.iter().flat_map(Template::names));
        if let Some(name) = used.find(|name| select.field(name).is_none()) {
            return Err(format!("select has no field {name:?}.{}", did_you_mean(name, select.names())));
        }
        drop(used);
        Ok(select)
    }
}
