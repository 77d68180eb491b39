//! The innermost service, which gets a whole answer from the web, a mirror, a recording or a local file.

mod clients;
mod download;
mod inflate;
mod local;
mod receive;
mod replay;

use std::sync::Arc;

use tower::service_fn;
use url::Url;

pub use clients::Clients;
pub use replay::Recording;

use super::{Network, Vault};
use crate::model::{Cause, Fetcher, FileError, Request, Response, Settings};
use download::Download;

/// Where requests for the web go.
#[derive(Clone, Default)]
pub enum Route {
    /// To the publisher.
    #[default]
    Direct,
    /// To this URL, followed by the publisher's.
    Mirror(Url),
    /// Nowhere: they are answered from a recording.
    Replay(Arc<Recording>),
}

pub(super) fn service(network: &Network, settings: &Settings, vault: Arc<Vault>) -> Result<Fetcher, String> {
    let download = Arc::new(Download::new(network, settings)?);
    let (route, max_value) = (network.route.clone(), settings.limits.max_value);
    Ok(Fetcher::new(service_fn(move |request: Request| {
        let (download, route, vault) = (download.clone(), route.clone(), vault.clone());
        async move {
            let response = match (request.url.scheme(), &route) {
                ("file", _) => local::read(request),
                ("http" | "https", Route::Replay(recording)) => recording.answer(request, &vault),
                ("http" | "https", _) => download.fetch(request).await,
                (other, _) => Err(FileError::new(Cause::Request, format!("{other}: URLs can't be fetched"))),
            };
            response.map(|response| Response { max_value, ..response })
        }
    })))
}
