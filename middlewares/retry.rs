//! Decides which failures are worth another attempt, and how long to wait for it.

use tower::ServiceExt;

use super::Middleware;
use crate::model::settings::RetrySettings;
use crate::model::{Cause, Fetcher, FileError, Request, Response, Retry};

const PASSING_STATUSES: [u16; 8] = [408, 429, 500, 502, 503, 504, 522, 524];

/// Retries broken connections and passing error statuses.
///
/// A request from a queue waits there, not here, so that it holds no other back: its error has
/// [`FileError::retry_in`]. Once the attempts have run out, an error status comes back as a response, for the spider to
/// see. `Retry-After` is the throttle's business, as it pauses the whole host.
#[derive(Clone)]
pub struct RetryLayer {
    settings: RetrySettings,
}

impl RetryLayer {
    /// With these attempts, waits and extra statuses.
    pub fn new(settings: RetrySettings) -> Self {
        Self { settings }
    }

    fn may_pass(&self, request: &Request, outcome: &Result<Response, FileError>) -> bool {
        match outcome {
            Ok(Response { status, .. }) => {
                (PASSING_STATUSES.contains(status) || self.settings.statuses.contains(status))
                    && !request.expected.contains(status)
                    && (request.retry == Retry::Usual || *status == 429)
            }
            Err(error) => matches!(error.cause, Cause::Connect | Cause::Network),
        }
    }
}

impl Middleware for RetryLayer {
    async fn handle(&self, mut request: Request, next: Fetcher) -> Result<Response, FileError> {
        loop {
            let outcome = next.clone().oneshot(request.clone()).await;
            request.handling.failures += 1;
            let wait = self.settings.wait_after(request.handling.failures);
            let Some(wait) = wait.filter(|_| self.may_pass(&request, &outcome)) else { return outcome };
            if request.handling.queued {
                let error = outcome.map_or_else(|error| error, |response| FileError::status(response.status));
                return Err(FileError { retry_in: Some(wait), ..error });
            }
            tokio::time::sleep(wait).await;
        }
    }
}

tower_layer!(RetryLayer: Middleware);
