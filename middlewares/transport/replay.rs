//! Answers from a HAR file: one that `--record` wrote, or a browser.

use std::collections::HashMap;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::middlewares::{Vault, record};
use crate::model::{Cause, FileError, Request, Response};

/// Recorded exchanges. A request that was recorded twice gets its answers in order, then the last again.
pub struct Recording {
    exchanges: Vec<(Request, Answer)>,
    index: OnceLock<HashMap<String, (Vec<usize>, AtomicUsize)>>,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Bytes,
}

#[derive(Deserialize)]
struct Har {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    request: HarRequest,
    response: HarResponse,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HarRequest {
    method: String,
    url: String,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
struct HarResponse {
    status: i32,
    #[serde(default)]
    headers: Vec<Header>,
    content: Option<Content>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
struct Content {
    text: Option<String>,
    encoding: Option<String>,
}

impl Recording {
    /// The message of a request that wasn't recorded.
    pub const NO_ANSWER: &str = "the recording has no answer for it";

    /// Reads a HAR file.
    pub fn open(path: &Path) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(|error| format!("Can't read {}: {error}.", path.display()))?;
        Self::parse(&bytes).map_err(|error| format!("{} isn't a HAR file: {error}.", path.display()))
    }

    /// Reads the text of a HAR file.
    pub fn parse(har: &[u8]) -> Result<Self, String> {
        let text = encoding_rs::UTF_8.decode(har).0;
        let har: Har = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        let mut exchanges = Vec::new();
        for Entry { request, response } in har.log.entries {
            // A browser also records what it blocked or cancelled, with no status.
            let (Ok(url), Ok(status @ 200..)) = (Url::parse(&request.url), u16::try_from(response.status)) else {
                continue;
            };
            let Content { text, encoding } = response.content.unwrap_or_default();
            let body = match (text.unwrap_or_default(), encoding.as_deref()) {
                (text, Some("base64")) => BASE64_STANDARD.decode(text).map_err(|error| format!("{url}: {error}"))?,
                (text, _) => text.into_bytes(),
            };
            let header =
                |Header { name, value }| Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?));
            // A browser records a revalidated answer as a 304 with the body that it had.
            let status = if status == 304 && !body.is_empty() { 200 } else { status };
            let headers = response.headers.into_iter().filter_map(header).collect();
            let asked = Request {
                method: Some(request.method),
                body: request.post_data.and_then(|data| data.text),
                ..Request::get(url)
            };
            exchanges.push((asked, Answer { status, headers, body: body.into() }));
        }
        Ok(Self { exchanges, index: OnceLock::new() })
    }

    pub(super) fn answer(&self, request: Request, vault: &Vault) -> Result<Response, FileError> {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, (Vec<_>, _)>::new();
            for (position, (asked, _)) in self.exchanges.iter().enumerate() {
                index.entry(likeness(asked, vault)).or_default().0.push(position);
            }
            index
        });
        let found = index.get(&likeness(&request, vault)).and_then(|(positions, used)| {
            self.exchanges.get(*positions.get(used.fetch_add(1, Ordering::Relaxed)).or(positions.last())?)
        });
        let (_, answer) = found.ok_or_else(|| FileError::new(Cause::Request, Self::NO_ANSWER))?;
        if let Some(meter) = &request.handling.meter {
            meter.received.fetch_add(answer.body.len() as u64, Ordering::Relaxed);
        }
        Ok(Response { headers: answer.headers.clone(), ..Response::new(request, answer.status, answer.body.clone()) })
    }
}

/// What makes two requests the same to a server: escaping, the order of parameters, JSON's layout and secrets don't count.
fn likeness(request: &Request, vault: &Vault) -> String {
    let request = &record::as_recorded(request, vault);
    let pairs = |text: &str| {
        let mut pairs: Vec<_> = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        pairs.retain(|(name, _)| !vault.is_secret(name));
        pairs.sort();
        format!("{pairs:?}")
    };
    let body = request.body.as_deref().unwrap_or_default();
    let body = serde_json::from_str::<Value>(body).map_or_else(
        |_| pairs(body),
        |mut json| {
            json.sort_all_objects();
            json.to_string()
        },
    );
    let (url, method) = (&request.url, request.method().to_ascii_uppercase());
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    format!("{method} {}://{}{path} {} {body}", url.scheme(), request.host(), pairs(url.query().unwrap_or_default()))
}
