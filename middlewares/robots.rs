//! Reads each site's robots.txt before asking it for anything else.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use texting_robots::Robot;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::ServiceExt;

use super::{Hosts, Middleware, RedirectsLayer};
use crate::model::settings::Robots;
use crate::model::{Cause, Fetcher, FileError, Handling, Request, Response};

const AGENT: &str = "crawl";
/// RFC 9309 lets a robots.txt be kept for a day.
const LIFETIME: Duration = Duration::from_hours(24);

/// Refuses what robots.txt disallows, and gives its `Crawl-delay` to the throttle.
#[derive(Clone)]
pub struct RobotsLayer {
    mode: Robots,
    hosts: Arc<Hosts>,
    redirects: RedirectsLayer,
}

/// A host's rules, by scheme and mode. The lock is held while they are fetched, so that is done once.
#[derive(Default)]
pub(super) struct RobotsCache(Mutex<HashMap<(String, bool), Dated>>);

/// Rules, and when they were fetched.
type Dated = (Instant, Arc<Rules>);

#[derive(Default)]
struct Rules {
    robot: Option<Robot>,
    delay: Duration,
}

impl RobotsLayer {
    /// `redirects` is for robots.txt itself, which may have moved.
    pub fn new(mode: Robots, hosts: Arc<Hosts>, redirects: RedirectsLayer) -> Self {
        Self { mode, hosts, redirects }
    }

    async fn fetch(&self, request: &Request, next: Fetcher) -> Result<Rules, FileError> {
        let mut asking = Request::get(request.url.clone());
        asking.url.set_path("/robots.txt");
        asking.url.set_query(None);
        let Handling { failures, meter, .. } = request.handling.clone();
        asking.handling = Handling { brief: true, failures, meter, ..Handling::default() };
        let strict = self.mode == Robots::Strict;
        match self.redirects.handle(asking, next).await {
            Ok(response) if response.is_success() => Ok(self.parse(&response.text().unwrap_or_default())),
            // RFC 9309: while a server fails to give its rules, everything is disallowed.
            Ok(Response { status: status @ (429 | 500..), .. }) if strict => {
                let message = format!(
                    "robots.txt answers {}, so nothing may be fetched; politeness.robots=named goes on without it",
                    FileError::status(status)
                );
                Err(FileError { status: Some(status), ..FileError::new(Cause::Network, message) })
            }
            Ok(_) => Ok(Rules::default()),
            Err(error) if error.cause == Cause::Redirect => Ok(Rules::default()),
            Err(error) => Err(error),
        }
    }

    fn parse(&self, text: &str) -> Rules {
        // The parser falls back on the group for `*` only where no group names us.
        let named = || Robot::new(AGENT, format!("{text}\n\nAllow: /robots.txt\nUser-agent: {AGENT}\n").as_bytes());
        let robot = if self.mode == Robots::Strict { Robot::new(AGENT, text.as_bytes()) } else { named() }.ok();
        let general = || Robot::new("*", text.as_bytes()).ok()?.delay;
        let seconds = robot.as_ref().and_then(|robot| robot.delay).or_else(general);
        let delay = seconds.and_then(|seconds| Duration::try_from_secs_f32(seconds).ok()).unwrap_or_default();
        Rules { robot, delay: delay.min(LIFETIME) }
    }
}

impl Middleware for RobotsLayer {
    async fn handle(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        if self.mode == Robots::Off || !matches!(request.url.scheme(), "http" | "https") {
            return next.oneshot(request).await;
        }
        let host = self.hosts.get(request.host());
        let key = (request.url.scheme().to_owned(), self.mode == Robots::Strict);
        let mut cache = host.robots.0.lock().await;
        let rules = match cache.get(&key).filter(|(fetched, _)| fetched.elapsed() < LIFETIME) {
            Some((_, rules)) => rules.clone(),
            None => {
                let rules = Arc::new(self.fetch(&request, next.clone()).await?);
                host.pace.set_crawl_delay(rules.delay);
                cache.insert(key, (Instant::now(), rules.clone()));
                rules
            }
        };
        drop(cache);
        if rules.robot.as_ref().is_some_and(|robot| !robot.allowed(request.url.as_str())) {
            return Err(FileError::new(Cause::Robots, "robots.txt disallows it (see the setting politeness.robots)"));
        }
        next.oneshot(request).await
    }
}

tower_layer!(RobotsLayer: Middleware);
