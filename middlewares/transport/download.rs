//! One HTTP exchange, body and all, so that retries and the host's pace cover the body too.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use url::Url;

use super::Route;
use super::clients::{Clients, Connecting};
use super::receive::Receiver;
use crate::middlewares::Network;
use crate::model::{Cause, FileError, Request, Response, Settings};

const BROWSER: &str =
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
const NO_CONTACT: &str = "no-contact-given";
/// A server that is slow to make data still serves robots.txt at once, so silence there shows that it is down.
const BRIEF_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Download {
    clients: Arc<Clients>,
    connecting: Connecting,
    mirror: Option<String>,
    user_agent: HeaderValue,
    receiver: Receiver,
}

impl Download {
    pub(super) fn new(network: &Network, settings: &Settings) -> Result<Self, String> {
        let contact = Some(settings.http.contact.trim()).filter(|given| !given.is_empty()).unwrap_or(NO_CONTACT);
        let ours = format!("(compatible; crawl/{}; +{contact})", env!("CARGO_PKG_VERSION"));
        let user_agent = format!("{} {ours}", if settings.http.browser_agent { BROWSER } else { "Mozilla/5.0" });
        Ok(Self {
            clients: network.clients.clone(),
            connecting: Connecting::new(settings)?,
            mirror: match &network.route {
                Route::Mirror(url) => Some(format!("{}/", url.as_str().trim_end_matches('/'))),
                _ => None,
            },
            user_agent: user_agent.try_into().map_err(|_| "The setting http.contact must be one line of text.")?,
            receiver: Receiver {
                idle_timeout: settings.http.idle_timeout,
                min_rate: settings.http.min_rate,
                max_download: settings.limits.max_download,
            },
        })
    }

    pub(super) async fn fetch(&self, request: Request) -> Result<Response, FileError> {
        let mut receiver = self.receiver;
        if request.handling.brief {
            receiver.idle_timeout = receiver.idle_timeout.min(BRIEF_TIMEOUT);
        }
        let partial = request.handling.spool.as_ref().and_then(|spool| spool.partial());
        let sending = self.build(&request, partial.as_ref())?.send();
        let answer = receiver.unless_silent(sending).await?.map_err(explain)?;
        if let Some(answered) = &request.handling.answered {
            answered.notify_one();
        }
        let mut response = receiver.receive(request, answer, partial).await?;
        // Some mirrors write their own address into a redirect.
        let unmirrored = self.mirror.as_ref().and_then(|mirror| response.header("location")?.strip_prefix(mirror));
        if let Some(location) = unmirrored.and_then(|location| HeaderValue::from_str(location).ok()) {
            response.headers.insert("location", location);
        }
        Ok(response)
    }

    fn build(&self, request: &Request, partial: Option<&(u64, String)>) -> Result<reqwest::RequestBuilder, FileError> {
        let impossible = |error: &dyn Error| FileError::new(Cause::Request, format!("can't be sent: {error}"));
        let url = match &self.mirror {
            Some(mirror) => Url::parse(&format!("{mirror}{}", request.url)).map_err(|error| impossible(&error))?,
            None => request.url.clone(),
        };
        let method = request.method().to_ascii_uppercase().parse().map_err(|error| impossible(&error))?;
        let mut builder = self.clients.get(&self.connecting, &url).map_err(explain)?.request(method, url);
        if !request.has_header("user-agent") {
            builder = builder.header("user-agent", self.user_agent.clone());
        }
        if !request.has_header("accept-encoding") {
            // A range is of the bytes as they are sent, so they mustn't be compressed.
            builder = builder.header("accept-encoding", if partial.is_some() { "identity" } else { "gzip,deflate,br" });
        }
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let held = &request.handling.conditions;
        let asked = match partial {
            Some((size, version)) => [("range", Some(format!("bytes={size}-"))), ("if-range", Some(version.clone()))],
            None => [("if-none-match", held.etag.clone()), ("if-modified-since", held.last_modified.clone())],
        };
        for (name, value) in asked.into_iter().filter(|_| request.method() == "GET") {
            builder = value.into_iter().fold(builder, |builder, value| builder.header(name, value));
        }
        Ok(match &request.body {
            Some(body) => builder.body(body.clone()),
            // Some servers refuse a POST that doesn't say its length.
            None if request.method() == "POST" => builder.header("content-length", "0"),
            None => builder,
        })
    }
}

/// A client's error in plain words, without its URL, which may hold a secret or the mirror.
pub(super) fn explain(error: reqwest::Error) -> FileError {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    let detail = root.map(ToString::to_string).unwrap_or_default();
    let through =
        if error.proxy_url().is_some() || detail.starts_with("tunnel error") { " through the proxy" } else { "" };
    let (cause, message) = if error.is_builder() {
        (Cause::Request, format!("can't be sent: {detail}"))
    } else if error.is_connect() && detail.contains("certificate") {
        let remedy = "If the server leaves out an intermediate certificate, add that to tls.extra_certificates; \
                      tls.insecure_hosts turns verification off for a host";
        (Cause::Certificate, format!("{detail}. {remedy}"))
    } else if error.is_connect() && detail.contains("proxy authorization") {
        (Cause::Request, "the proxy wants a password: give its URL as http://USER:PASSWORD@HOST:PORT".to_owned())
    } else if error.is_dns() {
        (
            Cause::Connect,
            format!("its name can't be looked up{through}: there is no network connection, or no such host"),
        )
    } else if error.is_connect() && detail.contains("unreachable") {
        (Cause::Connect, format!("there is no network connection to it{through} ({detail})"))
    } else if error.is_connect() {
        (Cause::Connect, format!("can't connect{through}: {detail}"))
    } else {
        (Cause::Network, format!("the connection broke: {detail}"))
    };
    FileError::new(cause, message)
}
