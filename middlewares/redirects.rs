//! Follows redirects, so that each hop gets the mirror, robots.txt and its own host's pace.

use std::sync::Arc;

use percent_encoding::{CONTROLS, percent_encode};
use scraper::{Html, Selector};
use tower::ServiceExt;

use super::{Middleware, Vault};
use crate::model::{Cause, Fetcher, FileError, Request, Response};

/// A page that refreshes later than this is meant to be read, as with a session's time-out.
const LONGEST_REFRESH: f64 = 100.0;

/// Follows `Location` and `<meta http-equiv="refresh">`.
#[derive(Clone)]
pub struct RedirectsLayer {
    limit: u32,
    vault: Arc<Vault>,
}

impl RedirectsLayer {
    /// Follows up to `limit` redirects for one request.
    pub fn new(limit: u32, vault: Arc<Vault>) -> Self {
        Self { limit, vault }
    }

    fn next_hop(&self, mut hop: Request, status: u16, target: &str) -> Result<Request, FileError> {
        let bad = |why: &str| FileError::new(Cause::Redirect, format!("redirected to {target:?}, {why}"));
        let url = hop.url.join(target).map_err(|_| bad("which isn't a URL"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("which isn't on the web"));
        }
        if !matches!(status, 307 | 308) && hop.method() != "HEAD" {
            (hop.method, hop.body) = (None, None);
            hop.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        }
        let origin = std::mem::replace(&mut hop.url, url);
        hop.handling.first = false;
        self.vault.withhold(&mut hop, &origin);
        self.vault.conceal(&mut hop);
        Ok(hop)
    }
}

impl Middleware for RedirectsLayer {
    async fn handle(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        let (mut hop, mut sets_cookies) = (request.clone(), false);
        for _ in 0..=self.limit {
            let response = next.clone().oneshot(hop.clone()).await.map_err(|mut error| {
                if hop.url != request.url {
                    error.message = format!("redirected to {}: {}", hop.url, error.message);
                }
                // The host that was asked is alive, and its other requests are worth making.
                if error.cause == Cause::HostDown && hop.host() != request.host() {
                    error.cause = Cause::Redirect;
                }
                error
            })?;
            let target = match response.status {
                _ if request.no_redirects => None,
                301 | 302 | 303 | 307 | 308 => location(&response),
                200 if hop.url.scheme() != "file" => refresh_target(&response),
                _ => None,
            };
            let Some(target) = target else { return Ok(Response { request, ..response }) };
            sets_cookies |= response.headers.contains_key("set-cookie");
            hop = self.next_hop(hop, response.status, target.trim())?;
            tracing::debug!("{} redirects to {}", response.url, hop.url);
        }
        let message = format!("more than {} redirects; the setting limits.max_redirects raises the limit", self.limit);
        let hint = if sets_cookies { ". The site may want its cookies back, which http.cookies=true does" } else { "" };
        Err(FileError::new(Cause::Redirect, message + hint))
    }
}

/// Old servers write it in Latin-1, and want the same bytes back.
fn location(response: &Response) -> Option<String> {
    Some(percent_encode(response.headers.get("location")?.as_bytes(), CONTROLS).to_string())
}

fn refresh_target(response: &Response) -> Option<String> {
    let bytes = response.body.in_memory().filter(|bytes| response.is_html() || bytes.starts_with(b"<"))?;
    if !bytes.windows(7).any(|word| word.eq_ignore_ascii_case(b"refresh")) {
        return None;
    }
    let page = Html::parse_document(&response.text().ok()?);
    let selector = Selector::parse(r#"meta[http-equiv="refresh" i]"#).ok()?;
    let (seconds, target) = page.select(&selector).next()?.attr("content")?.split_once([';', ','])?;
    let named = target.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    let target = named.map_or(target, |(_, url)| url).trim().trim_matches(['"', '\'']);
    let elsewhere = response.url.join(target).is_ok_and(|url| url != response.url);
    (elsewhere && seconds.trim().parse::<f64>().ok()? <= LONGEST_REFRESH).then(|| target.to_owned())
}

tower_layer!(RedirectsLayer: Middleware);
