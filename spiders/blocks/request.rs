//! Requests with values filled in, and links that are safe to follow.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use url::Url;

use super::html::{Css, Form};
use super::template::escape_path;
use super::{Click, Name, Template, Unusable, Values, form};
use crate::model::{FanOut, Request, text};

const FORM: &str = "application/x-www-form-urlencoded";

/// The absolute URL of a link on the page at `base`. Only a local page may link to a local file.
pub fn link(base: &Url, href: &str) -> Result<Url, Unusable> {
    match base.join(href.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") || url.scheme() == base.scheme() => Ok(url),
        Ok(_) => Err(Unusable::Invalid(format!("the link {href:?} isn't an http or https URL"))),
        Err(error) => Err(Unusable::Invalid(format!("the link {href:?} isn't a URL: {error}"))),
    }
}

/// `base`, less its query, with one more segment in its path.
pub fn with_segment(base: &Url, segment: &str) -> Result<Url, Unusable> {
    let folder = base[..url::Position::AfterPath].trim_end_matches('/');
    link(base, &format!("{folder}/{}", escape_path(segment, false)?))
}

/// A request in which any text may take [`Values`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestTemplate {
    /// Where to send it. It may be relative to the page that gave its values.
    pub url: Option<Template>,
    /// In place of a URL: a local file, relative to the working directory.
    pub path: Option<Template>,
    /// In place of a URL: the link to follow, on the page that gave its values.
    pub click: Option<Click>,
    /// In place of a URL: the form to submit, on the page that gave its values.
    pub submit: Option<Css>,
    /// The method. By default it is POST with a body, and GET without.
    pub method: Option<String>,
    /// Query parameters to set. One that lacks a value, such as an argument that wasn't given, is left out.
    pub query: BTreeMap<String, Template>,
    /// Headers.
    pub headers: BTreeMap<String, Template>,
    /// A JSON body.
    pub json: Option<Template>,
    /// Any other body. Its values are escaped as the `Content-Type` among the headers demands.
    pub body: Option<Template>,
    /// The fields of a form: its body, or what to change in the one that is submitted.
    pub form: BTreeMap<String, Template>,
    /// The name of the file that its answer makes.
    pub name: Option<Name>,
    /// The folder of a plain file.
    pub folder: Option<Template>,
    /// Further folders below that one.
    pub fan_out: Option<FanOut>,
    /// Other addresses of the same file, relative to its own. One that lacks a value is left out.
    pub fallbacks: Vec<Template>,
    /// The answer's checksum, where there is a value for it.
    pub checksum: Option<Template>,
    /// The answer's size in bytes, where there is a value for it.
    pub size: Option<Template>,
    /// Statuses that are a known habit of the publisher here: counted, but no failure.
    pub expected: Vec<u16>,
    /// The encoding of its form's fields, and of its answer if that is a listing, whatever the answer declares.
    #[serde(deserialize_with = "encoding")]
    pub encoding: Option<&'static Encoding>,
    /// Whether it stops working after a time, as a signed link does. A click or a submission always does.
    pub perishable: bool,
}

fn encoding<'de, D: Deserializer<'de>>(input: D) -> Result<Option<&'static Encoding>, D::Error> {
    let named = text::named(&String::deserialize(input)?);
    named.map(Some).map_err(|cause| serde::de::Error::custom(format!("encoding {cause}")))
}

impl RequestTemplate {
    /// This one, with whatever `changes` sets.
    pub fn changed(&self, changes: &Self) -> Self {
        let (mut base, changes) = (self.clone(), changes.clone());
        if changes.targets() > 0 {
            base.form.retain(|_, _| base.submit.is_none() || changes.submit.is_some());
            (base.url, base.path, base.click, base.submit) = (changes.url, changes.path, changes.click, changes.submit);
        }
        Self {
            method: changes.method.or(base.method),
            query: base.query.into_iter().chain(changes.query).collect(),
            headers: base.headers.into_iter().chain(changes.headers).collect(),
            json: changes.json.or(base.json),
            body: changes.body.or(base.body),
            form: base.form.into_iter().chain(changes.form).collect(),
            name: changes.name.or(base.name),
            folder: changes.folder.or(base.folder),
            fan_out: changes.fan_out.or(base.fan_out),
            fallbacks: if changes.fallbacks.is_empty() { base.fallbacks } else { changes.fallbacks },
            checksum: changes.checksum.or(base.checksum),
            size: changes.size.or(base.size),
            expected: [base.expected, changes.expected].concat(),
            encoding: changes.encoding.or(base.encoding),
            perishable: changes.perishable || base.perishable,
            ..base
        }
    }

    /// How many of `url`, `path`, `click` and `submit` it has.
    pub fn targets(&self) -> usize {
        [self.url.is_some(), self.path.is_some(), self.click.is_some(), self.submit.is_some()]
            .map(usize::from)
            .iter()
            .sum()
    }

    /// Whether it is made by a page's link or form.
    pub fn starts_from_page(&self) -> bool {
        self.click.is_some() || self.submit.is_some()
    }

    /// The names of the values that it takes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let optional = self.fallbacks.iter().chain(&self.checksum).chain(&self.size);
        self.required_names().chain(optional.flat_map(Template::names))
    }

    /// The names of the values that it can't do without.
    pub fn required_names(&self) -> impl Iterator<Item = &str> {
        let name = self.name.iter().filter_map(|name| match name {
            Name::Template(template) => Some(template),
            Name::Rule(_) => None,
        });
        self.sent_names().chain(name.chain(&self.folder).flat_map(Template::names))
    }

    /// The names of the values that reach the server.
    pub fn sent_names(&self) -> impl Iterator<Item = &str> {
        let tables = [&self.query, &self.headers, &self.form].into_iter().flat_map(BTreeMap::values);
        let texts = [&self.url, &self.path, &self.json, &self.body].into_iter().flatten();
        texts.chain(self.click.iter().filter_map(Click::text)).chain(tables).flat_map(Template::names)
    }

    /// Its URL, before `query` is set. `page` is where its values were found, if anywhere.
    pub fn address(&self, values: &Values, page: Option<&Url>) -> Result<Url, Unusable> {
        let text = match (&self.url, &self.path) {
            (Some(url), _) => url.url(values)?,
            (None, Some(path)) => {
                let path = path.text(values)?;
                let url = std::path::absolute(&path).ok().and_then(|path| Url::from_file_path(path).ok());
                url.ok_or_else(|| Unusable::Invalid(format!("{path:?} isn't a path")))?.into()
            }
            (None, None) => return Err(Unusable::Missing("url".to_owned())),
        };
        match page {
            Some(page) => link(page, &text),
            None => text.parse().map_err(|error| Unusable::Invalid(format!("{text:?} isn't a URL: {error}"))),
        }
    }

    /// The request for `url`.
    pub fn send(&self, url: Url, values: &Values) -> Result<Request, Unusable> {
        let stated = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let (media, body) = match (&self.json, &self.body) {
            (Some(json), _) => ("application/json", json.json(values)?),
            (_, Some(body)) => {
                ("text/plain; charset=utf-8", body.document(stated.map_or("", |(_, media)| media.start()), values)?)
            }
            _ if self.form.is_empty() => return self.finish(Request::get(url), values),
            _ => (FORM, form::encode(&fill(&self.form, values)?, self.encoding.unwrap_or(UTF_8))),
        };
        self.finish(Request { body: Some(body), ..Request::post(url) }.header("Content-Type", media), values)
    }

    /// The request that submits `form`.
    pub fn submit(&self, form: &Form, values: &Values) -> Result<Request, Unusable> {
        // The form's state changes with each visit, so it can't tell one submission from another.
        let taken: Vec<_> = self.sent_names().map(|name| values.get(name)).collect();
        let label = Some(format!("{:x} {taken:?}", form.page));
        let form = Form { encoding: self.encoding.unwrap_or(form.encoding), ..form.clone() };
        let form = fill(&self.form, values)?.into_iter().fold(form, |form, (name, value)| form.with(name, value));
        self.finish(Request { perishable: true, label, ..form.request() }, values)
    }

    /// A GET of a link as it was given, with this request's headers and name.
    pub fn follow(&self, url: Url, values: &Values) -> Result<Request, Unusable> {
        let mut request = Request::get(url);
        self.dress(&mut request, values)?;
        Ok(request)
    }

    fn finish(&self, mut request: Request, values: &Values) -> Result<Request, Unusable> {
        for (name, value) in &self.query {
            if let Ok(value) = value.text(values) {
                request = request.query(name, &value);
            }
        }
        request.method = self.method.as_deref().map(str::to_uppercase).or(request.method);
        if self.perishable && request.label.is_none() {
            let taken: Vec<_> =
                self.required_names().filter_map(|name| values.get(name)).map(|value| unsigned(value)).collect();
            request.label = Some(format!("{} {taken:?}", unsigned(request.url.as_str())));
            request.perishable = true;
        }
        self.dress(&mut request, values)?;
        Ok(request)
    }

    fn dress(&self, request: &mut Request, values: &Values) -> Result<(), Unusable> {
        for (name, value) in fill(&self.headers, values)? {
            if value.contains(char::is_control) {
                return Err(Unusable::Invalid(format!("{value:?} can't be sent in the header {name}")));
            }
            request.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
            request.headers.push((name.to_owned(), value));
        }
        request.name = self.name.as_ref().map(|name| name.formatter(values)).transpose()?;
        request.folder = self.folder.as_ref().map(|folder| folder.path(values)).transpose()?;
        request.fan_out = self.fan_out;
        request.expected.clone_from(&self.expected);
        let is_given =
            |text: &&Template| text.names().all(|name| values.get(name).is_some_and(|v| !v.trim().is_empty()));
        for fallback in self.fallbacks.iter().filter(is_given) {
            request.fallbacks.push(link(&request.url, &fallback.url(values)?)?);
        }
        if let Some(checksum) = self.checksum.as_ref().filter(is_given) {
            request.checksum = Some(checksum.text(values)?.parse().map_err(Unusable::Invalid)?);
        }
        if let Some(size) = self.size.as_ref().filter(is_given) {
            let size = size.text(values)?;
            let wrong = |_| Unusable::Invalid(format!("the size {size:?} isn't a number of bytes"));
            request.size = Some(size.trim().parse().map_err(wrong)?);
        }
        Ok(())
    }
}

/// A link less the parameters that sign it. The others stay, since they may be all that tells two files apart.
fn unsigned(link: &str) -> String {
    static SIGNING: LazyLock<Regex> = LazyLock::new(|| {
        let names =
            r"x-amz-.+|x-goog-.+|\w*(sig|signature|token|accessid|accesskeyid)|exp|expir\w+|policy|hmac|sk?[et]";
        Regex::new(&format!("(?i)^({names})=")).expect("the pattern is valid")
    });
    let (path, query) = link.split_once('?').unwrap_or((link, ""));
    query.split('&').filter(|pair| !SIGNING.is_match(pair)).fold(path.to_owned(), |kept, pair| kept + "&" + pair)
}

fn fill<'a>(table: &'a BTreeMap<String, Template>, values: &Values) -> Result<Vec<(&'a str, String)>, Unusable> {
    table.iter().map(|(name, value)| Ok((name.as_str(), value.text(values)?))).collect()
}

/// A setting that has a short form, as text, and a long one, as a table.
pub(super) enum TextOr<T> {
    Text(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("text or a table")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(TextOr::Table)
            }
        }
        input.deserialize_any(Either(std::marker::PhantomData))
    }
}
