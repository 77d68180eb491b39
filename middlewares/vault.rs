//! A crawl's secrets. They live only here, in memory, and go only to the site that they came with.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Body, Cause, FileError, Request};

/// What stands for a secret wherever one would be written.
pub const OMITTED: &str = "__OMIT__";

const SECRET_HEADERS: [&str; 4] = ["authorization", "cookie", "x-api-key", "x-auth-token"];
const USER_INFO: &str = "user:password";
/// A shorter secret is masked only beside its name, as it could be an ordinary word.
pub(super) const DISTINCTIVE: usize = 12;

/// Holds the secrets taken out of requests, and masks them in text.
#[derive(Default)]
pub struct Vault {
    parameters: Vec<String>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// By site and name: the first value seen.
    usual: HashMap<(String, String), Secret>,
    /// By request and name: a value that differs from the usual one, as in a signed link.
    particular: HashMap<(u128, String), String>,
    /// Credentials and tokens, which belong to no request.
    loose: HashSet<String>,
    trusted: HashSet<String>,
    /// Whether a request may go without its secrets.
    needless: bool,
}

struct Secret {
    value: String,
    /// Whether the user gave it, so that a resumed crawl will have it again.
    given: bool,
}

impl Vault {
    /// A vault for which these query parameters are secret, in any letter case.
    pub fn new(parameters: &[String]) -> Self {
        Self { parameters: parameters.to_vec(), held: Mutex::default() }
    }

    /// Whether a parameter of this name is secret.
    pub fn is_secret(&self, name: &str) -> bool {
        let name = percent_decode_str(name).decode_utf8_lossy();
        self.parameters.iter().any(|secret| secret.eq_ignore_ascii_case(&name))
    }

    /// Whether a spider's argument is a secret, as itself or as the query parameter that `qs:` makes of it.
    pub(crate) fn is_secret_argument(&self, name: &str) -> bool {
        self.is_secret(name.strip_prefix("qs:").unwrap_or(name))
    }

    /// The names of the secret parameters.
    pub(super) fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// Whether a header of this name, in a request or an answer, is secret.
    pub(super) fn is_secret_header(&self, name: &str) -> bool {
        is_secret_header(name) || name.eq_ignore_ascii_case("set-cookie") || self.is_secret(name)
    }

    /// The secrets that could turn up anywhere: credentials, tokens, and each site's usual ones.
    pub(super) fn secrets(&self) -> Vec<String> {
        let held = self.held.lock();
        let usual = held.usual.iter().flat_map(|((_, name), Secret { value, .. })| match name.as_str() {
            USER_INFO => [value.rsplit(':').find(|part| !part.is_empty()).map(str::to_owned), Some(basic(value))],
            // What follows a scheme, such as `Bearer`.
            _ => [Some(value.clone()), value.split_once(' ').map(|(_, token)| token.to_owned())],
        });
        usual.flatten().chain(held.loose.iter().cloned()).filter(|secret| !secret.is_empty()).collect()
    }

    /// Lets requests go without the secrets that are masked in them, as a recording needs none.
    pub(super) fn do_without(&self) {
        self.held.lock().needless = true;
    }

    /// Lets the site of `url` be sent the spider's credentials.
    pub(super) fn trust(&self, url: &Url) {
        self.held.lock().trusted.insert(site(url));
    }

    pub(super) fn trusts(&self, url: &Url) -> bool {
        self.held.lock().trusted.contains(&site(url))
    }

    /// Notes a value to mask in any text.
    pub fn remember(&self, secret: &str) {
        if !secret.is_empty() && secret != OMITTED {
            self.held.lock().loose.insert(secret.to_owned());
        }
    }

    /// Replaces the secrets in a request with [`OMITTED`], and keeps them.
    pub fn conceal(&self, request: &mut Request) {
        let mut taken = Vec::new();
        if !request.url.username().is_empty() || request.url.password().is_some() {
            let pair = format!("{}:{}", request.url.username(), request.url.password().unwrap_or_default());
            taken.push((USER_INFO.to_owned(), pair));
            request.url.set_username("").and(request.url.set_password(None)).ok();
        }
        self.replace(request, |name, value| {
            if value != OMITTED {
                taken.push((name.to_owned(), value.to_owned()));
            }
            OMITTED.to_owned()
        });
        if taken.is_empty() {
            return;
        }
        let (mut held, given) = (self.held.lock(), request.handling.first);
        let mut particular = Vec::new();
        for (name, value) in taken {
            let first = || Secret { value: value.clone(), given };
            let usual = held.usual.entry((site(&request.url), name.clone())).or_insert_with(first);
            // Only the response that held it can give it again.
            request.perishable |= !given && (!usual.given || usual.value != value);
            if usual.value != value {
                particular.push((name, value));
            }
        }
        let key = request.key();
        held.particular.extend(particular.into_iter().map(|(name, value)| ((key, name), value)));
    }

    /// Puts back what [`Vault::conceal`] took.
    pub(super) fn reveal(&self, mut request: Request) -> Result<Request, FileError> {
        let (held, key, site) = (self.held.lock(), request.key(), site(&request.url));
        let find = |name: &str| {
            let usual = || held.usual.get(&(site.clone(), name.to_owned())).map(|secret| &secret.value);
            held.particular.get(&(key, name.to_owned())).or_else(usual).cloned()
        };
        let mut missing = None;
        self.replace(&mut request, |name, value| {
            if value != OMITTED || held.needless {
                return value.to_owned();
            }
            find(name).unwrap_or_else(|| {
                missing = Some(name.to_owned());
                String::new()
            })
        });
        if let Some(name) = missing {
            let message = format!("its {name} is a secret, which isn't stored: give it again in the command");
            return Err(FileError::new(Cause::Request, message));
        }
        Ok(match find(USER_INFO) {
            Some(pair) => request.header("Authorization", format!("Basic {}", basic(&pair))),
            None => request,
        })
    }

    /// Removes from a request that was redirected to another site whatever was a secret of `origin`'s.
    pub(super) fn withhold(&self, request: &mut Request, origin: &Url) {
        let (from, to) = (site(origin), site(&request.url));
        if from == to {
            return;
        }
        request.headers.retain(|(name, _)| !is_secret_header(name));
        let held = self.held.lock();
        // The same host over TLS is no stranger.
        let upgraded = to.replacen("https:", "http:", 1) == from;
        let ours = |name: &str| held.usual.get(&(from.clone(), name.to_owned())).map(|secret| secret.value.as_str());
        let Some(query) = request.url.query().filter(|_| !upgraded) else { return };
        let leaks = |pair: &&str| {
            let (name, value) = pair.split_once('=').unwrap_or_default();
            self.is_secret(name) && (value == OMITTED || ours(name) == Some(value) || held.loose.contains(value))
        };
        let kept = query.split('&').filter(|pair| !leaks(pair)).collect::<Vec<_>>().join("&");
        request.url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
    }

    /// `text` without the secrets that this vault has seen.
    pub fn mask_text(&self, text: &str) -> String {
        let held = self.held.lock();
        let mut text = text.to_owned();
        for ((_, name), Secret { value, .. }) in &held.usual {
            text = match name.as_str() {
                USER_INFO => text.replace(&format!("{}@", value.trim_end_matches(':')), ""),
                _ => text.replace(&format!("{name}={value}"), &format!("{name}={OMITTED}")),
            };
        }
        let values = held.usual.values().map(|secret| &secret.value).chain(&held.loose);
        values.filter(|value| value.len() >= DISTINCTIVE).fold(text, |text, value| text.replace(value, OMITTED))
    }

    /// Whether a body repeats a secret that this vault has seen.
    pub(super) fn appears_in(&self, body: &Body) -> std::io::Result<bool> {
        const CHUNK: u64 = 1 << 20;
        let secrets: Vec<_> = {
            let held = self.held.lock();
            let telling = |((_, name), Secret { value, .. }): (&(String, String), &Secret)| match value.len() {
                ..DISTINCTIVE if name != USER_INFO => format!("{name}={value}"),
                ..DISTINCTIVE => format!("{}@", value.trim_end_matches(':')),
                _ => value.clone(),
            };
            let loose = held.loose.iter().filter(|value| value.len() >= DISTINCTIVE).cloned();
            // Signed links have too many values to look for each.
            let signed: HashSet<_> = held.particular.keys().map(|(_, name)| name).collect();
            let spelt = held.usual.iter().map(telling).chain(loose).chain(signed.iter().map(|name| format!("{name}=")));
            spelt.flat_map(|text| [percent_decode_str(&text).collect(), text.into_bytes()]).collect()
        };
        let Some(longest) = secrets.iter().map(Vec::len).max() else { return Ok(false) };
        let (mut reader, mut window) = (body.reader()?, Vec::new());
        while reader.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
            if secrets.iter().any(|secret| memchr::memmem::find(&window, secret).is_some()) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(longest));
        }
        Ok(false)
    }

    /// Gives `change` the name and spelling of each secret in the query, form and headers, and writes what it returns.
    fn replace(&self, request: &mut Request, mut change: impl FnMut(&str, &str) -> String) {
        let mut in_pairs = |pairs: &str| {
            let secret = |pair: &'_ str| pair.split_once('=').is_some_and(|(n, v)| !v.is_empty() && self.is_secret(n));
            pairs.split('&').any(secret).then(|| {
                let changed = pairs.split('&').map(|pair| match pair.split_once('=') {
                    Some((name, value)) if secret(pair) => format!("{name}={}", change(name, value)),
                    _ => pair.to_owned(),
                });
                changed.collect::<Vec<_>>().join("&")
            })
        };
        if let Some(query) = request.url.query().and_then(&mut in_pairs) {
            request.url.set_query(Some(&query));
        }
        let is_form = request.headers.iter().any(|(_, value)| value.starts_with("application/x-www-form-urlencoded"));
        if let Some(body) = request.body.as_deref().filter(|_| is_form).and_then(in_pairs) {
            request.body = Some(body);
        }
        for (name, value) in request.headers.iter_mut().filter(|(name, _)| is_secret_header(name)) {
            *value = change(name, value);
        }
    }
}

/// A URL's `user:password`, as basic authentication sends it.
fn basic(pair: &str) -> String {
    BASE64_STANDARD.encode(percent_decode_str(pair).collect::<Vec<_>>())
}

fn is_secret_header(name: &str) -> bool {
    SECRET_HEADERS.iter().any(|secret| secret.eq_ignore_ascii_case(name))
}

/// The scheme, host and port. Publishers link to themselves with and without `www.`.
fn site(url: &Url) -> String {
    let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
    format!("{}://{}", url.scheme(), host.strip_prefix("www.").unwrap_or(host))
}
