//! Short-lived access tokens, for the auth layer.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::ServiceExt;

use super::Vault;
use crate::model::{Cause, Fetcher, FileError, Request, TokenAuth};

/// One spider's current token. Requests that need a new one at once share a single exchange.
pub(super) struct Tokens {
    auth: TokenAuth,
    vault: Arc<Vault>,
    current: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    pub(super) fn new(auth: TokenAuth, vault: Arc<Vault>) -> Self {
        Self { auth, vault, current: Mutex::default() }
    }

    /// The value of the `Authorization` header: a new one if the current one is old, or was `refused`.
    pub(super) async fn header(&self, refused: Option<String>, next: &Fetcher) -> Result<String, FileError> {
        let mut current = self.current.lock().await;
        if let Some((header, issued)) = &*current
            && issued.elapsed() < self.auth.renew_after
            && refused.as_ref() != Some(header)
        {
            return Ok(header.clone());
        }
        let issued = Instant::now();
        let token = self.exchange(next).await?;
        self.vault.remember(&token);
        Ok(current.insert((format!("{}{token}", self.auth.prefix), issued)).0.clone())
    }

    async fn exchange(&self, next: &Fetcher) -> Result<String, FileError> {
        let TokenAuth { url, headers, json, at, attempts, .. } = &self.auth;
        let request = headers.iter().fold(Request::post(url.clone()).json(&json!(json)), |r, (n, v)| r.header(n, v));
        for _ in 0..*attempts {
            let response = next.clone().oneshot(request.clone()).await?;
            if !response.is_success() {
                let status = FileError::status(response.status);
                let message = format!("{url} refused to give a token ({status}): check the credentials");
                return Err(FileError { cause: Cause::Auth, message, ..status });
            }
            if let Some(token) = self.auth.find(&response) {
                return Ok(token);
            }
        }
        Err(FileError::new(Cause::Auth, format!("{url} gave no token at {at} in {attempts} attempts")))
    }
}
