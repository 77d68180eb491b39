//! Pages that a number or an offset chooses.

use super::{PAGES, Pager, SIZE, TOTAL, UNTRIED};
use crate::authoring::draft::listing::plain;
use crate::authoring::draft::parameters;
use crate::authoring::draft::site::Site;
use crate::authoring::draft::step::{Lines, table};
use crate::model::Request;

const PAGE: &[&str] = &["page", "pagenumber", "pageno", "pagenum", "pageindex", "currentpage", "pagina", "paged", "pg"];
const OFFSET: &[&str] = &["offset", "skip", "start", "startindex", "startat", "resultoffset"];
const MORE: &[&str] = &["hasmore", "hasnext", "hasnextpage", "more"];

/// A parameter that chooses the page.
#[derive(Clone)]
struct Turner {
    name: String,
    /// Its value for the first page.
    first: u64,
    /// How far it moves with each page, if it is an offset.
    stride: Option<u64>,
    /// Whether the URL or the answer names it.
    is_named: bool,
}

impl Pager<'_> {
    /// The first of the request's parameters with one of these names that is a whole number.
    fn parameter(&self, names: &[&str]) -> Option<(String, u64)> {
        let all = parameters::of(&self.page.response.request).into_iter();
        let mut named = all.filter(|(name, _)| names.contains(&plain(name).as_str()));
        named.find_map(|(name, value)| Some((name, value.parse().ok()?)))
    }

    /// The parameters that may choose the page, the likeliest first.
    fn turners(&self, listed: u64) -> Vec<Turner> {
        let stated = self.parameter(SIZE).map(|(_, size)| size).or(self.number(SIZE).map(|(_, size)| size));
        let is_short = self.number(TOTAL).is_some_and(|(_, total)| total > listed);
        // A server may give fewer than it is asked for, and stepping by the larger number would then skip entries.
        let mut sizes: Vec<_> =
            if is_short { [Some(listed), stated] } else { [stated, Some(listed)] }.into_iter().flatten().collect();
        sizes.retain(|size| *size > 0);
        let echoed = |names| {
            let (pointer, value) = self.number(names)?;
            Some((pointer.rsplit('/').next()?.replace("current_", "").replace("currentPage", "page"), value))
        };
        let is_ckan = self.page.url.path().ends_with("package_search");
        let usual_offset = if is_ckan || self.parameter(&["rows"]).is_some() { "start" } else { "offset" };
        let candidates = [
            (self.parameter(PAGE), false, true),
            (self.parameter(OFFSET), true, true),
            (echoed(PAGE), false, true),
            (echoed(OFFSET), true, true),
            (Some((usual_offset.to_owned(), 0)).filter(|_| is_ckan), true, true),
            (Some(("page".to_owned(), 1)), false, false),
            (Some((usual_offset.to_owned(), 0)), true, false),
        ];
        let expand = |(found, is_offset, is_named): (Option<(String, u64)>, bool, bool)| {
            let strides = if is_offset { sizes.iter().copied().map(Some).collect() } else { vec![None] };
            strides
                .into_iter()
                .filter_map(move |stride| found.clone().map(|(name, first)| Turner { name, first, stride, is_named }))
        };
        candidates.into_iter().flat_map(expand).collect()
    }

    fn second(&self, turner: &Turner) -> Request {
        let value = turner.first.saturating_add(turner.stride.unwrap_or(1));
        parameters::with(self.unturned(), &turner.name, value)
    }

    /// Pages that a parameter chooses, whether or not the first says how many there are.
    pub(super) fn numbered(&self, site: &mut Site, lines: &mut Lines) -> bool {
        let (listed, mut pages, mut total) =
            (self.listed(self.page).len() as u64, self.number(PAGES), self.number(TOTAL));
        let more = self.members.iter().find(|(_, name, value)| MORE.contains(&&**name) && value.is_boolean());
        let has_more = pages
            .map(|(_, pages)| pages > 1)
            .or(total.map(|(_, total)| total > listed))
            .or(more.map(|more| *more.2 == true));
        let mut turners = self.turners(listed);
        // Only a sign of more pages is reason to try a parameter that nothing names.
        turners.retain(|turner| turner.is_named || has_more == Some(true));
        let tried = turners.iter().find(|turner| self.turns(site, self.second(turner)) == Some(true));
        // With no end in sight, a parameter that the server ignores would never reach one.
        let is_safe = |turner: &&Turner| match has_more {
            Some(has_more) => !has_more,
            None => listed > 0 && self.turns(site, self.second(turner)).is_none(),
        };
        let Some(turner) = tried.or(turners.first().filter(is_safe)) else { return false };
        if tried.is_some() && has_more == Some(false) {
            // It counts only this page.
            (pages, total) = (None, None);
        }
        if turner.first > u64::from(turner.stride.is_none()) {
            site.doubt(format!("{} isn't the first page: start from that.", self.page.url));
        }
        let size = turner.stride.or_else(|| self.turners(listed).iter().find_map(|other| other.stride)).unwrap_or(1);
        let whole = |number: u64| toml::Value::from(i64::try_from(number).unwrap_or(i64::MAX));
        let (way, reason, mut keys) = match (pages, total, more) {
            (Some((at, _)), ..) if turner.stride.is_none() => {
                ("count", format!("{at} is the number of pages"), vec![("at", at.into())])
            }
            (_, Some((at, _)), _) => {
                ("total", format!("{at} is the number of entries"), vec![("at", at.into()), ("size", whole(size))])
            }
            (.., Some((at, ..))) => {
                ("counter", format!("{at} says whether there is another"), vec![("has_more", at.as_str().into())])
            }
            _ => {
                let place = if self.page.json().is_some() {
                    self.entries.into()
                } else {
                    table([("css", self.entries.into())])
                };
                ("counter", "they go on until one is empty".to_owned(), vec![("while_found", place)])
            }
        };
        if way == "counter" {
            keys.extend(turner.stride.map(|stride| ("size", whole(stride))));
            let past = site.send(self.second(turner)).is_none() && has_more.is_none();
            keys.extend(past.then(|| ("until_status", 404.into())));
        }
        keys.extend((turner.stride.is_none() && turner.first != 1).then(|| ("first", whole(turner.first))));
        let untried = if tried.is_some() { "" } else { UNTRIED };
        lines.guess(format!("The parameter {} chooses the page, and {reason}.{untried}", turner.name));
        lines.set(
            &format!("pages.{way}"),
            toml::Table::from_iter(keys.into_iter().map(|(key, value)| (key.to_owned(), value))),
        );
        let value = if turner.stride.is_some() { "{offset}" } else { "{page}" };
        parameters::write_later(&self.unturned(), &turner.name, value, true, lines);
        true
    }
}
