//! Guesses how a page leads to the next, and tries that.

use serde_json::Value;

use super::listing::plain;
use super::page::{Content, Page};
use super::parameters;
use super::shape::pointer_step;
use super::site::Site;
use super::step::{Lines, table};
use crate::model::Request;
use crate::spiders::blocks::html::Css;
use crate::spiders::blocks::json;

// Names, without their case and punctuation, the likeliest first.
const NEXT: &[&str] = &["next", "siguiente", "proxim", "suivant", "weiter"];
const PAGES: &[&str] = &["totalpages", "pages", "pagecount", "lastpage", "numpages", "totalpaginas", "paginas"];
const TOTAL: &[&str] = &[
    "total",
    "totalcount",
    "totalrecords",
    "totalitems",
    "totalelements",
    "totalresults",
    "totalregistros",
    "recordstotal",
    "numfound",
    "count",
];
const PAGE: &[&str] = &["page", "pagenumber", "pageno", "pagenum", "pageindex", "currentpage", "pagina", "paged", "pg"];
const OFFSET: &[&str] = &["offset", "skip", "start", "startindex", "startat", "resultoffset"];
const SIZE: &[&str] = &["limit", "pagesize", "perpage", "rows", "take", "size", "paginateby", "top"];
const MORE: &[&str] = &["hasmore", "hasnext", "hasnextpage", "more"];
const CURSOR: &[&str] =
    &["nextcursor", "nextpagetoken", "nexttoken", "cursor", "scrollid", "continuationtoken", "after", "endcursor"];

const UNTRIED: &str = " There is no second page yet to try that on.";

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

struct Pager<'a> {
    page: &'a Page,
    /// Where the entries are.
    entries: &'a str,
    /// The values outside any list: each one's pointer and plain name.
    members: Vec<(String, String, &'a Value)>,
}

/// Writes a step's paging, and says whether it has any. `entries` is where the page's own are.
pub(super) fn guess(site: &mut Site, page: &Page, entries: &str, is_listing: bool, lines: &mut Lines) -> bool {
    // Within a list of lists, such as each dataset's files, a page's entries are the outer one's.
    let mut pager =
        Pager { page, entries: entries.find("/*").map_or(entries, |at| &entries[..at + 2]), members: Vec::new() };
    page.json().into_iter().for_each(|value| pager.gather(value, ""));
    let is_paged = pager.linked(site, lines)
        || pager.by_cursor(site, lines)
        || pager.numbered(site, lines)
        || pager.unlinked(site, lines);
    if is_paged && !is_listing {
        lines.set("request.name", "page-{page}");
    }
    is_paged
}

impl<'a> Pager<'a> {
    fn gather(&mut self, value: &'a Value, pointer: &str) {
        for (name, member) in value.as_object().into_iter().flatten() {
            let pointer = format!("{pointer}{}", pointer_step(name));
            self.gather(member, &pointer);
            self.members.push((pointer, plain(name), member));
        }
    }

    /// The first member with one of these names that is a whole number: its pointer, and that.
    fn number(&self, names: &[&str]) -> Option<(&str, u64)> {
        names.iter().flat_map(|name| self.members.iter().filter(move |member| member.1 == *name)).find_map(
            |(pointer, _, value)| Some((&**pointer, value.as_u64().or_else(|| value.as_str()?.parse().ok())?)),
        )
    }

    /// The first of the request's parameters with one of these names that is a whole number.
    fn parameter(&self, names: &[&str]) -> Option<(String, u64)> {
        let all = parameters::of(&self.page.response.request).into_iter();
        let mut named = all.filter(|(name, _)| names.contains(&plain(name).as_str()));
        named.find_map(|(name, value)| Some((name, value.parse().ok()?)))
    }

    fn nexts(&self) -> impl Iterator<Item = &(String, String, &'a Value)> {
        let is_next = |pointer: &str| pointer.split('/').any(|step| NEXT.iter().any(|word| plain(step).contains(word)));
        self.members.iter().filter(move |(pointer, ..)| is_next(pointer))
    }

    /// A link to the next page, in the headers, the JSON or the web page.
    fn linked(&self, site: &mut Site, lines: &mut Lines) -> bool {
        let links = self.nexts().filter_map(|(pointer, _, value)| Some((pointer, value.as_str()?)));
        let links = links.filter(|(_, link)| link.starts_with(['/', '?']) || link.starts_with("http"));
        let (place, at, href) = if let Some((pointer, link)) = links.min_by_key(|(_, link)| !link.starts_with("http")) {
            (format!("at {pointer}"), pointer.as_str().into(), Some(link.to_owned()))
        } else if self.page.response.header("link").is_some_and(|link| link.replace('"', "").contains("rel=next")) {
            ("in its Link header".to_owned(), table([("header", "link".into())]), None)
        } else if let Some((place, at, href)) = self.anchor() {
            (place, at, Some(href))
        } else {
            return false;
        };
        // So that the recording has a second page.
        href.and_then(|href| crate::spiders::blocks::link(&self.page.response.url, &href).ok())
            .map(|url| site.get(&url));
        lines.guess(format!("Each page links to the next, {place}."));
        lines.set("pages.next_link.at", at);
        true
    }

    fn anchor(&self) -> Option<(String, toml::Value, String)> {
        let Content::Html(document) = &self.page.content else { return None };
        let selectors = ["a[rel~=next]", "link[rel~=next]", "a.next", ".next > a", ".pager__item--next > a"];
        let marked = selectors.into_iter().find_map(|css| {
            let href = document.select(&*Css::new(css).ok()?).next()?.attr("href")?;
            Some((format!("at {css}"), table([("css", format!("{css}@href").into())]), href.to_owned()))
        });
        marked.or_else(|| {
            document.select(&*Css::new("a[href]").ok()?).find_map(|anchor| {
                let text = anchor.text().flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
                let word = plain(&deunicode::deunicode(&text));
                let is_next = ["›", "»", ">", "→"].contains(&&*text)
                    || (word.len() < 16 && NEXT.iter().any(|next| word.starts_with(next)));
                is_next.then(|| {
                    (
                        format!("as {text:?}"),
                        table([("link", text.into())]),
                        anchor.attr("href").unwrap_or_default().to_owned(),
                    )
                })
            })
        })
    }

    /// What a page lists, for telling it from another.
    fn listed(&self, page: &Page) -> Vec<String> {
        let mut entries = Vec::new();
        match &page.content {
            Content::Json(_) => {
                let each = |entry: crate::json::Match| Ok(entries.push(entry.text.to_owned()));
                json::each(&page.response, self.entries, each).ok();
            }
            Content::Html(document) if let Ok(css) = Css::new(self.entries) => {
                entries.extend(document.select(&css).map(|element| element.html()));
            }
            _ => {}
        }
        entries
    }

    /// Whether `request` gives entries other than the first page's. `None` if it fails, or gives none.
    fn turns(&self, site: &mut Site, request: Request) -> Option<bool> {
        let second = self.listed(&*site.send(request)?);
        (!second.is_empty()).then(|| second != self.listed(self.page))
    }

    /// A token for the next page, which goes back under its own name or that less `next`.
    fn by_cursor(&self, site: &mut Site, lines: &mut Lines) -> bool {
        let is_token = |(_, name, value): &&(String, String, &Value)| match value {
            // A number under this name is only where the page itself starts.
            Value::String(text) if name == "offset" => text.parse::<u32>().is_err(),
            Value::String(_) | Value::Number(_) | Value::Null => CURSOR.contains(&&**name),
            _ => false,
        };
        let nexts = self.nexts().filter(|(.., value)| value.is_string() || value.is_number());
        for (pointer, _, token) in self.members.iter().filter(is_token).chain(nexts) {
            let own = pointer.rsplit('/').next().unwrap_or_default();
            let short = own.strip_prefix("next").unwrap_or(own).trim_start_matches(['_', '-']);
            let short: String =
                short.chars().take(1).flat_map(char::to_lowercase).chain(short.chars().skip(1)).collect();
            let mut names = [&*short, own, "cursor"].into_iter().filter(|name| !name.is_empty());
            let (name, untried) = if token.is_null() || *token == "" {
                (names.next(), UNTRIED)
            } else {
                let request = |name| parameters::with(self.unturned(), name, (*token).clone());
                (names.find(|name| self.turns(site, request(name)) == Some(true)), "")
            };
            if let Some(name) = name {
                lines.guess(format!("{pointer} is the parameter {name} of the next page.{untried}"));
                lines.set("pages.cursor.at", pointer.as_str());
                parameters::write_later(&self.unturned(), name, "{cursor}", token.is_number(), lines);
                return true;
            }
        }
        false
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

    /// The request for later pages, less their number. A POST that had no body gets the size that its answer stated.
    fn unturned(&self) -> Request {
        let request = self.page.response.request.clone();
        match self.number(SIZE).filter(|_| request.method() == "POST" && request.body.is_none()) {
            Some((pointer, size)) => parameters::with(request, pointer.rsplit('/').next().unwrap_or_default(), size),
            None => request,
        }
    }

    /// Pages that a parameter chooses, whether or not the first says how many there are.
    fn numbered(&self, site: &mut Site, lines: &mut Lines) -> bool {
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

    /// A place for a next link that is empty on this page. Failing that, signs of more pages are a doubt.
    fn unlinked(&self, site: &mut Site, lines: &mut Lines) -> bool {
        let listed = self.listed(self.page).len() as u64;
        let total = self.number(TOTAL).filter(|(_, total)| *total > listed && listed > 0);
        let counted = self.number(PAGES).filter(|(_, pages)| *pages > 1).or(total).map(|(pointer, _)| pointer);
        let is_set =
            |value: &Value| value.as_str().is_some_and(|text| !text.is_empty()) || value.is_number() || *value == true;
        let cursors = self.members.iter().filter(|(_, name, _)| CURSOR.contains(&&**name) || OFFSET[0] == name);
        let marked = self
            .nexts()
            .chain(cursors)
            .find(|(_, _, value)| is_set(value) && **value != 0)
            .map(|(pointer, ..)| &**pointer);
        if let Some(pointer) = counted.or(marked) {
            site.doubt(format!("{pointer} suggests more pages, but no way to them was found: add the step's pages."));
            return false;
        }
        let Some((pointer, ..)) = self.nexts().find(|(.., value)| value.is_null()) else { return false };
        lines.guess(format!("A page that has another after it links to that, at {pointer}."));
        lines.set("pages.next_link.at", pointer.as_str());
        true
    }
}
