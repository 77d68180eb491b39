//! HTTP clients, made when first needed and shared by the spiders whose settings agree.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Certificate, Client, Proxy};
use url::Url;

use crate::model::Settings;
use crate::model::settings::IpVersion;

/// hyper's own limit is 100, which a server that repeats its cookies can pass.
const MOST_HEADERS: usize = 400;

/// The process's HTTP clients.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<(Connecting, Trust), Client>>);

/// The settings that a client is built with.
#[derive(Clone, Eq, Hash, PartialEq)]
pub(super) struct Connecting {
    proxy: String,
    source: Option<IpAddr>,
    timeout: Duration,
    certificates: Vec<Vec<u8>>,
    insecure_hosts: Vec<String>,
    proxy_has_tls: bool,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Trust {
    /// Plain HTTP needs no certificates, and loading the system's takes longer than a small crawl.
    Nobody,
    Verified,
    Anybody,
}

impl Connecting {
    pub(super) fn new(settings: &Settings) -> Result<Self, String> {
        let proxy = settings.http.proxy.clone();
        let proxies = match proxy.is_empty() {
            true => ["http_proxy", "https_proxy"].into_iter().filter_map(proxy_variable).collect(),
            false => vec![("The setting http.proxy".to_owned(), proxy.clone())],
        };
        // reqwest would pass over it, and go to the publisher directly.
        if let Some((name, _)) = proxies.iter().find(|(_, url)| !is_proxy(url)) {
            return Err(format!(
                "{name} isn't a proxy's URL, such as http://localhost:3128 or socks5://localhost:1080."
            ));
        }
        for host in &settings.tls.insecure_hosts {
            tracing::warn!("the certificate of {host} won't be verified (tls.insecure_hosts)");
        }
        Ok(Self {
            proxy_has_tls: proxies.iter().any(|(_, url)| url.starts_with("https:")),
            proxy,
            source: match settings.http.ip_version {
                IpVersion::Any => None,
                IpVersion::V4 => Some(Ipv4Addr::UNSPECIFIED.into()),
                IpVersion::V6 => Some(Ipv6Addr::UNSPECIFIED.into()),
            },
            timeout: settings.http.connect_timeout,
            certificates: settings.tls.extra_certificates.iter().map(|entry| pem(entry)).collect::<Result<_, _>>()?,
            insecure_hosts: settings.tls.insecure_hosts.clone(),
        })
    }

    fn trust(&self, url: &Url) -> Trust {
        let listed = |name: &String| url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(name));
        match url.scheme() {
            "http" if !self.proxy_has_tls => Trust::Nobody,
            "https" if self.insecure_hosts.iter().any(listed) => Trust::Anybody,
            _ => Trust::Verified,
        }
    }

    fn build(&self, trust: Trust) -> reqwest::Result<Client> {
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            // `Chunks` decodes these.
            .no_gzip()
            .no_deflate()
            // Browsers and curl take such headers, so publishers never learn that theirs are wrong.
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MOST_HEADERS)
            .connect_timeout(self.timeout)
            .local_address(self.source);
        if !self.proxy.is_empty() {
            builder = builder.proxy(Proxy::all(&self.proxy)?);
        }
        let extra = self.certificates.iter().flat_map(|pem| Certificate::from_pem_bundle(pem)).flatten();
        match trust {
            Trust::Nobody => builder.tls_certs_only([]),
            Trust::Verified => builder.tls_certs_merge(extra),
            Trust::Anybody => builder.tls_danger_accept_invalid_certs(true),
        }
        .build()
    }
}

impl Clients {
    pub(super) fn get(&self, connecting: &Connecting, url: &Url) -> reqwest::Result<Client> {
        let key = (connecting.clone(), connecting.trust(url));
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = connecting.build(key.1)?;
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

/// The variable that reqwest takes for one scheme, and its value.
fn proxy_variable(name: &str) -> Option<(String, String)> {
    let read = |name: String| Some((format!("The variable {name}"), std::env::var(&name).ok()?));
    let in_either_case = |name: &str| read(name.to_uppercase()).or_else(|| read(name.to_owned()));
    [name, "all_proxy"].into_iter().filter_map(in_either_case).find(|(_, url)| !url.is_empty())
}

fn is_proxy(url: &str) -> bool {
    let is_known = |scheme: &str| matches!(scheme, "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h");
    url.parse::<http::Uri>().is_ok_and(|uri| uri.authority().is_some() && uri.scheme_str().is_none_or(is_known))
}

fn pem(entry: &str) -> Result<Vec<u8>, String> {
    let inline = entry.contains("-----BEGIN");
    let wrong = |why: String| format!("tls.extra_certificates: {}: {why}.", if inline { "the text" } else { entry });
    let bytes = if inline { entry.into() } else { std::fs::read(entry).map_err(|error| wrong(error.to_string()))? };
    match Certificate::from_pem_bundle(&bytes) {
        Ok(certificates) if !certificates.is_empty() => Ok(bytes),
        _ => Err(wrong("there is no certificate in PEM form".into())),
    }
}
