//! The response cache: answers a request from disk, if a crawl has accepted an answer to it before.
//!
//! Nothing is kept until the answer has been judged, and no trouble with the cache fails a crawl that can ask the host.

mod bodies;
mod key;
mod query;
mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tower::ServiceExt;

pub use key::normal_url;
pub use query::{CacheEntry, CacheFilter};
pub use store::{Cache, CacheError};

use super::{Middleware, Route, Vault};
use crate::model::settings::{CacheMode, CacheSettings};
use crate::model::{Cause, Conditions, Fetcher, FileError, Judge, Judgement, Request, Response, Settings};
use key::Key;
use store::{Held, Reuse};

/// How long a cache that failed is left alone, so that a lock doesn't cost every request a wait.
const REST: Duration = Duration::from_secs(60);

/// Answers from the cache, revalidates what is too old, and keeps what its caller [accepts](Response::judge).
#[derive(Clone)]
pub struct CacheLayer(Arc<Shared>);

struct Shared {
    settings: CacheSettings,
    spider: String,
    route: Route,
    vault: Arc<Vault>,
    keeps_cookies: bool,
    limits: crate::model::settings::Limits,
    access: Mutex<Access>,
    told_of_secret: AtomicBool,
}

#[derive(Default)]
struct Access {
    cache: Option<Cache>,
    /// When reading, and when writing, last failed.
    failed: [Option<Instant>; 2],
}

#[derive(Clone, Copy)]
enum Use {
    Read,
    Write,
}

/// Keeps an answer once it is accepted, or disowns one from the cache that isn't.
struct Awaiting {
    shared: Arc<Shared>,
    key: Key,
    cached: Option<i64>,
}

impl CacheLayer {
    /// For the spider of this name, whose requests go by `route`.
    pub fn new(spider: &str, settings: &Settings, route: &Route, vault: Arc<Vault>) -> Self {
        Self(Arc::new(Shared {
            settings: settings.cache.clone(),
            spider: spider.to_owned(),
            route: route.clone(),
            vault,
            keeps_cookies: settings.http.cookies,
            limits: settings.limits,
            access: Mutex::default(),
            told_of_secret: AtomicBool::new(false),
        }))
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let (shared, span) = (self.0.clone(), tracing::Span::current());
        tokio::task::spawn_blocking(move || span.in_scope(|| work(&shared))).await.ok().flatten()
    }

    fn awaiting(&self, mut response: Response, key: Key, cached: Option<i64>) -> Response {
        response.request.handling.judge = Some(Arc::new(Awaiting { shared: self.0.clone(), key, cached }));
        response
    }

    fn replay(&self, held: Held, request: Request, key: Key) -> Response {
        let Held { id, url, status, headers, body, .. } = held;
        let response = Response { request, url, status, headers, body, max_value: self.0.limits.max_value };
        self.awaiting(response, key, Some(id))
    }

    async fn refresh(
        &self,
        held: Option<Held>,
        request: Request,
        key: Key,
        next: Fetcher,
    ) -> Result<Response, FileError> {
        let held = held.filter(|held| held.version != Conditions::default());
        let mut asking = request.clone();
        held.iter().for_each(|held| asking.handling.conditions = held.version.clone());
        let response = Response { request, ..next.oneshot(asking).await? };
        match (response.status, held) {
            (304, Some(held)) => {
                tracing::trace!("{}: the cache's answer is still current", response.request.url);
                let id = held.id;
                self.off_thread(move |shared| shared.with(Use::Write, |cache| cache.confirm(id))).await;
                // An update that has this version needn't store it again.
                let is_stored = response.request.handling.conditions == held.version;
                Ok(if is_stored { response } else { self.replay(held, response.request, key) })
            }
            (304, None) => Ok(response),
            _ => Ok(self.awaiting(response, key, None)),
        }
    }
}

impl Middleware for CacheLayer {
    async fn handle(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        let Shared { settings, route, .. } = &*self.0;
        if settings.mode == CacheMode::Off || request.url.scheme() == "file" || matches!(route, Route::Replay(_)) {
            return next.oneshot(request).await;
        }
        let (key, offline) = (Key::new(&request, route, settings.normalise_query), settings.mode == CacheMode::Offline);
        // After a failed attempt, only the host can do better.
        let (hash, wanted) = (key.hash, offline || request.handling.failures == 0);
        let held = if wanted { self.off_thread(move |shared| shared.find(hash)).await } else { None };
        match held.filter(|held| held.reuse == Reuse::Always || offline) {
            Some(held) if settings.max_age.admits(held.checked, Timestamp::now()) => {
                tracing::debug!("{} is answered from the cache", request.url);
                Ok(self.replay(held, request, key))
            }
            held if offline => {
                let lacks = if held.is_some() { "only an answer older than --max-age" } else { "no answer to it" };
                Err(FileError::new(
                    Cause::Request,
                    format!("offline, and the cache has {lacks}: run with --cache first"),
                ))
            }
            held => {
                tracing::trace!("{}: the cache has no fresh answer", request.url);
                self.refresh(held, request, key, next).await
            }
        }
    }
}

impl Shared {
    /// Does `work`, unless the cache can't be used just now.
    fn with<T>(&self, purpose: Use, work: impl FnOnce(&Cache) -> Result<T, CacheError>) -> Option<T> {
        let mut access = self.access.lock();
        let Access { cache, failed } = &mut *access;
        let failed = &mut failed[purpose as usize];
        if failed.is_some_and(|time| time.elapsed() < REST) {
            return None;
        }
        let outcome = || {
            if cache.is_none() {
                *cache = match purpose {
                    Use::Read => Cache::open(&self.settings.directory)?,
                    Use::Write => Some(Cache::create(&self.settings.directory)?),
                };
            }
            cache.as_ref().map(work).transpose()
        };
        outcome().unwrap_or_else(|error| {
            if failed.replace(Instant::now()).is_none() {
                let verb = ["read", "write"][purpose as usize];
                tracing::warn!(
                    "can't {verb} the cache in {}: {error}; going on without",
                    self.settings.directory.display()
                );
            }
            None
        })
    }

    fn find(&self, key: u128) -> Option<Held> {
        let row = self.with(Use::Read, |cache| cache.newest(key))??;
        let url = row.url.clone();
        let checked = row.verify(&self.settings.directory);
        let held = checked.map_err(|error| tracing::warn!("{url}: {error}, so it isn't used")).ok()?;
        (held.reuse != Reuse::Never && held.body.len() <= self.limits.max_download).then_some(held)
    }

    fn keep(&self, key: &Key, response: &Response, reuse: Reuse) {
        if self.vault.appears_in(&response.body).unwrap_or(true) {
            if !self.told_of_secret.swap(true, Relaxed) {
                tracing::warn!("answers that repeat a secret aren't cached, such as that to {}", key.url);
            }
            return;
        }
        let headers = response.headers.keys().filter(|name| !matches!(name.as_str(), "set-cookie" | "authorization"));
        let masked =
            |name: &http::HeaderName| Some((name.to_string(), self.vault.mask_text(response.header(name.as_str())?)));
        let headers = headers.filter_map(masked).collect();
        self.with(Use::Write, |cache| cache.add(key, &self.spider, response, &headers, reuse));
    }
}

impl Judge for Awaiting {
    fn hear(&self, response: &Response, judgement: Judgement) {
        let shared = &self.shared;
        match (self.cached, judgement) {
            // Offline, the spider that is being written is the likelier to be wrong.
            (Some(id), Judgement::Rejected) if shared.settings.mode != CacheMode::Offline => {
                shared.with(Use::Write, |cache| cache.disown(id));
            }
            (Some(_), _) | (None, Judgement::Rejected) => {}
            (None, judgement) => {
                // Later requests to the host would lack the session that this answer began.
                let begins_session = shared.keeps_cookies && response.headers.contains_key("set-cookie");
                let lasts = judgement == Judgement::Accepted && response.is_success() && !begins_session;
                shared.keep(&self.key, response, if lasts { Reuse::Always } else { Reuse::Offline });
            }
        }
    }
}

impl std::fmt::Debug for Awaiting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Awaiting").field("cached", &self.cached).finish_non_exhaustive()
    }
}

tower_layer!(CacheLayer: Middleware);
