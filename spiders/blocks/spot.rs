//! One value of an answer, such as its next link or its count of pages, in any format.

use std::fmt;

use scraper::Html;
use serde::{Deserialize, Deserializer};

use super::html::{self, Place};
use super::json::{self, Pointer};
use super::request::TextOr;
use super::{Pattern, xml, yaml};
use crate::model::{ParseError, Response};

/// Where one value is in an answer. It is written as a JSON Pointer, or as a table: `{ css = "a.next@href" }`.
#[derive(Clone, Debug)]
pub struct Spot {
    /// Where to look.
    pub source: Source,
    /// The value is the first match of this there, or of its group.
    pub capture: Option<Pattern>,
}

/// The places that a [`Spot`] can be.
#[derive(Clone, Debug)]
pub enum Source {
    /// In JSON.
    Json(Pointer),
    /// In YAML.
    Yaml(Pointer),
    /// In XML.
    Xml(xml::Path),
    /// In a web page.
    Css(Place),
    /// The link with this text, in a web page.
    Link(String),
    /// The whole text, for `capture` to choose from.
    Text,
    /// The header of this name. For `Link`, that is its `rel="next"`.
    Header(String),
}

/// What is at a spot.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// Its text. For an array or object, that is how it starts.
    pub text: String,
    /// Where it leads, if it is a web page's link.
    pub href: Option<String>,
    /// Whether it is null, or empty text, or an empty array or object. A web page's element never is.
    pub is_empty: bool,
}

impl Seen {
    pub(super) fn of(text: String) -> Self {
        Self { is_empty: text.trim().is_empty(), text, href: None }
    }

    /// Whether it says "yes": it is neither empty nor `false`.
    pub fn is_set(&self) -> bool {
        !self.is_empty && self.text != "false"
    }
}

impl From<Source> for Spot {
    fn from(source: Source) -> Self {
        Self { source, capture: None }
    }
}

impl From<Pointer> for Spot {
    fn from(pointer: Pointer) -> Self {
        Source::Json(pointer).into()
    }
}

impl Spot {
    /// What is there, if anything is.
    pub fn see(&self, response: &Response) -> Result<Option<Seen>, ParseError> {
        let [seen] = Self::see_all(response, [Some(self)])?;
        Ok(seen)
    }

    /// What is at each of some spots. JSON is walked once for them all, and a web page parsed once.
    pub fn see_all<const N: usize>(
        response: &Response,
        spots: [Option<&Self>; N],
    ) -> Result<[Option<Seen>; N], ParseError> {
        let (mut seen, mut page) = (std::array::from_fn(|_| None), None);
        let spots = || spots.iter().enumerate().filter_map(|(index, spot)| Some((index, (*spot)?)));
        let in_json: Vec<_> = spots().filter(|(_, spot)| matches!(spot.source, Source::Json(_))).collect();
        let in_yaml: Vec<_> = spots().filter(|(_, spot)| matches!(spot.source, Source::Yaml(_))).collect();
        if !in_json.is_empty() {
            see_json(response, &in_json, &mut seen)?;
        }
        if !in_yaml.is_empty() {
            see_json(&yaml::as_json(response)?, &in_yaml, &mut seen)?;
        }
        for (index, spot) in spots().filter(|(_, spot)| spot.pointer().is_none()) {
            seen[index] = spot.look(response, &mut page)?;
        }
        Ok(seen)
    }

    /// An answer that is only the text there.
    pub fn extract(&self, response: &Response) -> Result<Response, ParseError> {
        let seen = self.see(response)?.ok_or_else(|| ParseError::unexpected(self.absent(response)))?;
        let mut part = Response { body: seen.text.into(), ..response.clone() };
        part.headers.insert("content-type", http::HeaderValue::from_static("text/plain; charset=utf-8"));
        Ok(part)
    }

    /// Its pointer, if it is in JSON or YAML.
    pub fn pointer(&self) -> Option<&Pointer> {
        match &self.source {
            Source::Json(pointer) | Source::Yaml(pointer) => Some(pointer),
            _ => None,
        }
    }

    /// The link that was seen there. An element's own text is none.
    pub fn href<'a>(&self, seen: &'a Seen) -> Result<&'a str, String> {
        let is_text = match &self.source {
            Source::Css(place) => !place.is_attribute() && self.capture.is_none() && !seen.text.contains("://"),
            Source::Json(_) | Source::Yaml(_) => {
                !seen.text.contains(['/', '?', '.']) || seen.text.starts_with(['{', '['])
            }
            _ => false,
        };
        let wrong = || format!("at {self}, expected a link, but found {}", json::excerpt(&seen.text));
        seen.href.as_deref().or((!is_text).then_some(&seen.text)).ok_or_else(wrong)
    }

    /// The failure of an answer that has nothing there.
    pub fn absent(&self, response: &Response) -> String {
        let found = match self.source {
            Source::Css(_) | Source::Link(_) => html::outline(response),
            Source::Header(_) => {
                format!("the headers {}", response.headers.keys().map(AsRef::as_ref).collect::<Vec<&str>>().join(", "))
            }
            _ => json::beginning(response),
        };
        format!("expected {self}, but there is none in {found}")
    }

    fn look(&self, response: &Response, page: &mut Option<Html>) -> Result<Option<Seen>, ParseError> {
        if page.is_none() && matches!(self.source, Source::Css(_) | Source::Link(_)) {
            *page = Some(html::parse(response)?);
        }
        let of_element = |element: scraper::ElementRef<'_>, text| {
            self.refine(Seen { text, href: element.attr("href").map(str::to_owned), is_empty: false })
        };
        Ok(match (&self.source, page) {
            (Source::Css(place), Some(page)) => place.find(page.root_element()).find_map(|(element, text)| {
                if place.is_attribute() { self.refine(Seen::of(text)) } else { of_element(element, text) }
            }),
            (Source::Link(text), Some(page)) => {
                html::link_by_text(page, text).and_then(|link| of_element(link, link.text().collect()))
            }
            (Source::Xml(path), _) => {
                let mut first = None;
                xml::walk(response, path, |element| {
                    first = first.take().or_else(|| self.refine(Seen::of(element.text_of(path)?)));
                    Ok(())
                })?;
                first
            }
            (Source::Header(name), _) => {
                let mut values = response.headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
                let is_link = name.eq_ignore_ascii_case("link") && self.capture.is_none();
                values
                    .find_map(|value| self.refine(Seen::of(if is_link { next_relation(value)? } else { value }.into())))
            }
            _ => self.refine(Seen::of(response.text()?)),
        })
    }

    fn refine(&self, seen: Seen) -> Option<Seen> {
        let Some(pattern) = &self.capture else { return Some(seen) };
        pattern.matches(&seen.text).next().map(|text| Seen::of(text.to_owned()))
    }
}

fn see_json(response: &Response, spots: &[(usize, &Spot)], seen: &mut [Option<Seen>]) -> Result<(), ParseError> {
    let pointers: Vec<_> = spots.iter().filter_map(|(_, spot)| spot.pointer()).collect();
    crate::json::select(response, &pointers, |found| {
        let (index, spot) = spots[found.pattern];
        if seen[index].as_ref().is_none_or(|earlier| earlier.is_empty) {
            let start = &found.text[..found.text.floor_char_boundary(400)];
            seen[index] = spot.refine(match found.scalar() {
                Some(text) => Seen::of(text),
                None if start == "null" => Seen::of(String::new()),
                None => Seen { text: start.into(), href: None, is_empty: matches!(start[1..].trim(), "]" | "}") },
            });
        }
        Ok(())
    })
    .map(drop)
}

/// The target in a `Link` header whose relation is `next`.
fn next_relation(header: &str) -> Option<&str> {
    let is_next = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        let mut relations = value.split([' ', '"', ',']);
        name.trim().eq_ignore_ascii_case("rel") && relations.any(|relation| relation.eq_ignore_ascii_case("next"))
    };
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(target, _)| target)
}

impl fmt::Display for Spot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Json(pointer) | Source::Yaml(pointer) => pointer.fmt(formatter),
            Source::Xml(path) => path.fmt(formatter),
            Source::Css(place) => place.fmt(formatter),
            Source::Link(text) => write!(formatter, "a link that reads {text:?}"),
            Source::Text => formatter.write_str("text"),
            Source::Header(name) => write!(formatter, "the header {name}"),
        }?;
        self.capture.iter().try_for_each(|Pattern(regex)| write!(formatter, " that matches {regex}"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    json: Option<Pointer>,
    yaml: Option<Pointer>,
    xml: Option<xml::Path>,
    css: Option<Place>,
    link: Option<String>,
    text: Option<Pattern>,
    header: Option<String>,
    capture: Option<Pattern>,
}

impl<'de> Deserialize<'de> for Spot {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Written { json, yaml, xml, css, link, text, header, capture } = match TextOr::deserialize(input)? {
            TextOr::Text(text) => return Pointer::try_from(text).map(Self::from).map_err(serde::de::Error::custom),
            TextOr::Table(written) => written,
        };
        let sources = [
            json.map(Source::Json),
            yaml.map(Source::Yaml),
            xml.map(Source::Xml),
            css.map(Source::Css),
            link.map(Source::Link),
            text.as_ref().map(|_| Source::Text),
            header.map(Source::Header),
        ];
        let mut given = sources.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(_), _) if text.is_some() && capture.is_some() => {
                Err(serde::de::Error::custom("text is a regular expression already, so it takes no capture"))
            }
            (Some(source), None) => Ok(Self { source, capture: text.or(capture) }),
            _ => Err(serde::de::Error::custom("a place takes one of json, yaml, xml, css, link, text and header")),
        }
    }
}
