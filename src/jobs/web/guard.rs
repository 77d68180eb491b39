//! Who may ask. A web page that the operator visits mustn't be able to schedule crawls, or to read about them.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

/// Only the page's own script runs, and it talks only to this server.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; \
                              img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

/// A user name and password, for Basic authentication.
pub struct Credentials {
    /// The user name.
    pub username: String,
    /// The password.
    pub password: String,
}

/// Refuses foreign host names, other sites' requests, and callers without the credentials.
pub struct Guard {
    on_loopback: bool,
    names: Vec<String>,
    expected: Option<String>,
}

impl Guard {
    /// For a server on `address`, which may be called by these `names` as well as by its own. Beyond loopback, there is
    /// no guard without credentials.
    pub fn new(address: IpAddr, mut names: Vec<String>, credentials: Option<Credentials>) -> Option<Self> {
        let on_loopback = address.to_canonical().is_loopback();
        names.push("localhost".to_owned());
        names.extend((!on_loopback).then(crate::jobs::machine));
        let expected = credentials.map(|Credentials { username, password }| format!("{username}:{password}"));
        (on_loopback || expected.is_some()).then_some(Self { on_loopback, names, expected })
    }

    /// A name that someone else controls could be pointed at this machine. An address can't be.
    fn knows(&self, authority: &str) -> bool {
        let Ok(authority) = authority.parse::<Authority>() else { return false };
        let host = authority.host();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.names.iter().any(|name| name.eq_ignore_ascii_case(host))
            || address.is_ok_and(|address| !self.on_loopback || address.to_canonical().is_loopback())
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(expected) = &self.expected else { return true };
        let basic = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let given = basic.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let given = given.and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim()).ok());
        given.is_some_and(|given| given.ct_eq(expected.as_bytes()).into())
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Following a link to a page or a log is the one thing that another site may have a browser do.
fn is_cross_site(method: &Method, headers: &HeaderMap, host: &str) -> bool {
    match text(headers, "sec-fetch-site") {
        Some("same-origin" | "none") => false,
        Some(_) => method != Method::GET || text(headers, "sec-fetch-dest") != Some("document"),
        // Browsers leave that header out over plain HTTP, except to loopback.
        None => text(headers, "origin")
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, site)| !site.eq_ignore_ascii_case(host))),
    }
}

pub(super) async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = text(request.headers(), "host").unwrap_or_default();
    let mut response = if !guard.knows(host) {
        (StatusCode::FORBIDDEN, "This server isn't known by that host name. Add the name with --allow-host.\n")
            .into_response()
    } else if is_cross_site(request.method(), request.headers(), host) {
        (StatusCode::FORBIDDEN, "Requests from other sites are refused.\n").into_response()
    } else if !guard.admits(request.headers()) {
        let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="crawl", charset="UTF-8""#)];
        (StatusCode::UNAUTHORIZED, challenge, "Unauthorized\n").into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_loopback_it_needs_credentials_and_takes_addresses_but_not_foreign_names() {
        let everywhere = IpAddr::from([0, 0, 0, 0]);
        assert!(Guard::new(everywhere, Vec::new(), None).is_none());
        let credentials = Credentials { username: "a".into(), password: "b".into() };
        let guard = Guard::new(everywhere, vec!["Crawl.example".into()], Some(credentials)).unwrap();
        assert!(["192.0.2.7:6800", "[2001:db8::1]", "crawl.example:80"].iter().all(|host| guard.knows(host)));
        assert!(!["other.example", "localhost.other.example", ""].iter().any(|host| guard.knows(host)));
    }
}
