//! Takes the secrets out of a request before anything stores it.

use std::sync::Arc;

use super::{Rewrite, Vault};
use crate::model::Request;

/// Moves a request's secrets to the [`Vault`], from which the auth layer puts them back.
#[derive(Clone)]
pub struct SecretsLayer {
    vault: Arc<Vault>,
}

impl SecretsLayer {
    /// For a crawl with this vault.
    pub fn new(vault: Arc<Vault>) -> Self {
        Self { vault }
    }
}

impl Rewrite for SecretsLayer {
    fn rewrite(&self, mut request: Request) -> Request {
        if request.handling.first {
            self.vault.trust(&request.url);
        }
        self.vault.conceal(&mut request);
        for url in &mut request.fallbacks {
            let mut other = Request::get(url.clone());
            other.handling.first = request.handling.first;
            self.vault.conceal(&mut other);
            *url = other.url;
            request.perishable |= other.perishable;
        }
        request
    }
}

tower_layer!(SecretsLayer: Rewrite);
