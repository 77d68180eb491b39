//! A request's parameters, from its query and its body, as Scrapyd merges them.

use anyhow::{Context, Result, bail};
use axum::extract::Request;
use axum::http::header;
use url::form_urlencoded;

/// The most that a query or a body may hold.
const LARGEST: usize = 64 << 10;

/// The parameters that haven't been taken yet.
pub(super) struct Form(pub Vec<(String, String)>);

/// A request was past the limit.
#[derive(Debug, thiserror::Error)]
#[error("the request is larger than the limit of {} KiB", LARGEST >> 10)]
pub(super) struct TooLarge;

impl Form {
    pub(super) async fn read(request: Request) -> Result<Self> {
        let (head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default();
        let body = axum::body::to_bytes(body, LARGEST.checked_sub(query.len()).ok_or(TooLarge)?).await;
        let body = body.map_err(|_| TooLarge)?;
        let media_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = media_type.and_then(|text| text.parse::<mime::Mime>().ok());
        if !body.is_empty() && media_type.is_some_and(|given| given.subtype() != mime::WWW_FORM_URLENCODED) {
            bail!("the body must be application/x-www-form-urlencoded, as curl -d sends it");
        }
        let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(&body));
        let pairs: Vec<_> = pairs.map(|(name, value)| (name.into_owned(), value.into_owned())).collect();
        if let Some((name, _)) = pairs.iter().find(|(_, value)| value.contains(char::REPLACEMENT_CHARACTER)) {
            bail!("{name} is invalid: it isn't UTF-8");
        }
        Ok(Self(pairs))
    }

    pub(super) fn all(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |(given, _)| given == name).map(|(_, value)| value).collect()
    }

    pub(super) fn optional(&mut self, name: &str) -> Option<String> {
        self.all(name).into_iter().next()
    }

    pub(super) fn required(&mut self, name: &str) -> Result<String> {
        self.optional(name).with_context(|| format!("'{name}' parameter is required"))
    }
}
