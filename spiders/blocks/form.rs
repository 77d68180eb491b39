//! Forms, as a browser submits them.

use std::borrow::Cow;

use encoding_rs::Encoding;
use scraper::ElementRef;
use url::{Url, form_urlencoded};

use super::html::{self, Css};
use super::link;
use crate::model::{ParseError, Request, Response, text};

/// A form, with the values that a browser would send.
#[derive(Clone, Debug)]
pub struct Form {
    /// Where it is sent.
    pub action: Url,
    /// Whether it is sent by POST, rather than in a query.
    pub is_post: bool,
    /// Its fields, in order.
    pub fields: Vec<(String, String)>,
    /// What its fields are sent in: usually its page's encoding.
    pub encoding: &'static Encoding,
    /// The key of the request for its page, which tells it from the same form on another.
    pub page: u128,
}

impl Form {
    /// The first form in a response that matches `css`. If a button matches, it is its form, with that button pressed.
    pub fn find(response: &Response, css: &Css) -> Result<Self, ParseError> {
        let page = html::parse(response)?;
        let chosen = html::require(&page, css)?[0];
        let mut around = [chosen].into_iter().chain(chosen.ancestors().filter_map(ElementRef::wrap));
        let form = around.find(|element| element.value().name() == "form");
        let form = form.ok_or_else(|| ParseError::unexpected(format!("expected a form, but {css} is outside any")))?;
        let controls = form.descendent_elements().filter(|control| control.attr("disabled").is_none());
        let named =
            controls.filter_map(|control| Some((control.attr("name").filter(|name| !name.is_empty())?, control)));
        let fields = named.flat_map(|(name, control)| sent(name, control, control == chosen));
        let stated = |name: &str| chosen.attr(&format!("form{name}")).or(form.attr(name));
        let accepted = form.attr("accept-charset").and_then(|label| text::named(label).ok());
        Ok(Self {
            action: match stated("action").filter(|action| !action.trim().is_empty()) {
                Some(action) => link(&html::base(response), action)?,
                None => response.url.clone(),
            },
            is_post: stated("method").is_some_and(|method| method.eq_ignore_ascii_case("post")),
            fields: fields.collect(),
            encoding: accepted.unwrap_or(response.encoding()?),
            page: response.request.key(),
        })
    }

    /// The form that was submitted to get this response, to submit again.
    pub fn answered_by(response: &Response) -> Result<Self, ParseError> {
        let (request, encoding) = (&response.request, response.encoding()?);
        let decode = |text: &str| {
            let bytes: Vec<_> = percent_encoding::percent_decode_str(&text.replace('+', " ")).collect();
            encoding.output_encoding().decode_without_bom_handling(&bytes).0.into_owned()
        };
        let pairs = request.body.as_deref().or(request.url.query()).unwrap_or_default().split('&');
        let fields = pairs.filter_map(|pair| pair.split_once('=')).map(|(name, value)| (decode(name), decode(value)));
        let (action, is_post) = (request.url.clone(), request.body.is_some());
        Ok(Self { action, is_post, fields: fields.collect(), encoding, page: request.key() })
    }

    /// With this field, in place of any of that name.
    pub fn with(mut self, name: &str, value: String) -> Self {
        self.fields.retain(|(other, _)| other != name);
        self.fields.push((name.to_owned(), value));
        self
    }

    /// The request that submits it.
    pub fn request(mut self) -> Request {
        let encoded = encode(&self.fields, self.encoding);
        if self.is_post {
            return Request { body: Some(encoded), ..Request::post(self.action).form::<&str, &str>([]) };
        }
        self.action.set_query(Some(&encoded));
        Request::get(self.action)
    }
}

/// Fields as a query or a form's body has them.
pub(super) fn encode(fields: &[(impl AsRef<str>, String)], encoding: &'static Encoding) -> String {
    let to_bytes: &dyn Fn(&str) -> Cow<'_, [u8]> = &|text| encoding.encode(text).0;
    let pairs = fields.iter().map(|(name, value)| (name.as_ref(), value));
    form_urlencoded::Serializer::new(String::new()).encoding_override(Some(to_bytes)).extend_pairs(pairs).finish()
}

/// The fields that a control sends.
fn sent(name: &str, control: ElementRef<'_>, is_pressed: bool) -> Vec<(String, String)> {
    let value_or = |default: &str| vec![control.attr("value").unwrap_or(default).to_owned()];
    let kind = control.attr("type").unwrap_or_default().to_ascii_lowercase();
    let values = match (control.value().name(), kind.as_str()) {
        ("input", "image") if is_pressed => {
            return ["x", "y"].map(|axis| (format!("{name}.{axis}"), "0".into())).into();
        }
        ("input", "submit") | ("button", _) if is_pressed => value_or(""),
        ("input", "submit" | "image" | "reset" | "button") => Vec::new(),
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
    };
    values.into_iter().map(|value| (name.to_owned(), value)).collect()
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
