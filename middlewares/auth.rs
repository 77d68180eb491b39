//! Puts credentials into a request, just before it is sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use tower::ServiceExt;

use super::token::Tokens;
use super::{Middleware, Vault};
use crate::model::{Auth, Fetcher, FileError, Request, Response};

/// How many new tokens one request may use up before its 401 stands.
const RENEWALS: u32 = 2;

/// Adds the spider's [`Auth`], and the secrets that were taken out of the request.
#[derive(Clone)]
pub struct AuthLayer {
    scheme: Arc<Scheme>,
    vault: Arc<Vault>,
}

enum Scheme {
    None,
    Headers(BTreeMap<String, String>),
    Query(BTreeMap<String, String>),
    Token(Box<Tokens>),
}

impl AuthLayer {
    /// For a spider that sends `credentials` in the way that `auth` says.
    pub fn new(auth: Option<Auth>, credentials: BTreeMap<String, String>, vault: Arc<Vault>) -> Self {
        credentials.values().for_each(|secret| vault.remember(secret));
        let fill = |texts: BTreeMap<String, String>| {
            let one = |text: String, (name, secret): (&String, &String)| text.replace(&format!("{{{name}}}"), secret);
            texts.into_iter().map(|(key, text)| (key, credentials.iter().fold(text, one))).collect()
        };
        let scheme = match auth {
            None | Some(Auth::Challenge) => Scheme::None,
            Some(Auth::Headers(headers)) => Scheme::Headers(fill(headers)),
            Some(Auth::Query(parameters)) => Scheme::Query(fill(parameters)),
            Some(Auth::Token(mut token)) => {
                (token.headers, token.json) = (fill(token.headers), fill(token.json));
                vault.trust(&token.url);
                Scheme::Token(Box::new(Tokens::new(token, vault.clone())))
            }
        };
        Self { scheme: Arc::new(scheme), vault }
    }

    async fn send(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        if request.handling.brief || !self.vault.trusts(&request.url) {
            return next.oneshot(request).await;
        }
        match &*self.scheme {
            Scheme::None => next.oneshot(request).await,
            Scheme::Headers(all) => next.oneshot(all.iter().fold(request, |r, (name, v)| r.header(name, v))).await,
            Scheme::Query(all) => next.oneshot(all.iter().fold(request, |r, (name, v)| r.query(name, v))).await,
            Scheme::Token(tokens) => {
                let (mut refused, mut renewals) = (None, 0);
                loop {
                    let header = tokens.header(refused, &next).await?;
                    let response = next.clone().oneshot(request.clone().header("Authorization", &header)).await?;
                    if response.status != 401 || renewals == RENEWALS {
                        return Ok(response);
                    }
                    (refused, renewals) = (Some(header), renewals + 1);
                }
            }
        }
    }
}

impl Middleware for AuthLayer {
    async fn handle(&self, request: Request, next: Fetcher) -> Result<Response, FileError> {
        let response = self.send(self.vault.reveal(request.clone())?, next).await?;
        Ok(Response { url: request.url.clone(), request, ..response })
    }
}

tower_layer!(AuthLayer: Middleware);
