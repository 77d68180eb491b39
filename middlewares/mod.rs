//! Tower layers, one a file, and the two stacks that they make.
//!
//! A request passes the [`intake`] stack once, before it is queued, and the [`fetcher`] stack at each attempt.

#[macro_use]
mod layer;

mod arguments;
mod auth;
mod cache;
mod challenge;
mod cookies;
mod date_range;
mod fallbacks;
mod file_names;
mod hosts;
mod liveness;
mod record;
mod redirects;
mod retry;
mod robots;
mod secrets;
mod throttle;
mod token;
mod transport;
mod vault;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use futures_util::FutureExt;
use tower::layer::layer_fn;
use tower::util::BoxCloneSyncService;
use tower::{ServiceBuilder, service_fn};

pub use arguments::ArgumentsLayer;
pub use auth::AuthLayer;
pub use cache::{Cache, CacheEntry, CacheError, CacheFilter, CacheLayer, normal_url};
pub use challenge::ChallengeLayer;
pub use cookies::CookiesLayer;
pub use date_range::DateRangeLayer;
pub use fallbacks::FallbacksLayer;
pub use file_names::FileNamesLayer;
pub use hosts::Hosts;
pub use layer::{Around, Middleware, OwnLayers, Rewrite, Rewriting};
pub use liveness::LivenessLayer;
pub use record::{RecordLayer, Recorder};
pub use redirects::RedirectsLayer;
pub use retry::RetryLayer;
pub use robots::RobotsLayer;
pub use secrets::SecretsLayer;
pub use throttle::ThrottleLayer;
pub use tower::ServiceExt;
pub use transport::{Clients, Recording, Route};
pub use vault::{OMITTED, Vault};

use crate::model::{Description, Fetcher, Intake, Plan, Request, Settings};

/// What the crawls of one process share: where requests go, the connections, and each host's pace.
#[derive(Clone, Default)]
pub struct Network {
    /// Where requests go.
    pub route: Route,
    /// The pace and robots.txt of each host.
    pub hosts: Arc<Hosts>,
    /// The HTTP clients, with their open connections.
    pub clients: Arc<Clients>,
    /// Where the exchanges are saved, if they are.
    pub recorder: Option<Arc<Recorder>>,
    /// A program's own middlewares.
    pub own: OwnLayers,
}

/// The stack that each attempt at a request goes through, outermost first.
///
/// `credentials` are the values of those that the spider declares. The error names a setting that can't be used.
pub fn fetcher(
    network: &Network,
    description: &Description,
    settings: &Settings,
    vault: &Arc<Vault>,
    credentials: BTreeMap<String, String>,
) -> Result<Fetcher, String> {
    let redirects = RedirectsLayer::new(settings.limits.max_redirects, vault.clone());
    let mut transport = transport::service(network, settings, vault.clone())?;
    if let Some(recorder) = &network.recorder {
        // Beneath every layer, since a replay must answer each of them: for a token, say.
        let record = RecordLayer::new(recorder.clone(), description.auth.as_ref(), vault.clone());
        transport = Fetcher::new(Around::new(record, transport));
    }
    if matches!(network.route, Route::Replay(_)) {
        vault.do_without();
    }
    let stack = ServiceBuilder::new()
        // A hit costs the host nothing, so it skips robots.txt and every delay.
        .layer(CacheLayer::new(&description.name, settings, &network.route, vault.clone()))
        // Outside the retries: another address is tried before any wait.
        .layer(FallbacksLayer::new(vault.clone()))
        // Outside the throttle: each attempt waits its turn.
        .layer(RetryLayer::new(settings.retry.clone()))
        // Outside robots.txt and the throttle: a hop may change host.
        .layer(redirects.clone())
        .layer(CookiesLayer::new(settings.http.cookies))
        .layer(RobotsLayer::new(settings.politeness.robots, network.hosts.clone(), redirects))
        .layer(ThrottleLayer::new(settings, network.hosts.clone(), !matches!(network.route, Route::Replay(_))))
        // Inside the throttle, so that our own waits never count as the host's silence.
        .layer(LivenessLayer::new(settings.retry.max_attempts.get()))
        .layer(ChallengeLayer::new(description, &settings.challenge, vault.clone())?)
        // They see each attempt and each hop, at the host's pace.
        .layer(layer_fn(|next| network.own.around(Fetcher::new(next))))
        // Innermost: tokens are fresh after a wait, and no layer above sees a secret.
        .layer(AuthLayer::new(description.auth.clone(), credentials, vault.clone()))
        .service(transport);
    Ok(Fetcher::new(stack))
}

/// The stack that a spider's requests go through before they are queued, outermost first.
pub fn intake(description: &Description, plan: &Plan, vault: &Arc<Vault>) -> Arc<dyn Intake> {
    let stack = ServiceBuilder::new()
        // In a plan of several parts, each first request has its own part's dates already.
        .layer(DateRangeLayer::new(description.dates.as_ref(), plan.range.filter(|_| plan.parts.len() < 2)))
        // After the dates: the user's `qs:` has the last word.
        .layer(ArgumentsLayer::new(plan))
        // Before the names, which are made from the URL.
        .layer(SecretsLayer::new(vault.clone()))
        .layer(FileNamesLayer::new(&description.format.kind))
        .service(service_fn(|request| std::future::ready(Ok(request))));
    Arc::new(IntakeStack { stack: BoxCloneSyncService::new(stack), vault: vault.clone() })
}

struct IntakeStack {
    stack: BoxCloneSyncService<Request, Request, Infallible>,
    vault: Arc<Vault>,
}

impl Intake for IntakeStack {
    fn admit(&self, request: Request) -> Request {
        match self.stack.clone().oneshot(request).now_or_never() {
            Some(Ok(request)) => request,
            None => unreachable!("rewriting a request never waits"),
        }
    }

    fn mask(&self, text: &str) -> String {
        self.vault.mask_text(text)
    }
}
