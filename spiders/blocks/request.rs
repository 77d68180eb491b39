//! Requests with values filled in, and links that are safe to follow.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use url::Url;

use super::html::{Css, Form};
use super::template::escape_path;
use super::{Template, Unusable, Values};
use crate::model::formatters::{components, join};
use crate::model::{Formatter, Request};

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
    /// The fields of a form: its body, or what to change in the one that is submitted.
    pub form: BTreeMap<String, Template>,
    /// The name of the file that its answer makes.
    pub name: Option<Name>,
    /// Whether it stops working after a time, as a signed link does. A submitted form always does.
    pub perishable: bool,
}

impl RequestTemplate {
    /// This one, with whatever `changes` sets.
    pub fn changed(&self, changes: &Self) -> Self {
        let (base, changes) = (self.clone(), changes.clone());
        Self {
            url: changes.url.or(base.url),
            submit: changes.submit.or(base.submit),
            method: changes.method.or(base.method),
            query: base.query.into_iter().chain(changes.query).collect(),
            headers: base.headers.into_iter().chain(changes.headers).collect(),
            json: changes.json.or(base.json),
            form: base.form.into_iter().chain(changes.form).collect(),
            name: changes.name.or(base.name),
            perishable: changes.perishable || base.perishable,
        }
    }

    /// The names of the values that it takes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let name = self.name.iter().filter_map(|name| match name {
            Name::Template(template) => Some(template),
            Name::Rule(_) => None,
        });
        let tables = [&self.query, &self.headers, &self.form].into_iter().flat_map(BTreeMap::values);
        self.url.iter().chain(&self.json).chain(tables).chain(name).flat_map(Template::names)
    }

    /// Its URL, before `query` is set. `page` is where its values were found, if anywhere.
    pub fn address(&self, values: &Values, page: Option<&Url>) -> Result<Url, Unusable> {
        let text = self.url.as_ref().ok_or_else(|| Unusable::Missing("url".to_owned()))?.url(values)?;
        match page {
            Some(page) => link(page, &text),
            None => text.parse().map_err(|error| Unusable::Invalid(format!("{text:?} isn't a URL: {error}"))),
        }
    }

    /// The request for `url`.
    pub fn send(&self, url: Url, values: &Values) -> Result<Request, Unusable> {
        let request = match &self.json {
            Some(json) => Request { body: Some(json.json(values)?), ..Request::post(url) }
                .header("Content-Type", "application/json"),
            None if self.form.is_empty() => Request::get(url),
            None => Request::post(url).form(fill(&self.form, values)?),
        };
        self.finish(request, values)
    }

    /// The request that submits `form`.
    pub fn submit(&self, form: &Form, values: &Values) -> Result<Request, Unusable> {
        let changes = fill(&self.form, values)?;
        // The form's state changes with each visit, so it can't tell one submission from another.
        let label = Some(format!("{} {changes:?}", form.action));
        let form = changes.into_iter().fold(form.clone(), |form, (name, value)| form.with(name, value));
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
            let taken: Vec<_> = self.names().filter_map(|name| values.get(name)).map(|value| unsigned(value)).collect();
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
        Ok(())
    }
}

/// A link less its query, where a signature would be.
fn unsigned(link: &str) -> &str {
    link.split_once('?').map_or(link, |(path, _)| path)
}

fn fill<'a>(table: &'a BTreeMap<String, Template>, values: &Values) -> Result<Vec<(&'a str, String)>, Unusable> {
    table.iter().map(|(name, value)| Ok((name.as_str(), value.text(values)?))).collect()
}

/// How a file is named.
#[derive(Clone, Debug)]
pub enum Name {
    /// From values: `"page-{page}"`.
    Template(Template),
    /// From its URL: `{ segments = 2 }`, `{ parameters = ["page"] }`, or both.
    Rule(Formatter),
}

impl Name {
    fn formatter(&self, values: &Values) -> Result<Formatter, Unusable> {
        match self {
            Self::Template(template) => Ok(template.text(values)?.replace(['/', '\\'], "_").into()),
            Self::Rule(rule) => Ok(rule.clone()),
        }
    }
}

/// Written out, since an untagged enum would hide which key is mistyped.
impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Rule {
            segments: u8,
            parameters: Vec<String>,
        }
        Ok(match TextOr::<Rule>::deserialize(input)? {
            TextOr::Text(text) => Self::Template(text.as_str().into()),
            TextOr::Table(Rule { segments, parameters }) => {
                let path = (segments > 0).then(|| components(-isize::from(segments)));
                Self::Rule(join(path.into_iter().chain([Formatter::Parameters(parameters)])))
            }
        })
    }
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
