//! Gives up on a host that doesn't answer, once, rather than request by request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tower::ServiceExt;

use super::Middleware;
use crate::model::{Cause, Fetcher, FileError, Request, Response};

/// With the attempt that is under way when it runs out, this makes about a minute.
const PATIENCE: Duration = Duration::from_secs(35);
/// One page can break its connections on a healthy host. So many different pages in a row can't.
const TELLING_PAGES: usize = 3;

/// Turns a host's unbroken run of unanswered requests into [`Cause::HostDown`], for the rest of the crawl.
#[derive(Clone)]
pub struct LivenessLayer {
    max_attempts: u32,
    hosts: Arc<Mutex<HashMap<String, Record>>>,
}

#[derive(Default)]
struct Record {
    has_answered: bool,
    silent_since: Option<Instant>,
    pages: HashSet<u128>,
    verdict: Option<FileError>,
}

impl LivenessLayer {
    /// A host is given up at the latest when one request has used `max_attempts` on it.
    pub fn new(max_attempts: u32) -> Self {
        Self { max_attempts, hosts: Arc::default() }
    }
}

impl Middleware for LivenessLayer {
    async fn handle(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        let (host, page, failures) = (request.host().to_owned(), request.key(), request.handling.failures);
        if let Some(verdict) = self.hosts.lock().get(&host).and_then(|record| record.verdict.clone()) {
            return Err(verdict);
        }
        let started = Instant::now();
        let outcome = next.oneshot(request).await;
        let mut hosts = self.hosts.lock();
        let record = hosts.entry(host.clone()).or_default();
        let error = match outcome {
            Err(error) if error.status.is_none() && matches!(error.cause, Cause::Connect | Cause::Network) => error,
            answer => {
                *record = Record { has_answered: true, ..Record::default() };
                return answer;
            }
        };
        let repeated = record.silent_since.is_some();
        let silence = record.silent_since.get_or_insert(started).elapsed();
        if record.pages.len() < TELLING_PAGES {
            record.pages.insert(page);
        }
        let whole_host = !record.has_answered || error.cause == Cause::Connect || record.pages.len() == TELLING_PAGES;
        if !(whole_host && (failures + 1 >= self.max_attempts || (repeated && silence >= PATIENCE))) {
            return Err(error);
        }
        let verdict = FileError::new(Cause::HostDown, format!("gave up on {host}, which doesn't answer: {error}"));
        Err(record.verdict.insert(verdict).clone())
    }
}

tower_layer!(LivenessLayer: Middleware);
