//! Requests: plain data, so that the journal can keep them.

use serde::{Deserialize, Serialize};
use url::Url;
use xxhash_rust::xxh3::Xxh3;

use super::{Checksum, FanOut, Formatter, Handling, formatters};

/// An HTTP request, or a local file, and how to treat its answer.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Request {
    /// The publisher's URL, even under a mirror.
    pub url: Url,
    /// The method, if it isn't GET.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Headers of its own. They are stored, so a secret belongs in the spider's [`Auth`](super::Auth) instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    /// The body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// The name of the file that its answer makes. With none, that is the URL's last segment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Formatter>,
    /// For a plain file, its folder within the crawl directory, with `/` between levels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// For a plain file, further folders below that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fan_out: Option<FanOut>,
    /// Other addresses of the same file, which are tried in order when one fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<Url>,
    /// The checksum that the source gives. An answer that differs is asked for again, and never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<Checksum>,
    /// The size in bytes that the source gives, which is checked likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Whether it is tried again after a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: Retry,
    /// Whether a redirect is a failure rather than followed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_redirects: bool,
    /// Statuses that are a known habit of the publisher here: counted, but no failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<u16>,
    /// A repeated request is dropped, by method, URL and body. Requests with different labels aren't repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Whether it stops working after a time, as a signed link or a form's state does. If it then fails, its parent
    /// is asked for again. Its label, if it has one, tells it apart in place of its URL and body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub perishable: bool,
    /// What the engine tells the middlewares about this attempt.
    #[serde(skip)]
    pub handling: Handling,
}

/// Whether a request is tried again after a failure.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// As the settings say.
    #[default]
    Usual,
    /// Not after an error status, which is this publisher's settled answer.
    NetworkOnly,
}

/// A request, and who handles its answer.
#[derive(Clone, Debug)]
pub struct Task<S> {
    /// What to ask.
    pub request: Request,
    /// With a step, the spider sees the whole body. With none, it streams to the pipeline as it arrives.
    pub step: Option<S>,
}

impl Request {
    /// A GET of `url`.
    pub fn get(url: Url) -> Self {
        Self {
            url,
            method: None,
            headers: Vec::new(),
            body: None,
            name: None,
            folder: None,
            fan_out: None,
            fallbacks: Vec::new(),
            checksum: None,
            size: None,
            retry: Retry::Usual,
            no_redirects: false,
            expected: Vec::new(),
            label: None,
            perishable: false,
            handling: Handling::default(),
        }
    }

    /// A POST to `url`, with no body.
    pub fn post(url: Url) -> Self {
        Self { method: Some("POST".to_owned()), ..Self::get(url) }
    }

    /// With a JSON body.
    pub fn json(self, body: &serde_json::Value) -> Self {
        Self { body: Some(body.to_string()), ..self }.header("Content-Type", "application/json")
    }

    /// With the body of a submitted form.
    pub fn form<K: AsRef<str>, V: AsRef<str>>(self, fields: impl IntoIterator<Item = (K, V)>) -> Self {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self { body: Some(body), ..self }.header("Content-Type", "application/x-www-form-urlencoded")
    }

    /// With this header, in place of any of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// With this query parameter, in place of any of that name. The other parameters keep their spelling.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let pair = url::form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish();
        let named = |text: &str| url::form_urlencoded::parse(text.as_bytes()).any(|(key, _)| key == name);
        let mut pairs: Vec<_> = self.url.query().unwrap_or_default().split('&').filter(|p| !p.is_empty()).collect();
        let position = pairs.iter().position(|other| named(other)).unwrap_or(pairs.len());
        pairs.retain(|other| !named(other));
        pairs.insert(position, &pair);
        let query = pairs.join("&");
        self.url.set_query(Some(&query));
        self
    }

    /// With this name, or rule for a name, for the file that its answer makes.
    pub fn named(self, name: impl Into<Formatter>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// As a task whose answer the spider parses, at `step`.
    pub fn then<S>(self, step: S) -> Task<S> {
        Task { request: self, step: Some(step) }
    }

    /// As a task whose answer is data, and goes straight to the pipeline.
    pub fn stored<S>(self) -> Task<S> {
        Task { request: self, step: None }
    }

    /// The method.
    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or("GET")
    }

    /// The name of the file that its answer makes, after its folders if it has any.
    pub fn file_name(&self) -> String {
        let name = match &self.name {
            // The file-name layer has settled it, and knows whether `.json` is due.
            Some(Formatter::Fixed(name)) => name.clone(),
            rule => rule.as_ref().unwrap_or(&formatters::components(-1)).file_name(&self.url),
        };
        let fanned = self.fan_out.iter().flat_map(|fan_out| fan_out.folders(&name));
        self.folder.iter().cloned().chain(fanned).map(|folder| folder + "/").collect::<String>() + &name
    }

    /// Whether it has a header of this name, in any letter case.
    pub(crate) fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    /// The host and port, by which requests are paced.
    pub fn host(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    /// What makes two requests the same. The journal stores it, so it must never change.
    pub fn key(&self) -> u128 {
        let mut parts = [self.method(), &self.url[..url::Position::AfterQuery], "", ""];
        parts[2] = self.body.as_deref().unwrap_or_default();
        match &self.label {
            Some(label) if self.perishable => parts = ["", "", "", label],
            Some(label) => parts[3] = label,
            None => {}
        }
        let mut hasher = Xxh3::new();
        for part in parts {
            hasher.update(part.as_bytes());
            hasher.update(b"\n");
        }
        hasher.digest128()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
