//! Asks at a request's other addresses when one fails.

use std::iter;
use std::sync::Arc;

use tower::ServiceExt;
use url::Url;

use super::{Middleware, Vault};
use crate::model::{Cause, Fetcher, FileError, Request, Response};

type Outcome = Result<Response, FileError>;

/// Tries a request's URL and then its fallbacks, until one answers. Each further attempt starts one further along, so
/// that a copy that is damaged or stalls isn't the only one ever tried.
#[derive(Clone)]
pub struct FallbacksLayer {
    vault: Arc<Vault>,
}

impl FallbacksLayer {
    /// For a crawl with this vault.
    pub fn new(vault: Arc<Vault>) -> Self {
        Self { vault }
    }

    async fn ask(&self, request: &Request, url: &Url, next: Fetcher) -> Outcome {
        if url.scheme() == "file" && request.url.scheme() != "file" {
            return Err(FileError::new(Cause::Request, format!("a remote file may not fall back on the file {url}")));
        }
        let mut other = Request { url: url.clone(), fallbacks: Vec::new(), ..request.clone() };
        self.vault.withhold(&mut other, &request.url);
        let response = next.oneshot(other).await.map_err(|error| {
            // One host's being down doesn't settle the queue's other requests, which have fallbacks too.
            let cause = if error.cause == Cause::HostDown { Cause::Connect } else { error.cause };
            let at = if *url == request.url { String::new() } else { format!("at its fallback {url}: ") };
            FileError { cause, message: at + &error.message, ..error }
        })?;
        Ok(Response { request: request.clone(), ..response })
    }
}

impl Middleware for FallbacksLayer {
    async fn handle(&self, request: Request, next: Fetcher) -> Outcome {
        if request.fallbacks.is_empty() {
            return next.oneshot(request).await;
        }
        let mut urls: Vec<_> = iter::once(&request.url).chain(&request.fallbacks).collect();
        urls.rotate_left(request.handling.failures as usize % (1 + request.fallbacks.len()));
        let mut kept = self.ask(&request, urls[0], next.clone()).await;
        for url in &urls[1..] {
            // A pipeline may be following a download that has begun, so only a new attempt can replace it.
            let has_begun = request.handling.spool.as_ref().is_some_and(|spool| spool.was_used());
            if has_begun || promise(&request, &kept) == Promise::Settled {
                break;
            }
            tracing::debug!("{} falls back on {url}", request.url);
            let outcome = self.ask(&request, url, next.clone()).await;
            if promise(&request, &outcome) > promise(&request, &kept) {
                kept = outcome;
            }
        }
        kept
    }
}

/// Which of several outcomes to report, least first. A file is absent only if every address says so.
#[derive(PartialEq, PartialOrd)]
enum Promise {
    Absent,
    Failed,
    MayPass,
    Settled,
}

fn promise(request: &Request, outcome: &Outcome) -> Promise {
    match outcome {
        Ok(response) if response.is_success() || response.status == 304 => Promise::Settled,
        Ok(Response { status, .. }) if *status == 404 || request.expected.contains(status) => Promise::Absent,
        Err(error) if error.cause == Cause::Disk => Promise::Settled,
        Err(error) if error.retry_in.is_some() => Promise::MayPass,
        _ => Promise::Failed,
    }
}

tower_layer!(FallbacksLayer: Middleware);
