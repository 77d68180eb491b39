//! Web pages: CSS selectors, and forms as a browser submits them.

use std::fmt;
use std::ops::Deref;

use scraper::{ElementRef, Html, Selector};
use serde::Deserialize;
use url::Url;

use super::{json, link};
use crate::model::{ParseError, Request, Response};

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

fn summary(page: &Html) -> String {
    let links = page.root_element().descendent_elements().filter(|element| element.attr("href").is_some()).count();
    let words: Vec<_> = page.root_element().text().flat_map(str::split_whitespace).take(40).collect();
    format!("a page with {links} links that reads {:?}", json::excerpt(&words.join(" ")))
}

/// A place within an element: `td.name` for text, `a@href` for an attribute, and no selector for the element itself.
#[derive(Clone, Debug)]
pub(super) struct Place {
    within: Option<Css>,
    attribute: Option<String>,
}

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (css, attribute) = match text.rsplit_once('@').filter(|(_, name)| !name.contains(']')) {
            Some((css, name)) => (css.trim(), Some(name.to_owned())),
            None => (text.trim(), None),
        };
        Ok(Self { within: (!css.is_empty()).then(|| css.to_owned().try_into()).transpose()?, attribute })
    }
}

impl Place {
    pub(super) fn texts(&self, element: ElementRef<'_>) -> Vec<String> {
        let read = |element: ElementRef<'_>| match &self.attribute {
            Some(name) => element.attr(name).map(|value| value.trim().to_owned()),
            None => Some(element.text().collect::<String>().trim().to_owned()),
        };
        match &self.within {
            Some(css) => element.select(css).filter_map(read).collect(),
            None => read(element).into_iter().collect(),
        }
    }
}

/// A form, with the values that a browser would send.
#[derive(Clone, Debug)]
pub struct Form {
    /// Where it is sent.
    pub action: Url,
    /// Whether it is sent by POST, rather than in a query.
    pub is_post: bool,
    /// Its fields, in order.
    pub fields: Vec<(String, String)>,
}

impl Form {
    /// The first form in a response that matches `css`.
    pub fn find(response: &Response, css: &Css) -> Result<Self, ParseError> {
        let page = parse(response)?;
        let form = require(&page, css)?[0];
        let controls = form.descendent_elements().filter(|control| control.attr("disabled").is_none());
        let named =
            controls.filter_map(|control| Some((control.attr("name").filter(|name| !name.is_empty())?, control)));
        Ok(Self {
            action: link(&response.url, form.attr("action").unwrap_or_default())?,
            is_post: form.attr("method").is_some_and(|method| method.eq_ignore_ascii_case("post")),
            fields: named
                .flat_map(|(name, control)| sent(control).into_iter().map(move |v| (name.into(), v)))
                .collect(),
        })
    }

    /// With this field, in place of any of that name.
    pub fn with(mut self, name: &str, value: String) -> Self {
        self.fields.retain(|(other, _)| other != name);
        self.fields.push((name.to_owned(), value));
        self
    }

    /// The request that submits it.
    pub fn request(mut self) -> Request {
        if self.is_post {
            return Request::post(self.action).form(self.fields);
        }
        self.action.query_pairs_mut().clear().extend_pairs(self.fields);
        Request::get(self.action)
    }
}

/// The values that a control sends.
fn sent(control: ElementRef<'_>) -> Vec<String> {
    let value_or = |default: &str| vec![control.attr("value").unwrap_or(default).to_owned()];
    let kind = control.attr("type").unwrap_or_default().to_ascii_lowercase();
    match (control.value().name(), kind.as_str()) {
        ("input", "submit" | "image" | "reset") => Vec::new(),
        ("input", "checkbox" | "radio") if control.attr("checked").is_none() => Vec::new(),
        ("input", "checkbox" | "radio") => value_or("on"),
        ("input", _) => value_or(""),
        ("textarea", _) => vec![control.text().collect()],
        ("select", _) => {
            let options = || control.descendent_elements().filter(|option| option.value().name() == "option");
            let mut chosen: Vec<_> = options().filter(|option| option.attr("selected").is_some()).collect();
            if control.attr("multiple").is_none() {
                chosen = chosen.pop().or_else(|| options().next()).into_iter().collect();
            }
            let label = |option: &ElementRef<'_>| option.text().collect::<String>().trim().to_owned();
            chosen.iter().map(|option| option.attr("value").map_or_else(|| label(option), str::to_owned)).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_sends_what_a_browser_would() {
        let page = r#"<form method=POST action="../go"><input name=a><input type=submit name=b value=x>
            <input type=checkbox name=c><input type=checkbox name=d checked><textarea name=e>1 & 2</textarea>
            <select name=f><option>one<option value=2 selected>two</select><select name=g><option> first </select>"#;
        let response = Response::new(Request::get("https://example.com/a/b/".parse().unwrap()), 200, page);
        let request = Form::find(&response, &Css::new("form").unwrap()).unwrap().with("a", "z".into()).request();
        assert_eq!((request.method(), request.url.as_str()), ("POST", "https://example.com/a/go"));
        assert_eq!(request.body.unwrap(), "d=on&e=1+%26+2&f=2&g=first&a=z");
    }
}
