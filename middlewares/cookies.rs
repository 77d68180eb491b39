//! Keeps a crawl's cookies, by the publisher's URL, which the HTTP client never sees under a mirror.

use std::sync::Arc;

use cookie_store::CookieStore;
use parking_lot::Mutex;
use tower::ServiceExt;

use super::Middleware;
use crate::model::{Fetcher, FileError, Request, Response};

/// Sends back the cookies that servers set. They stay in memory.
#[derive(Clone)]
pub struct CookiesLayer {
    jar: Option<Arc<Mutex<CookieStore>>>,
}

impl CookiesLayer {
    /// Unless it is `enabled`, the layer does nothing.
    pub fn new(enabled: bool) -> Self {
        Self { jar: enabled.then(Arc::default) }
    }
}

impl Middleware for CookiesLayer {
    async fn handle(&self, mut request: Request, next: Fetcher) -> Result<Response, FileError> {
        let Some(jar) = &self.jar else { return next.oneshot(request).await };
        let pairs: Vec<_> = jar.lock().get_request_values(&request.url).map(|(k, v)| format!("{k}={v}")).collect();
        if !pairs.is_empty() {
            request = request.header("Cookie", pairs.join("; "));
        }
        let response = next.oneshot(request).await?;
        for cookie in response.headers.get_all("set-cookie").iter().filter_map(|value| value.to_str().ok()) {
            // A browser ignores a cookie that it can't accept.
            jar.lock().parse(cookie, &response.url).ok();
        }
        Ok(response)
    }
}

tower_layer!(CookiesLayer: Middleware);
