//! Guesses how a page leads to the next, and tries that.

mod numbered;

use serde_json::Value;

use super::listing::plain;
use super::page::{Content, Page};
use super::parameters;
use super::shape::pointer_step;
use super::site::Site;
use super::step::{Lines, table};
use crate::model::Request;
use crate::spiders::blocks::html::Css;
use crate::spiders::blocks::{json, link};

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
const SIZE: &[&str] = &["limit", "pagesize", "perpage", "rows", "take", "size", "paginateby", "top"];
const CURSOR: &[&str] =
    &["nextcursor", "nextpagetoken", "nexttoken", "cursor", "scrollid", "continuationtoken", "after", "endcursor"];

const UNTRIED: &str = " There is no second page yet to try that on.";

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
        href.and_then(|href| link(&self.page.base, &href).ok()).map(|url| site.get(&url));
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
                let each = |entry: crate::json::Match| {
                    entries.push(entry.text.to_owned());
                    Ok(())
                };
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
            let mut names = [&*short, own, "cursor", "after"].into_iter().filter(|name| !name.is_empty());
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

    /// The request for later pages, less their number. A POST that had no body gets the size that its answer stated.
    fn unturned(&self) -> Request {
        let request = self.page.response.request.clone();
        match self.number(SIZE).filter(|_| request.method() == "POST" && request.body.is_none()) {
            Some((pointer, size)) => parameters::with(request, pointer.rsplit('/').next().unwrap_or_default(), size),
            None => request,
        }
    }

    /// A place for a next link that is empty on this page. Failing that, signs of more pages are a doubt.
    fn unlinked(&self, site: &mut Site, lines: &mut Lines) -> bool {
        let listed = self.listed(self.page).len() as u64;
        let total = self.number(TOTAL).filter(|(_, total)| *total > listed && listed > 0);
        let counted = self.number(PAGES).filter(|(_, pages)| *pages > 1).or(total).map(|(pointer, _)| pointer);
        let is_set =
            |value: &Value| value.as_str().is_some_and(|text| !text.is_empty()) || value.is_number() || *value == true;
        let cursors = self.members.iter().filter(|(_, name, _)| CURSOR.contains(&&**name) || name == "offset");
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
