//! Chooses entries from a listing, and reads their fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entries::{Entries, Texts};
use super::html::Css;
use super::json::Pointer;
use super::request::TextOr;
use super::{Field, Pattern, Template, Unusable, Values};
use crate::model::{Cause, DateRange, FileError, Output, ParseError, Period, Plan, Response, did_you_mean};

/// The entries of a listing in JSON, HTML or XML that are due, each as named values.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Select {
    entries: Entries,
    fields: Vec<(String, Field)>,
    keep: BTreeMap<String, Pattern>,
    skip: BTreeMap<String, Pattern>,
    /// The date of an entry, or of its start and its end.
    dated: Vec<Template>,
    reverse: bool,
    optional: bool,
    capped_at: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    json: Option<Pointer>,
    css: Option<Css>,
    xml: Option<String>,
    fields: BTreeMap<String, TextOr<Field>>,
    keep: BTreeMap<String, Pattern>,
    skip: BTreeMap<String, Pattern>,
    dated: Option<Template>,
    dated_until: Option<Template>,
    reverse: bool,
    optional: bool,
    capped_at: Option<u64>,
}

impl TryFrom<Written> for Select {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { json, css, xml, fields, keep, skip, dated, dated_until, reverse, optional, capped_at } = written;
        let fields: Vec<(String, Field)> = fields.into_iter().map(|(name, field)| (name, field.into())).collect();
        let places = fields.iter().map(|(_, field)| field.at.clone());
        let entries = match (json, css, xml) {
            (Some(at), None, None) => Entries::Json(at, places.map(TryInto::try_into).collect::<Result<_, _>>()?),
            (None, Some(css), None) => Entries::Html(css, places.map(TryInto::try_into).collect::<Result<_, _>>()?),
            (None, None, Some(path)) => Entries::Xml(path, places.collect()),
            _ => return Err("select takes exactly one of json, css and xml".to_owned()),
        };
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

/// What a listing held.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// How many entries it has.
    pub entries: u64,
    /// How many are of the wanted sort, whatever their dates.
    pub kept: u64,
    used: u64,
    blank: u64,
    undated: u64,
    /// How many lack each field.
    lacking: BTreeMap<String, u64>,
    /// How many have none of the fields that `keep` goes by.
    unsorted: u64,
}

impl Select {
    /// The names of its fields.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| name.as_str())
    }

    /// Gives `take` the values of each entry that is due, as it is read, and reports those that it can't use.
    pub fn run<S: Serialize>(
        &self,
        response: &Response,
        out: &mut Output<'_, S>,
        mut take: impl FnMut(Values, &mut Output<'_, S>) -> Result<(), Unusable>,
    ) -> Result<Found, ParseError> {
        let (mut found, mut held) = (Found::default(), Vec::new());
        let mut visit = |texts| {
            found.entries += 1;
            for values in self.rows(texts) {
                if self.admits(&values, out.plan(), &mut found) {
                    match take(values, out) {
                        Ok(()) => found.used += 1,
                        Err(Unusable::Blank(_)) => found.blank += 1,
                        Err(Unusable::Missing(name)) => *found.lacking.entry(name).or_default() += 1,
                        Err(Unusable::Invalid(cause)) => {
                            out.error(FileError::new(Cause::Listing, cause).at(format!("entry {}", found.entries)));
                        }
                    }
                }
            }
        };
        self.entries.read(response, |texts| {
            if self.reverse {
                held.push(texts)
            } else {
                visit(texts)
            }
            Ok(())
        })?;
        held.into_iter().rev().for_each(visit);
        let (url, place, Found { entries, kept, used, .. }) = (&response.request.url, self.entries.place(), &found);
        tracing::trace!(target: "crawl::bodies", "{url}: {place} selects {entries}; {kept} pass the rules, {used} are followed");
        self.report(&found, response, out)?;
        Ok(found)
    }

    /// Fails if a listing that must give something gave nothing. `is_sole` says that it is all that the source lists,
    /// and `is_paged` that it is one page of several.
    pub fn require(&self, found: &Found, response: &Response, is_sole: bool, is_paged: bool) -> Result<(), ParseError> {
        if found.kept > found.blank || self.optional || is_paged || !(is_sole || !self.entries.may_be_empty()) {
            return Ok(());
        }
        let rules = self.keep.iter().map(|(name, Pattern(regex))| format!(" whose {name} matches {regex}"));
        Err(self.entries.nothing(response, &rules.collect::<Vec<_>>().join(" and")))
    }

    /// The failure of a last page that is as long as the source allows, and so was probably cut off.
    pub fn cut_off(&self, found: &Found) -> Option<FileError> {
        let cap = self.capped_at.filter(|cap| found.entries >= *cap)?;
        let message = format!("the list has {cap} entries, the most that the source gives, so it may be incomplete");
        Some(FileError::new(Cause::Paging, message))
    }

    fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|(other, _)| other == name).map(|(_, field)| field)
    }

    /// An entry's values: once, or once for each value of a field that has several.
    fn rows(&self, texts: Texts) -> Vec<Values> {
        let mut rows = vec![Values::new()];
        for ((name, field), texts) in self.fields.iter().zip(texts) {
            let values = field.refine(texts);
            if !values.is_empty() {
                let with =
                    |row: &Values, value: &String| row.clone().into_iter().chain([(name.clone(), value.clone())]);
                rows = rows.iter().flat_map(|row| values.iter().map(move |value| with(row, value).collect())).collect();
            }
        }
        rows
    }

    fn admits(&self, values: &Values, plan: &Plan, found: &mut Found) -> bool {
        let matches = |(name, Pattern(regex)): (&String, &Pattern)| values.get(name).is_some_and(|v| regex.is_match(v));
        if !self.keep.iter().all(matches) || self.skip.iter().any(matches) {
            found.unsorted +=
                u64::from(!self.keep.is_empty() && !self.keep.keys().any(|name| values.contains_key(name)));
            return false;
        }
        found.kept += 1;
        let (Some(_), Some(start), Some(end)) = (plan.range, self.dated.first(), self.dated.last()) else {
            return true;
        };
        let read = |date: &Template| date.text(values).ok()?.parse::<Period>().ok();
        let span = read(start).zip(read(end)).map(|(start, end)| DateRange { from: start.start(), until: end.end() });
        found.undated += u64::from(span.is_none());
        span.is_none_or(|span| plan.covers(span))
    }

    fn report<S: Serialize>(
        &self,
        found: &Found,
        response: &Response,
        out: &mut Output<'_, S>,
    ) -> Result<(), ParseError> {
        let describe = |name: &str| self.field(name).map_or_else(|| name.to_owned(), Field::describe);
        if let Some(name) = self.keep.keys().next().filter(|_| found.entries > 0 && found.unsorted >= found.entries) {
            return Err(self.entries.nothing(response, &format!(" with {}", describe(name))));
        }
        for (name, count) in &found.lacking {
            let message = format!("{count} of {} entries lack {}", found.entries, describe(name));
            if found.used > 0 && self.field(name).is_some_and(|field| field.optional) {
                out.warn(format!("{}: {message}, and were skipped", response.request.url));
            } else {
                out.error(FileError::new(Cause::Listing, message).at(name));
            }
        }
        if found.blank > 0 {
            out.count("entries skipped for an empty value", found.blank);
        }
        if found.undated > 0 {
            out.warn(format!(
                "{}: {} entries have no readable date, so were taken",
                response.request.url, found.undated
            ));
        }
        Ok(())
    }
}
