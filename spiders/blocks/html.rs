//! Web pages: CSS selectors, and links by their text.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Deref;

use scraper::{ElementRef, Html, Node, Selector};
use serde::Deserialize;
use url::Url;

pub use super::form::Form;
use super::{json, link};
use crate::model::{Content, ParseError, Response, count};

/// A CSS selector, which remembers how it was written.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Css {
    text: String,
    selector: Selector,
}

impl Css {
    /// A selector that is written in a spider's code.
    pub fn new(text: &str) -> Result<Self, ParseError> {
        text.to_owned().try_into().map_err(ParseError::unexpected)
    }
}

impl TryFrom<String> for Css {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let selector = Selector::parse(&text).map_err(|_| format!("{text:?} isn't a CSS selector"))?;
        Ok(Self { text, selector })
    }
}

impl Deref for Css {
    type Target = Selector;

    fn deref(&self) -> &Selector {
        &self.selector
    }
}

impl fmt::Display for Css {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// The page in a response.
pub fn parse(response: &Response) -> Result<Html, ParseError> {
    Ok(Html::parse_document(&response.text()?))
}

/// The elements that match. If none does, the page isn't what the spider expects.
pub fn require<'a>(page: &'a Html, css: &Css) -> Result<Vec<ElementRef<'a>>, ParseError> {
    let found: Vec<_> = page.select(css).collect();
    if found.is_empty() {
        return Err(ParseError::unexpected(format!("expected {css}, but there is none in {}", summary(page))));
    }
    Ok(found)
}

/// What a page is, for a message.
pub(super) fn outline(response: &Response) -> String {
    parse(response).map_or_else(|error| error.to_string(), |page| summary(&page))
}

pub(super) fn summary(page: &Html) -> String {
    let links = page.root_element().descendent_elements().filter(|element| element.attr("href").is_some()).count();
    let words: Vec<_> = page.root_element().text().flat_map(str::split_whitespace).take(40).collect();
    format!("a page with {} that reads {:?}", count(links as u64, "links"), json::excerpt(&words.join(" ")))
}

/// What the links of a response are relative to: a web page's `<base>`, or else its own address.
pub fn base(response: &Response) -> Url {
    let stated = || {
        let head = Content::from(response.body.clone()).head(32 << 10).ok()?;
        let is_page = head.trim_ascii_start().starts_with(b"<") || response.is_html();
        is_page.then(|| head.windows(5).find(|tag| tag.eq_ignore_ascii_case(b"<base")))??;
        let page = Html::parse_document(&String::from_utf8_lossy(&head));
        link(&response.url, page.select(&*Css::new("base[href]").ok()?).next()?.attr("href")?).ok()
    };
    stated().unwrap_or_else(|| response.url.clone())
}

/// The link whose text holds `wanted`: as it is written, or else in any case. The shortest text wins, and then the
/// longest address. A link with no text goes by its title or its image's.
pub fn link_by_text<'a>(page: &'a Html, wanted: &str) -> Option<ElementRef<'a>> {
    let plain = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (wanted, lowered) = (plain(wanted), plain(wanted).to_lowercase());
    let rank = |link: ElementRef<'a>| {
        let href = link.attr("href").map(str::trim).filter(|href| !href.is_empty() && !href.starts_with('#'))?;
        let mut labels = link.descendent_elements().filter_map(|part| part.attr("title").or(part.attr("alt")));
        let text = Some(plain(&link.text().collect::<String>())).filter(|text| !text.is_empty());
        let text = text.or_else(|| labels.next().map(plain)).filter(|text| text.to_lowercase().contains(&lowered))?;
        Some(((!text.contains(&wanted), text.chars().count(), Reverse(href.len())), link))
    };
    let links = page.root_element().descendent_elements().filter(|element| element.value().name() == "a");
    links.filter_map(rank).min_by_key(|(rank, _)| *rank).map(|(_, link)| link)
}

/// A place within an element: `td.name` for text, `a@href` for an attribute, and no selector for the element itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Place {
    within: Option<Css>,
    attribute: Option<String>,
    label: Option<String>,
}

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (css, attribute) = match text.rsplit_once('@').filter(|(_, name)| !name.contains(']')) {
            Some((css, name)) => (css.trim(), Some(name.to_owned())),
            None => (text.trim(), None),
        };
        Ok(Self { within: (!css.is_empty()).then(|| css.to_owned().try_into()).transpose()?, attribute, label: None })
    }
}

impl Place {
    /// The same place, but in what follows the heading with this text, whatever its case, spacing or colon.
    pub fn beside(self, label: Option<&str>) -> Self {
        Self { label: label.map(as_label), ..self }
    }

    /// The texts at this place within `element`.
    pub fn texts(&self, element: ElementRef<'_>) -> Vec<String> {
        let texts = |element| self.find(element).map(|(_, text)| text);
        let Some(label) = &self.label else { return texts(element).collect() };
        let headings =
            element.descendants().filter(|node| node.value().as_text().is_some_and(|text| as_label(text) == *label));
        // The text may be wrapped, as in `<th><b>Name</b></th>`, so the value follows the nearest thing that has one.
        let values = headings.filter_map(|heading| {
            let wrappers = heading.ancestors().take_while(|wrapper| wrapper.id() != element.id());
            wrappers.flat_map(|wrapper| wrapper.next_siblings()).find(|node| match node.value() {
                Node::Text(text) => !as_label(text).is_empty(),
                other => other.as_element().is_some_and(|element| element.name() != "br"),
            })
        });
        let read = values.map(|node| match (ElementRef::wrap(node), node.value().as_text()) {
            (Some(element), _) => texts(element).collect(),
            (None, text) if self.within.is_none() && self.attribute.is_none() => {
                Vec::from_iter(text.map(|text| text.trim_start().trim_start_matches(':').trim().to_owned()))
            }
            _ => Vec::new(),
        });
        read.flatten().collect()
    }

    /// Each of those texts, with its element.
    pub(super) fn find<'a>(&'a self, element: ElementRef<'a>) -> impl Iterator<Item = (ElementRef<'a>, String)> {
        let read = |element: ElementRef<'a>| match &self.attribute {
            Some(name) => element.attr(name).map(|value| (element, value.trim().to_owned())),
            None => Some((element, element.text().collect::<String>().trim().to_owned())),
        };
        let within = self.within.iter().flat_map(move |css| element.select(css));
        within.chain(self.within.is_none().then_some(element)).filter_map(read)
    }

    pub(super) fn is_attribute(&self) -> bool {
        self.attribute.is_some()
    }
}

fn as_label(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches([':', ' ']).to_lowercase()
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.within.iter().try_for_each(|css| css.fmt(formatter))?;
        self.attribute.iter().try_for_each(|name| write!(formatter, "@{name}"))
    }
}
