//! TLS, proxies, dead hosts, manners and secrets, against servers that each test starts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::site::{Ran, Site, files_under, linked, package};

const QUICK: &str = "--no-throttle --set retry.backoff=1ms";

/// Answers one request on each connection, and hangs up. `wrap` can put TLS around it.
fn listen<S: Read + Write>(
    wrap: impl Fn(TcpStream) -> S + Send + 'static,
    answer: impl Fn(&str) -> Vec<u8> + Send + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let mut stream = wrap(connection);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n");
            stream.write_all(&answer(&head)).and_then(|()| stream.flush()).ok();
        }
    });
    port
}

/// A server whose answers can be wrong in ways that mockito's can't. Returns its URL.
pub fn raw_server(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> String {
    format!("http://127.0.0.1:{}", listen(|stream| stream, answer))
}

fn ok(body: impl ToString) -> Vec<u8> {
    let body = body.to_string();
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
}

/// A TLS server that leaves out its intermediate certificate. Returns its URL, and that certificate.
fn tls_server() -> (String, String) {
    let authority = |name: &str| {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters
    };
    let root = CertifiedIssuer::self_signed(authority("Made-up root"), KeyPair::generate().unwrap()).unwrap();
    let middle =
        CertifiedIssuer::signed_by(authority("Made-up intermediate"), KeyPair::generate().unwrap(), &root).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &middle).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into().unwrap());
    let config = Arc::new(config.unwrap());
    let wrap = move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
    (format!("https://127.0.0.1:{}/a", listen(wrap, |_| ok(package(&["a"])))), middle.pem())
}

#[test]
fn certificates_are_verified_unless_one_is_added_or_the_host_is_opted_out() {
    let (site, (url, intermediate), (_, another)) = (Site::new(), tls_server(), tls_server());
    site.write("intermediate.pem", &intermediate);
    // The system's own store may be empty.
    site.write("system.pem", &another);
    let get = |options: &str| {
        Ran::of(site.command(&format!("get {url} {QUICK} {options}")).env("SSL_CERT_FILE", "system.pem"))
    };
    get("").exits(1).says("tls.extra_certificates");
    get("--set tls.insecure_hosts=other.example").exits(1).says("certificate");
    assert_eq!(site.stored().len(), 0);
    get("--set tls.extra_certificates=intermediate.pem").exits(0);
    get("--set tls.insecure_hosts=127.0.0.1").exits(0).says("won't be verified");
    assert_eq!(site.stored(), ["a", "a"]);
}

#[test]
fn the_usual_proxy_variables_work() {
    let target = raw_server(|_| ok(package(&["direct"])));
    let proxied = format!("GET {target}/");
    let proxy = raw_server(move |head| ok(package(&[if head.starts_with(&proxied) { "proxied" } else { "wrong" }])));
    for (exempt, expected) in [("", "proxied"), ("127.0.0.1", "direct")] {
        let site = Site::new();
        Ran::of(site.command(&format!("get {target}/a {QUICK}")).env("http_proxy", &proxy).env("no_proxy", exempt))
            .exits(0);
        assert_eq!(site.stored(), [expected]);
    }
}

#[test]
fn a_mistyped_proxy_is_refused_and_not_bypassed() {
    let site = Site::new();
    site.serve("https://p.example/a", package(&["a"]));
    for (name, url) in [("http_proxy", "htp://127.0.0.1:1"), ("ALL_PROXY", "http://127.0.0.1 :1")] {
        Ran::of(site.fetching("get https://p.example/a").env(name, url)).exits(2).says(name);
    }
    assert!(site.asked().is_empty());
}

#[test]
fn a_host_that_never_answers_is_given_up_once_and_its_queue_is_kept() {
    let (site, dead) = (Site::new(), raw_server(|_| Vec::new()));
    let urls: Vec<_> = (0..300).map(|number| format!("{dead}/{number}")).collect();
    let alive = raw_server(|_| ok(package(&["a"])));
    site.run(&format!("get {} {alive}/a {QUICK}", urls.join(" "))).exits(3).says("gave up on 127.0.0.1");
    let status = site.status("get");
    assert!(status["failures"].as_u64().unwrap() <= 4, "{status}");
    assert_eq!(status["failures"].as_u64().unwrap() + status["queued"].as_u64().unwrap(), 300);
    assert_eq!(site.stored(), ["a"]);
}

#[test]
fn a_very_long_retry_after_stops_the_crawl_and_says_when_to_resume() {
    let url = raw_server(|_| b"HTTP/1.1 429 Slow down\r\nRetry-After: 7200\r\nContent-Length: 0\r\n\r\n".to_vec());
    Site::new().run(&format!("get {url}/a {QUICK}")).exits(1).says("resume after");
}

#[test]
fn robots_txt_binds_by_its_mode() {
    let site = Site::new();
    site.serve("https://example.com/a", package(&["a"]));
    for (robots, mode, status) in [
        ("User-agent: *\nDisallow: /", "strict", 1),
        ("User-agent: *\nDisallow: /", "named", 0),
        ("User-agent: crawl\nDisallow: /a$", "named", 1),
        ("User-agent: *\nDisallow: /\n\nUser-agent: Crawl\nAllow: /", "strict", 0),
        ("User-agent: crawl\nDisallow: /", "off", 0),
    ] {
        site.serve("https://example.com/robots.txt", robots);
        site.crawl(&format!("get https://example.com/a --set politeness.robots={mode}")).exits(status);
        assert_eq!(site.asked().is_empty(), status == 1, "{robots} in {mode}");
    }
    site.fail("https://example.com/robots.txt", 503);
    site.crawl("get https://example.com/a").exits(1).says("robots.txt answers HTTP 503");
    site.crawl("get https://example.com/a --set politeness.robots=named").exits(0);
}

#[test]
fn a_meta_refresh_is_followed_with_our_user_agent() {
    let site = Site::new();
    site.serve("https://example.com/a", "<html><META HTTP-EQUIV='Refresh' content='5; URL=b?x=1&amp;y=2'></html>");
    site.serve("https://example.com/b?x=1&y=2", package(&["b"]));
    site.crawl("get https://example.com/a --set http.contact=me@example.com").exits(0);
    let agent = format!("Mozilla/5.0 (compatible; crawl/{}; +me@example.com)", env!("CARGO_PKG_VERSION"));
    assert_eq!(site.visits()[1].headers["user-agent"], agent);
}

#[test]
fn secrets_reach_their_own_host_and_nothing_else() {
    let site = Site::new();
    site.serve("https://example.com/1?api_key=hunter2", linked(&["a"], "2?api_key=__OMIT__"));
    site.redirect("https://example.com/2?api_key=hunter2", "https://other.example/3?api_key=hunter2&keep=1");
    let command = "get https://ann:s%40same@example.com/1?api_key=hunter2 --follow /links/next -vvv --log-file log";
    let first = site.crawl(command).exits(3);
    site.serve("https://other.example/3?keep=1", package(&["b"]));
    let second = site.crawl(&format!("{command} --resume")).exits(0);
    for visit in site.visits() {
        let own = visit.url.starts_with("https://example.com/");
        assert_eq!(visit.headers.get("authorization").map(String::as_str), own.then_some("Basic YW5uOnNAc2FtZQ=="));
        assert_eq!(visit.url.contains("hunter2"), own);
    }
    let files = files_under(site.folder.path());
    let contents =
        files.iter().map(|path| format!("{path:?} {}", String::from_utf8_lossy(&std::fs::read(path).unwrap())));
    for text in contents.chain([format!("{first:?} {second:?}")]) {
        assert!(
            !["hunter2", "s%40same", "s@same", "YW5uOnNAc2FtZQ"].iter().any(|secret| text.contains(secret)),
            "{text}"
        );
    }
}

#[test]
fn the_user_agent_claims_no_address_until_one_is_given() {
    let site = Site::new();
    site.serve("https://example.com/a", package(&["a"]));
    site.crawl("get https://example.com/a").exits(0);
    assert!(site.visits()[0].headers["user-agent"].ends_with("; +no-contact-given)"));
}
