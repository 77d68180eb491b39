//! The lists of links that a page has.

use indexmap::IndexMap;
use scraper::Html;
use serde_json::Value;

use super::links::{FORMAT, Link, Promise, Rules};
use super::page::{Content, Page};
use super::shape::pointer_step;
use super::step::{Lines, literal};
use crate::spiders::blocks::{self, xml};

/// The names under which a listing says what format a link has.
const LABELS: [&str; 7] = ["format", "type", "mimetype", "mediatype", "filetype", "encodingformat", "contenttype"];
/// The names under which an entry has what its own URL may end in.
const IDENTIFIERS: [&str; 2] = ["ocid", "id"];
const PAGING: [&str; 6] = ["next", "prev", "first", "last", "self", "extensions"];
/// Feeds and site maps: where their entries are, and the link in each.
const FEEDS: [(&str, &str); 4] = [
    ("rss/channel/item", "enclosure@url"),
    ("rss/channel/item", "link"),
    ("feed/entry", "link@href"),
    ("urlset/url", "loc"),
];

/// The links at one place in a page.
pub(super) struct Listing {
    /// The key of `select`: `json`, `css` or `xml`.
    pub language: &'static str,
    pub entries: String,
    place: String,
    label: Option<String>,
    /// Where each entry has only an identifier: the URL that it is taken to follow.
    base: Option<String>,
    pub links: Vec<Link>,
}

impl Listing {
    /// Every listing in a page, the most promising first.
    pub fn all(page: &Page) -> Vec<Self> {
        let mut listings = match &page.content {
            Content::Json(value) => in_json(page, value),
            Content::Html(document) => vec![in_html(page, document)],
            Content::Xml => FEEDS.iter().filter_map(|(entries, place)| in_xml(page, entries, place)).collect(),
            _ => Vec::new(),
        };
        listings.retain(|listing| !listing.links.is_empty());
        listings.sort_by_key(|listing| {
            let best = listing.links.iter().map(|link| link.promise).min();
            (listing.base.is_some(), best, !listing.place.to_lowercase().contains("json"), !listing.links.len())
        });
        listings
    }

    fn new(language: &'static str, entries: &str, place: &str) -> Self {
        Self { language, entries: entries.into(), place: place.into(), label: None, base: None, links: Vec::new() }
    }

    /// Whether its links are only a guess at what its identifiers stand for.
    pub fn is_made_up(&self) -> bool {
        self.base.is_some()
    }

    /// Writes the `select` that takes `wanted`, and gives the request of the next step.
    pub fn write(&self, wanted: &[&Link], lines: &mut Lines) -> Lines {
        let others = self.links.iter().filter(|link| !wanted.iter().any(|one| std::ptr::eq(*one, *link)));
        let Rules { keep_label, keep_link, skip_link } = Rules::parting(wanted, others.collect());
        let (field, place) = (if self.base.is_some() { "id" } else { "link" }, &self.place);
        let at = if self.language == "json" { format!("{}{place}", self.entries) } else { self.entries.clone() };
        lines.guess(match (&self.base, wanted.len(), self.links.len()) {
            (Some(_), ..) => format!("Each entry's data is at the listing's URL, followed by what is at {at}."),
            (None, all, of) if all == of => format!("The links at {at} lead to the data."),
            (None, some, of) => format!("The data is behind {some} of the {of} links at {at}."),
        });
        lines.set(&format!("select.{}", self.language), self.entries.as_str());
        lines.set(&format!("select.fields.{field}"), place.as_str());
        if let Some((place, pattern)) = self.label.as_deref().zip(keep_label) {
            lines.set("select.fields.label", place);
            lines.set("select.keep.label", pattern);
        }
        keep_link.into_iter().for_each(|pattern| lines.set(&format!("select.keep.{field}"), pattern));
        skip_link.into_iter().for_each(|pattern| lines.set(&format!("select.skip.{field}"), pattern));

        let mut next = Lines::default();
        next.set(
            "request.url",
            self.base.as_ref().map_or("{link}".to_owned(), |base| format!("{}/{{id}}", literal(base))),
        );
        next
    }
}

fn link(page: &Page, href: &str, label: &str, field: &str) -> Link {
    let mut url = blocks::link(&page.base, href).ok();
    url.iter_mut().for_each(|url| url.set_fragment(None));
    Link::new(href, url.filter(|url| *url != page.response.url), label, field)
}

fn in_html(page: &Page, document: &Html) -> Listing {
    let anchors = document.root_element().descendent_elements().filter(|element| element.value().name() == "a");
    let anchors: Vec<_> = anchors.filter_map(|anchor| Some((anchor, anchor.attr("href")?.trim()))).collect();
    let titled = anchors.iter().any(|(anchor, _)| anchor.attr("title").is_some_and(|title| FORMAT.is_match(title)));
    let links = anchors.iter().map(|(anchor, href)| {
        let text = if titled { anchor.attr("title").unwrap_or_default().to_owned() } else { anchor.text().collect() };
        link(page, href, FORMAT.find(&text).map_or("", |word| word.as_str()), "")
    });
    let label = Some(if titled { "@title" } else { "" }.to_owned());
    Listing { label, links: links.collect(), ..Listing::new("css", "a[href]", "@href") }
}

fn in_xml(page: &Page, entries: &str, place: &str) -> Option<Listing> {
    let mut listing = Listing::new("xml", entries, place);
    let place = xml::Path::new(place).ok()?;
    let read = xml::each(&page.response, &xml::Path::new(entries).ok()?, |entry| {
        listing.links.extend(entry.texts(&place).iter().map(|href| link(page, href, "", "")));
        Ok(())
    });
    read.ok().map(|()| listing)
}

fn in_json(page: &Page, value: &Value) -> Vec<Listing> {
    let mut listings = IndexMap::<String, Listing>::new();
    let base = page.response.url[..url::Position::AfterPath].trim_end_matches('/');
    leaves(value, String::new(), value, &mut |pointer, leaf, parent| {
        let (entries, place) = pointer.split_at(pointer.rfind("/*").map_or(0, |start| start + 2));
        let (field, text) = (
            place.rsplit('/').next().unwrap_or_default(),
            leaf.as_str().map_or_else(|| leaf.to_string(), str::to_owned),
        );
        if pointer.to_lowercase().split('/').any(|step| PAGING.iter().any(|word| step.starts_with(word))) {
            return;
        }
        let members = || parent.as_object().into_iter().flatten();
        let label = members().find(|(name, _)| LABELS.contains(&plain(name).as_str()));
        let found = link(page, &text, label.and_then(|(_, label)| label.as_str()).unwrap_or_default(), field);
        let is_file =
            FORMAT.find_iter(&text).any(|word| word.end() == text.len() && text[..word.start()].ends_with('.'));
        let mut listing = Listing::new("json", entries, place);
        let found = if is_file || ["http://", "https://", "/", "./", "../"].iter().any(|start| text.starts_with(start))
        {
            listing.label = label.map(|(name, _)| {
                format!("{}{}", &place[..place.len().saturating_sub(field.len() + 1)], pointer_step(name))
            });
            // A page has many links of its own, such as its licence.
            Some(found).filter(|link| !entries.is_empty() || link.promise < Promise::Unknown)
        } else if !entries.is_empty() && IDENTIFIERS.contains(&place.trim_start_matches('/')) {
            listing.base = Some(base.to_owned());
            let url = blocks::with_segment(&page.response.url, &text).ok();
            Some(Link { text, url, label: String::new(), promise: Promise::Json })
        } else {
            None
        };
        if let Some(found) = found {
            listings.entry(pointer.to_owned()).or_insert(listing).links.push(found);
        }
    });
    listings.into_values().collect()
}

/// Visits each string and number, with its parent, and its pointer with `*` for every index.
fn leaves(value: &Value, pointer: String, parent: &Value, visit: &mut dyn FnMut(&str, &Value, &Value)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| leaves(item, format!("{pointer}/*"), value, visit)),
        Value::Object(members) => {
            // Lists of the same things, under names such as years, are one list.
            let keys =
                |list: &Value| Some(list.get(0)?.as_object().map(|item| item.keys().cloned().collect::<Vec<_>>()));
            let mut lists = members.values().map(keys);
            let are_alike = members.len() > 1
                && lists.next().flatten().is_some_and(|first| lists.all(|other| other.as_ref() == Some(&first)));
            for (name, member) in members {
                let step = if are_alike { "/*".to_owned() } else { pointer_step(name) };
                leaves(member, format!("{pointer}{step}"), value, visit);
            }
        }
        Value::String(_) | Value::Number(_) => visit(&pointer, value, parent),
        Value::Null | Value::Bool(_) => {}
    }
}

/// A name without its case and punctuation.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}
