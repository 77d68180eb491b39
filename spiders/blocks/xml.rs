//! Listings in XML, such as RSS feeds.

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use super::json;
use crate::model::{ParseError, Response};

/// Deeper elements than this aren't those of a listing.
const DEEPEST: usize = 64;

/// One element: the text of each element and attribute in it, by its path.
#[derive(Debug, Default)]
pub struct Entry(Vec<(String, String)>);

impl Entry {
    /// The texts at a path such as `link`, `author/name` or `enclosure@url`. An empty one is the element itself.
    pub fn texts<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(other, _)| other == path).map(|(_, text)| text.trim())
    }
}

/// Calls `visit` for each element at a path from the root, such as `rss/channel/item`. Prefixes are ignored. The
/// elements' parent must be there.
pub fn each(
    response: &Response,
    path: &str,
    mut visit: impl FnMut(&Entry) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    let invalid =
        |error: &dyn std::fmt::Display| ParseError::retry(format!("expected XML, but it is invalid: {error}"));
    let text = response.text()?;
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let wanted: Vec<String> = path.split('/').filter(|name| !name.is_empty()).map(str::to_owned).collect();
    let parent = &wanted[..wanted.len().saturating_sub(1)];
    let (mut names, mut texts) = (Vec::<String>::new(), Vec::<String>::new());
    let (mut entry, mut has_parent) = (Entry::default(), false);
    loop {
        let within = |names: &[String]| names.strip_prefix(&wanted[..]).map(|inner| inner.join("/"));
        let added = match reader.read_event().map_err(|error| invalid(&error))? {
            Event::Start(_) if names.len() == DEEPEST => return Err(invalid(&"it is nested too deeply")),
            Event::Start(tag) => {
                names.push(tag.local_name().as_ref().to_owned());
                texts.push(String::new());
                has_parent |= names == parent || names == wanted;
                let Some(path) = within(&names) else { continue };
                for attribute in tag.attributes().flatten() {
                    let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| invalid(&error))?;
                    entry.0.push((format!("{path}@{}", attribute.key.local_name().as_ref()), value.into_owned()));
                }
                continue;
            }
            Event::End(_) => {
                entry.0.extend(within(&names).zip(texts.pop()));
                if names == wanted {
                    visit(&std::mem::take(&mut entry))?;
                }
                names.pop();
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(name) => {
                let written = format!("&{};", name.xml10_content());
                unescape(&written).map_or_else(|_| written.clone(), |text| text.into_owned())
            }
            Event::Eof if !names.is_empty() => return Err(invalid(&"it is cut short")),
            Event::Eof => break,
            _ => continue,
        };
        texts.last_mut().into_iter().for_each(|text| text.push_str(&added));
    }
    if has_parent {
        return Ok(());
    }
    Err(ParseError::unexpected(format!(
        "expected XML with {}, but found {}",
        parent.join("/"),
        json::beginning(response)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Request;

    fn read(body: &'static str, place: &str) -> Result<Vec<String>, ParseError> {
        let response = Response::new(Request::get("https://example.com/".parse().unwrap()), 200, body);
        let mut found = Vec::new();
        each(&response, "rss/channel/item", |entry| {
            found.extend(entry.texts(place).map(str::to_owned));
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
    fn an_empty_feed_is_no_error_but_a_short_one_or_a_web_page_is() {
        assert!(read("<rss><channel/></rss>", "link").unwrap().is_empty());
        assert!(read("<rss><channel><item>", "link").is_err());
        assert!(read("<html><body>Down</body></html>", "link").is_err());
    }
}
