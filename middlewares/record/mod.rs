//! Saves each exchange in a HAR file, without its secrets.

mod file;
mod mask;

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use jiff::Timestamp;
use serde_json::{Value, json};
use tower::ServiceExt;

pub use file::Recorder;
use mask::Mask;

use super::{Middleware, OMITTED, Vault};
use crate::model::{Auth, Body, Cause, Fetcher, FileError, Request, Response, TokenAuth};

/// A larger body is streamed, as Base64.
const LARGEST_TEXT: u64 = 16 << 20;
/// The request headers whose values are saved. Any other may hold a credential.
const HARMLESS: [&str; 4] = ["accept", "accept-language", "content-type", "x-requested-with"];
/// They describe the body as it was sent, not as it is saved.
const OF_TRANSFER: [&str; 4] = ["content-encoding", "content-length", "content-range", "transfer-encoding"];

/// Gives a [`Recorder`] every exchange with the web, but those for robots.txt.
#[derive(Clone)]
pub struct RecordLayer {
    recorder: Arc<Recorder>,
    token: Option<TokenAuth>,
    vault: Arc<Vault>,
}

impl RecordLayer {
    /// For a spider that sends its credentials in the way that `auth` says.
    pub fn new(recorder: Arc<Recorder>, auth: Option<&Auth>, vault: Arc<Vault>) -> Self {
        let token = if let Some(Auth::Token(token)) = auth { Some(token.clone()) } else { None };
        Self { recorder, token, vault }
    }

    fn save(&self, response: &Response, started: Timestamp, time: Duration) -> io::Result<()> {
        // The auth layer learns of a new token only after this one has seen it.
        let exchange = self.token.as_ref().filter(|token| token.url == response.request.url);
        exchange.and_then(|token| token.find(response)).inspect(|token| self.vault.remember(token));
        let mask = Mask::new(&self.vault)?;
        let entry = json!({
            "startedDateTime": started,
            "time": time.as_millis(),
            "cache": {},
            "timings": {"send": 0, "wait": time.as_millis(), "receive": 0},
            "request": request(&response.request, &mask),
        });
        let reason = http::StatusCode::from_u16(response.status).ok().and_then(|status| status.canonical_reason());
        let head = json!({
            "status": response.status,
            "statusText": reason.unwrap_or_default(),
            "httpVersion": "",
            "cookies": [],
            "headers": self.headers(response, &mask),
            "redirectURL": mask.text(response.header("location").unwrap_or_default()),
            "headersSize": -1,
            "bodySize": -1,
        });
        let body = masked(response, &mask)?;
        let content = json!({"size": body.len(), "mimeType": response.header("content-type").unwrap_or_default()});
        self.recorder.add(|out| {
            write!(out, r#"{},"response":{},"content":{},"#, unclosed(&entry), unclosed(&head), unclosed(&content))?;
            write_body(&body, out)?;
            out.write_all(b"}}}")
        })
    }

    fn headers(&self, response: &Response, mask: &Mask) -> Vec<Value> {
        let kept = response.headers.iter().filter(|(name, _)| !OF_TRANSFER.contains(&name.as_str()));
        kept.map(|(name, value)| match name.as_str() {
            name if self.vault.is_secret_header(name) => pair(name, OMITTED),
            name => pair(name, &mask.text(&String::from_utf8_lossy(value.as_bytes()))),
        })
        .collect()
    }
}

impl Middleware for RecordLayer {
    async fn handle(&self, mut request: Request, next: Fetcher) -> Result<Response, FileError> {
        if request.handling.brief || request.url.scheme() == "file" {
            return next.oneshot(request).await;
        }
        // "Not modified" would be of no use in a replay.
        request.handling.conditions = Default::default();
        let (started, clock) = (Timestamp::now(), Instant::now());
        let response = next.oneshot(request).await?;
        let (layer, time) = (self.clone(), clock.elapsed());
        let saving = tokio::task::spawn_blocking(move || layer.save(&response, started, time).map(|()| response));
        saving.await.unwrap_or_else(|panic| Err(io::Error::other(panic))).map_err(|error| {
            FileError::new(Cause::Disk, format!("can't record in {}: {error}", self.recorder.path().display()))
        })
    }
}

fn request(request: &Request, mask: &Mask) -> Value {
    let header = |(name, value): &(String, String)| {
        pair(name, if HARMLESS.contains(&name.to_ascii_lowercase().as_str()) { value } else { OMITTED })
    };
    let mut saved = json!({
        "method": request.method(),
        "url": mask.text(request.url.as_str()),
        "httpVersion": "",
        "cookies": [],
        "headers": request.headers.iter().map(header).collect::<Value>(),
        "queryString": [],
        "headersSize": -1,
        "bodySize": -1,
    });
    if let Some(body) = &request.body {
        let media = request.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        saved["postData"] = json!({"mimeType": media.map_or("", |(_, value)| value), "text": mask.text(body)});
    }
    saved
}

fn masked(response: &Response, mask: &Mask) -> io::Result<Body> {
    if !mask.applies_to(&response.body)? {
        return Ok(response.body.clone());
    }
    let bytes = response.bytes().map_err(|error| io::Error::other(format!("a secret can't be masked: {error}")))?;
    Ok(mask.bytes(&bytes).into())
}

fn write_body(body: &Body, out: &mut dyn Write) -> io::Result<()> {
    let mut start = Vec::new();
    body.reader()?.take(LARGEST_TEXT).read_to_end(&mut start)?;
    if let Some(text) = str::from_utf8(&start).ok().filter(|text| text.len() as u64 == body.len()) {
        out.write_all(br#""text":"#)?;
        return Ok(serde_json::to_writer(out, text)?);
    }
    out.write_all(br#""encoding":"base64","text":""#)?;
    let mut encoder = EncoderWriter::new(out, &BASE64_STANDARD);
    io::copy(&mut body.reader()?, &mut encoder)?;
    encoder.finish()?.write_all(b"\"")
}

fn pair(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

/// An object's JSON, ready for more members.
fn unclosed(object: &Value) -> String {
    let mut text = object.to_string();
    text.pop();
    text
}

/// `request` as a recording would have it.
pub(super) fn as_recorded(request: &Request, vault: &Vault) -> Request {
    let Ok(mask) = Mask::new(vault) else { return request.clone() };
    let url = mask.text(request.url.as_str()).parse().unwrap_or_else(|_| request.url.clone());
    Request { url, body: request.body.as_deref().map(|body| mask.text(body)), ..request.clone() }
}
