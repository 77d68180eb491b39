//! Responses.

use std::io::{self, BufRead, BufReader};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use http::HeaderMap;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Body, Conditions, Content, File, Judgement, ParseError, Request, text};

/// An answer, with its whole body.
#[derive(Clone, Debug)]
pub struct Response {
    /// The request as the spider made it, less any secrets.
    pub request: Request,
    /// Where the answer came from, after redirects. Links are relative to it.
    pub url: Url,
    /// The HTTP status.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body, less any content encoding.
    pub body: Body,
    /// The most bytes that may be held in memory as one value: the setting `limits.max_value`.
    pub max_value: u64,
}

impl Response {
    /// An answer to `request`, with no headers.
    pub fn new(request: Request, status: u16, body: impl Into<Body>) -> Self {
        let url = request.url.clone();
        Self { request, url, status, headers: HeaderMap::new(), body: body.into(), max_value: u64::MAX }
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// A header's value, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// Whether it calls itself a web page.
    pub fn is_html(&self) -> bool {
        self.header("content-type").is_some_and(|media| media.to_ascii_lowercase().contains("text/html"))
    }

    /// What identifies this version of the answer.
    pub fn conditions(&self) -> Conditions {
        let owned = |name| self.header(name).map(str::to_owned);
        Conditions { etag: owned("etag"), last_modified: owned("last-modified") }
    }

    /// Says what came of it to the middleware that is waiting to hear, if any is: the cache keeps nothing until then.
    pub fn judge(&self, judgement: Judgement) {
        self.request.handling.judge.iter().for_each(|judge| judge.hear(self, judgement));
    }

    /// The absolute URL of a link in this response.
    pub fn link(&self, href: &str) -> Result<Url, ParseError> {
        self.url.join(href.trim()).map_err(|error| ParseError::unexpected(format!("the link {href:?}: {error}")))
    }

    /// The body as a file, under its request's name.
    pub fn file(&self) -> File {
        File { name: self.request.file_name(), body: self.body.clone() }
    }

    /// The whole body, in memory.
    pub fn bytes(&self) -> Result<bytes::Bytes, ParseError> {
        if self.body.len() > self.max_value {
            return Err(ParseError::too_large(self.max_value));
        }
        Ok(self.body.bytes()?)
    }

    /// The body's encoding: by its byte order mark, its `Content-Type` or its own declaration, and else by its bytes.
    pub fn encoding(&self) -> io::Result<&'static Encoding> {
        let head = Content::from(self.body.clone()).head(4096)?;
        let media = self.header("content-type").and_then(|media| media.parse::<mime::Mime>().ok());
        let charset = media.as_ref().and_then(|media| text::named(media.get_param(mime::CHARSET)?.as_str()).ok());
        let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        match marked.or(charset).or_else(|| text::declared(&head)) {
            Some(encoding) => Ok(encoding),
            None if self.is_valid(UTF_8)? => Ok(UTF_8),
            None => text::detect(&mut BufReader::with_capacity(text::CHUNK, self.body.reader()?)),
        }
    }

    /// Whether the whole body is valid text in that encoding.
    pub fn is_valid(&self, encoding: &'static Encoding) -> io::Result<bool> {
        text::is_valid(BufReader::with_capacity(text::CHUNK, self.body.reader()?), encoding)
    }

    /// The same answer, taken to be in this encoding whatever it declares. JSON, which is always read as UTF-8, is
    /// converted.
    pub fn in_encoding(&self, encoding: &'static Encoding) -> Result<Self, ParseError> {
        let mut response = self.clone();
        let media = self.header("content-type").and_then(|media| media.split(';').next()).unwrap_or("text/plain");
        if let Ok(value) = format!("{media}; charset={}", encoding.name()).parse() {
            response.headers.insert("content-type", value);
        }
        if matches!(response.text_reader()?.fill_buf()?.trim_ascii_start(), [b'{' | b'[', ..]) {
            response.body = format!("\u{feff}{}", response.text()?).into();
        }
        Ok(response)
    }

    /// The whole body as text, in its [encoding](Self::encoding). It is for reading listings, not for data: a byte that
    /// isn't valid becomes U+FFFD.
    pub fn text(&self) -> Result<String, ParseError> {
        let bytes = self.bytes()?;
        Ok(self.encoding()?.decode(&bytes).0.into_owned())
    }

    /// The same text as a stream, for a body of any size.
    pub fn text_reader(&self) -> io::Result<impl BufRead + use<>> {
        let decoder = DecodeReaderBytesBuilder::new().encoding(Some(self.encoding()?)).build(self.body.reader()?);
        Ok(BufReader::with_capacity(text::CHUNK, decoder))
    }

    /// The whole body as JSON. A body that isn't JSON is asked for again.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        let bytes = self.bytes()?;
        serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)).map_err(|error| {
            if error.is_data() {
                ParseError::unexpected(format!("the JSON isn't of the expected shape: {error}"))
            } else {
                ParseError::retry(format!("expected JSON, but it is invalid: {error}"))
            }
        })
    }
}
