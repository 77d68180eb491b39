//! Listings in XML, such as RSS feeds, read in constant memory.

use std::fmt;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde::Deserialize;

use super::json;
use crate::model::{ParseError, Response};

/// Deeper elements than this aren't those of a listing.
const DEEPEST: usize = 64;

/// A way down through elements, such as `author/name`, `enclosure@url`, `*/item` or `link[rel=next]@href`. Prefixes
/// are ignored, and an empty one is the element itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Path {
    text: String,
    /// Each name, and the attribute and value that the element must have.
    steps: Vec<(String, Option<(String, String)>)>,
    attribute: Option<String>,
}

impl Path {
    /// A path that is written in a spider's code.
    pub fn new(text: &str) -> Result<Self, ParseError> {
        text.to_owned().try_into().map_err(ParseError::unexpected)
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = || format!("{text:?} isn't a path such as rss/channel/item or link[rel=next]@href");
        let local = |name: &str| {
            let is_name = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || "[]()@=/".contains(c));
            is_name.then(|| name.rsplit(':').next().unwrap_or(name).to_owned()).ok_or_else(wrong)
        };
        let (way, attribute) = match text.rsplit_once('@').filter(|(_, name)| !name.contains(']')) {
            Some((way, name)) => (way, Some(local(name)?)),
            None => (text.as_str(), None),
        };
        let (mut rest, mut steps) = (way.strip_prefix('/').unwrap_or(way), Vec::new());
        while !rest.is_empty() {
            let (name, mut after) = rest.split_at(rest.find(['/', '[']).unwrap_or(rest.len()));
            let mut test = None;
            if let Some(bracketed) = after.strip_prefix('[') {
                let inside;
                (inside, after) = bracketed.split_once(']').ok_or_else(wrong)?;
                let (key, value) = inside.trim_start_matches('@').split_once('=').ok_or_else(wrong)?;
                test = Some((local(key)?, value.trim_matches(['"', '\'']).to_owned()));
            }
            steps.push((local(name)?, test));
            rest = after.strip_prefix('/').unwrap_or(after);
        }
        Ok(Self { text, steps, attribute })
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// One element, and all that is in it.
#[derive(Debug, Default)]
pub struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    text: String,
    children: Vec<Element>,
}

impl Element {
    fn new(tag: &BytesStart<'_>) -> Result<Self, quick_xml::Error> {
        let attributes = tag.attributes().flatten().map(|attribute| {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            Ok((attribute.key.local_name().as_ref().to_owned(), value.into_owned()))
        });
        let attributes = attributes.collect::<Result<_, quick_xml::Error>>()?;
        Ok(Self { name: tag.local_name().as_ref().to_owned(), attributes, ..Self::default() })
    }

    /// The texts at a path from it.
    pub fn texts(&self, path: &Path) -> Vec<String> {
        let mut found = vec![self];
        for step in &path.steps {
            found = found.iter().flat_map(|parent| &parent.children).filter(|child| child.is(step)).collect();
        }
        found.into_iter().filter_map(|element| element.text_of(path)).collect()
    }

    /// Its own text, or the attribute with which `path` ends.
    pub fn text_of(&self, path: &Path) -> Option<String> {
        let text = path.attribute.as_ref().map_or(Some(&*self.text), |name| self.attribute(name));
        text.map(|text| text.trim().to_owned())
    }

    /// It as JSON: `@name` for each attribute, its children by name, and `#text`. A child with only text is that text.
    pub(super) fn members(&self) -> json::Object {
        #[derive(serde::Serialize)]
        #[serde(untagged)]
        enum Member<'a> {
            Text(&'a str),
            Object(json::Object),
        }
        let names: Vec<_> = self.attributes.iter().map(|(name, _)| format!("@{name}")).collect();
        let attributes = names.iter().zip(&self.attributes).map(|(name, (_, value))| (&**name, Member::Text(value)));
        let children = self.children.iter().map(|child| {
            let is_text = child.attributes.is_empty() && child.children.is_empty();
            (&*child.name, if is_text { Member::Text(child.text.trim()) } else { Member::Object(child.members()) })
        });
        // Its text includes its children's, so it is worth keeping only if it has some of its own.
        let letters = |element: &Self| element.text.chars().filter(|letter| !letter.is_whitespace()).count();
        let has_text = letters(self) > self.children.iter().map(letters).sum();
        let text = has_text.then(|| ("#text", Member::Text(self.text.trim())));
        json::Object::grouping(attributes.chain(children).chain(text))
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn is(&self, (name, test): &(String, Option<(String, String)>)) -> bool {
        (name == "*" || self.name == *name)
            && test.as_ref().is_none_or(|(key, value)| self.attribute(key) == Some(value))
    }
}

/// What it has, for a message.
impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attributes = self.attributes.iter().map(|(name, _)| format!("@{name}"));
        let parts: Vec<_> = attributes.chain(self.children.iter().map(|child| child.name.clone())).collect();
        write!(
            formatter,
            "<{}> with {}",
            self.name,
            if parts.is_empty() { "only text".into() } else { parts.join(", ") }
        )
    }
}

/// Calls `visit` for each element at a path from the root, such as `rss/channel/item`. Their parent must be there.
pub fn each(
    response: &Response,
    path: &Path,
    visit: impl FnMut(&Element) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    if walk(response, path, visit)? + 1 >= path.steps.len().max(2) {
        return Ok(());
    }
    Err(ParseError::unexpected(format!("expected XML with {path}, but found {}", json::beginning(response))))
}

/// Calls `visit` for each element at a path from the root, and says how many of the path's steps were there.
pub(super) fn walk(
    response: &Response,
    path: &Path,
    mut visit: impl FnMut(&Element) -> Result<(), ParseError>,
) -> Result<usize, ParseError> {
    let invalid = |error: &dyn fmt::Display| {
        ParseError::retry(format!("expected XML, but it is invalid ({error}), in {}", json::beginning(response)))
    };
    let mut reader = Reader::from_reader(response.text_reader()?);
    reader.config_mut().expand_empty_elements = true;
    // How many elements are open, how many of those follow the path, and the most that ever did.
    let (mut depth, mut on_path, mut reached) = (0, 0, 0);
    let (mut entry, mut entry_start, mut buffer) = (Vec::<Element>::new(), 0, Vec::new());
    loop {
        buffer.clear();
        let added = match reader.read_event_into(&mut buffer).map_err(|error| invalid(&error))? {
            Event::Start(_) if depth == DEEPEST => return Err(invalid(&"it is nested too deeply")),
            Event::Start(tag) => {
                depth += 1;
                if depth == on_path + 1 || !entry.is_empty() {
                    let element = Element::new(&tag).map_err(|error| invalid(&error))?;
                    if entry.is_empty() {
                        on_path += usize::from(path.steps.get(on_path).is_some_and(|step| element.is(step)));
                        (reached, entry_start) = (reached.max(on_path), reader.buffer_position());
                    }
                    entry.extend((on_path == path.steps.len()).then_some(element));
                }
                continue;
            }
            Event::End(_) => {
                depth -= 1;
                on_path = on_path.min(depth);
                match (entry.pop(), entry.last_mut()) {
                    (Some(_), _) if reader.buffer_position() - entry_start > response.max_value => {
                        return Err(ParseError::too_large(response.max_value));
                    }
                    (Some(element), Some(parent)) => {
                        parent.text.push_str(&element.text);
                        parent.children.push(element);
                    }
                    (Some(element), None) => visit(&element)?,
                    (None, _) => {}
                }
                continue;
            }
            Event::Eof if depth > 0 => return Err(invalid(&"it is cut short")),
            Event::Eof => return Ok(reached),
            _ if entry.is_empty() => continue,
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(name) => {
                let written = format!("&{};", name.xml10_content());
                unescape(&written).map_or_else(|_| written.clone(), |text| text.into_owned())
            }
            _ => continue,
        };
        entry.last_mut().into_iter().for_each(|element| element.text.push_str(&added));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Request;

    fn read(body: &'static str, place: &str) -> Result<Vec<String>, ParseError> {
        let response = Response::new(Request::get("https://example.com/".parse().unwrap()), 200, body);
        let mut found = Vec::new();
        each(&response, &Path::new("rss/channel/item")?, |entry| {
            found.extend(entry.texts(&Path::new(place)?));
            Ok(())
        })?;
        Ok(found)
    }

    #[test]
    fn only_the_items_are_read_with_their_escapes_undone() {
        let feed = "<rss><channel><link>own</link><item><link> a?b&amp;c </link><e url='x&lt;'/></item>
            <item><link><![CDATA[d&e]]></link></item></channel></rss>";
        assert_eq!(read(feed, "link").unwrap(), ["a?b&c", "d&e"]);
        assert_eq!(read(feed, "e@url").unwrap(), ["x<"]);
    }

    #[test]
    fn a_path_chooses_by_attribute_and_ignores_prefixes() {
        let feed = "<rss><channel><item><a:link rel='self' href='1'/><a:link rel='x/y' href='2'/>
            <title>A <b>bold</b> one</title></item></channel></rss>";
        assert_eq!(read(feed, "atom:link[@rel='x/y']@href").unwrap(), ["2"]);
        assert_eq!(read(feed, "title").unwrap(), ["A bold one"]);
        assert!(Path::new("//item").is_err() && Path::new("item[1]").is_err());
    }

    #[test]
    fn an_empty_feed_is_no_error_but_a_short_one_or_a_web_page_is() {
        assert!(read("<rss><channel/></rss>", "link").unwrap().is_empty());
        assert!(read("<rss><channel><item>", "link").is_err());
        assert!(read("<html><body>Down</body></html>", "link").is_err());
    }
}
