//! Chooses entries from a listing, and reads their fields.

mod records;
mod written;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::written::Written;
use super::entries::{Entries, Entry, Texts};
use super::{Field, Pattern, Template, Unusable, Values, json};
use crate::model::{Cause, DateRange, FileError, Output, ParseError, Period, Plan, Response};

/// The entries of a listing in JSON, YAML, HTML, XML, CSV or text that are due, each as named values.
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

/// What a listing held.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// How many entries it has.
    pub entries: u64,
    /// How many are of the wanted sort, whatever their dates.
    pub kept: u64,
    /// A digest of their values.
    pub digest: u64,
    used: u64,
    blank: u64,
    undated: u64,
    /// How many lack each field.
    lacking: BTreeMap<String, u64>,
    /// What the first is like.
    example: String,
    /// How many have none of the fields that `keep` goes by.
    unsorted: u64,
}

impl Found {
    /// A listing of which only the number of entries is known.
    pub fn of(entries: u64) -> Self {
        Self { entries, ..Self::default() }
    }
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
        let (mut found, mut held, mut example) = (Found::default(), Vec::new(), None);
        let is_misread = is_misread(response);
        let mut visit = |texts: Result<Texts, String>| {
            found.entries += 1;
            let number = found.entries;
            let refusal = |cause| FileError::new(Cause::Listing, cause).at(format!("entry {number}"));
            let texts = match texts {
                Ok(texts) => texts,
                Err(cause) => return out.error(refusal(cause)),
            };
            found.digest =
                texts.iter().flatten().fold(found.digest, |so_far, text| xxh3_64_with_seed(text.as_bytes(), so_far));
            for values in self.rows(texts) {
                if !self.admits(&values, out.plan(), &mut found) {
                    continue;
                }
                if let Some(value) = values.values().find(|value| value.contains('\u{fffd}') && *is_misread) {
                    out.error(refusal(misread(value)));
                    continue;
                }
                match take(values, out) {
                    Ok(()) => found.used += 1,
                    Err(Unusable::Blank(_)) => found.blank += 1,
                    Err(Unusable::Missing(name)) => *found.lacking.entry(name).or_default() += 1,
                    Err(Unusable::Invalid(cause)) => out.error(refusal(cause)),
                }
            }
        };
        self.entries.read(response, |Entry { texts, show, .. }| {
            example.get_or_insert_with(|| json::excerpt(&show()));
            if self.reverse { held.push(texts) } else { visit(texts) }
        })?;
        held.into_iter().rev().for_each(visit);
        found.example = example.unwrap_or_default();
        let (url, place, Found { entries, kept, used, .. }) = (&response.request.url, self.entries.place(), &found);
        tracing::trace!(target: "crawl::bodies", "{url}: {place} selects {entries}; {kept} pass the rules, {used} are followed");
        self.report(&found, response, out)?;
        Ok(found)
    }

    /// Fails if a listing that must give something gave nothing. `is_sole` says that it is all that the source lists,
    /// and `is_paged` that it is one page of several.
    pub fn require(&self, found: &Found, response: &Response, is_sole: bool, is_paged: bool) -> Result<(), ParseError> {
        if found.kept > found.blank || self.optional || is_paged || (!is_sole && self.entries.may_be_empty()) {
            return Ok(());
        }
        let rules = self.keep.iter().map(|(name, Pattern(regex))| format!(" whose {name} matches {regex}"));
        Err(self.entries.nothing(response, &rules.collect::<Vec<_>>().join(" and")))
    }

    /// Whether a page with no entries can't be told from an error page, though it must have some.
    pub fn is_suspect(&self, found: &Found) -> bool {
        found.entries == 0 && !self.entries.may_be_empty()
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
            let mut message = format!("{count} of {} entries lack {}", found.entries, describe(name));
            if found.used == 0 {
                message += &format!(": the first is {}", found.example);
            }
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

/// Whether a U+FFFD in the response's text may stand for bytes that aren't in its encoding.
fn is_misread(response: &Response) -> LazyCell<bool, impl FnOnce() -> bool> {
    LazyCell::new(|| response.encoding().and_then(|own| response.is_valid(own)).is_ok_and(|ok| !ok))
}

fn misread(text: &str) -> String {
    format!("{:?} isn't in the page's encoding: give the right one as request.encoding", json::excerpt(text))
}
