//! Recognises a Cloudflare challenge, which only a person in a browser can pass.

use std::sync::Arc;

use tower::ServiceExt;

use super::{Middleware, Vault};
use crate::model::settings::Challenge;
use crate::model::{Auth, Cause, Description, Fetcher, FileError, Request, Response};

const WAYS_FORWARD: &str = "Pass it in a browser, then either set CF_CLEARANCE to the new cf_clearance cookie and \
    CF_USER_AGENT to that browser's user agent, or download the file there and add --from-file PATH. For OCDS, the \
    spider ocp_data_registry may have a copy";

/// Sends the user's own clearance, if any, and turns a challenge into an error that stops the crawl.
#[derive(Clone)]
pub struct ChallengeLayer {
    declared: bool,
    clearance: Option<Challenge>,
    vault: Arc<Vault>,
}

impl ChallengeLayer {
    /// The clearance goes only to a source that is declared to be behind a challenge.
    pub fn new(description: &Description, settings: &Challenge, vault: Arc<Vault>) -> Result<Self, String> {
        let declared = matches!(description.auth, Some(Auth::Challenge));
        if declared && settings.clearance.is_empty() != settings.user_agent.is_empty() {
            return Err(
                "Give both CF_CLEARANCE and CF_USER_AGENT, or neither: the cookie is tied to the browser.".into()
            );
        }
        vault.remember(&settings.clearance);
        let clearance = (declared && !settings.clearance.is_empty()).then(|| settings.clone());
        Ok(Self { declared, clearance, vault })
    }

    fn is_challenge(&self, response: &Response) -> bool {
        // A missing file and a redirect come as ordinary web pages too.
        let ordinary = matches!(response.status, 300..400 | 404 | 410);
        response.header("cf-mitigated") == Some("challenge") || (self.declared && response.is_html() && !ordinary)
    }
}

impl Middleware for ChallengeLayer {
    async fn handle(&self, mut request: Request, next: Fetcher) -> Result<Response, FileError> {
        let brief = request.handling.brief;
        if let Some(Challenge { clearance, user_agent }) = &self.clearance
            && self.vault.trusts(&request.url)
        {
            request = request.header("Cookie", format!("cf_clearance={clearance}")).header("User-Agent", user_agent);
        }
        let response = next.oneshot(request).await?;
        if brief || !self.is_challenge(&response) {
            return Ok(response);
        }
        let stale = if self.clearance.is_some() { ", so the cookie needs renewing" } else { "" };
        let message = format!("the site answered with a Cloudflare challenge{stale}. {WAYS_FORWARD}");
        Err(FileError { status: Some(response.status), ..FileError::new(Cause::Challenge, message) })
    }
}

tower_layer!(ChallengeLayer: Middleware);
