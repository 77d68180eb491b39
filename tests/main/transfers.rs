//! Answers that bend HTTP. Each is stored whole, or reported. All the data is made up.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

use crate::network::raw_server;
use crate::site::{Ran, Site};

const A: &[u8] = b"{\"ocid\":\"x\",\"id\":\"a\"}\n";
const B: &[u8] = b"{\"ocid\":\"x\",\"id\":\"b\"}\n";
const GZIP: &str = "200 OK\r\nContent-Encoding: gzip";

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(bytes, Compression::fast()))
}

/// The body comes in chunks of `size`.
fn answer(head: &[u8], body: &[u8], size: usize) -> Vec<u8> {
    let chunk = |chunk: &[u8]| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat();
    let chunks: Vec<_> = body.chunks(size).chain([&[][..]]).flat_map(chunk).collect();
    [b"HTTP/1.1 ", head, b"\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n", &chunks].concat()
}

fn get(site: &Site, server: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Ran {
    let options = "--no-throttle --set retry.backoff=1ms --set politeness.robots=off";
    site.run(&format!("get {}/lines --data-type release --line-delimited {options}", raw_server(server)))
}

fn get_one(head: &str, body: &[u8]) -> Ran {
    let answer = answer(head.as_bytes(), body, 1000);
    get(&Site::new(), move |_| answer.clone())
}

#[test]
fn a_compressed_body_is_stored_whole_however_it_is_framed() {
    let (plain, deflate) = ([A, B].concat(), "200 OK\r\nContent-Encoding: deflate");
    for (head, body) in [
        (GZIP, [gzip(A), gzip(B)].concat()),
        (GZIP, [gzip(&plain), b"\r\n\0".into()].concat()),
        (GZIP, gzip(&[A, &vec![b' '; 1 << 20], B].concat())),
        (GZIP, plain.clone()),
        (deflate, all(ZlibEncoder::new(&plain[..], Compression::fast()))),
        (deflate, all(DeflateEncoder::new(&plain[..], Compression::fast()))),
    ] {
        for size in [1, 1 << 20] {
            let (site, answer) = (Site::new(), answer(head.as_bytes(), &body, size));
            get(&site, move |_| answer.clone()).exits(0);
            assert_eq!(site.stored(), ["a", "b"], "{head}");
        }
    }
}

#[test]
fn a_damaged_compressed_body_is_a_failure() {
    let whole = gzip(A);
    get_one(GZIP, &whole[..whole.len() - 3]).exits(1).says("cut short");
    get_one(GZIP, &[&whole, B].concat()).exits(1).says("other bytes follow");
    get_one(GZIP, &[&whole[..whole.len() - 8], &[0; 8]].concat()).exits(1).says("can't be decoded");
}

#[test]
fn a_part_or_a_promise_is_not_taken_for_the_whole() {
    let part = |range: &str| get_one(&format!("206 Partial Content\r\nContent-Range: {range}"), A);
    part("bytes 0-21/44").exits(1).says("only a part");
    part("bytes 0-21/22").exits(0);
    part("items 0-0/2").exits(0);
    get_one("202 Accepted", b"").exits(1).says("no data yet");
}

#[test]
fn headers_that_browsers_take_are_taken() {
    get_one("200 OK\r\nNot a header\r\nSpaced : 1\r\nFolded: a\r\n b", A).exits(0);
    get_one(&format!("200 OK{}", "\r\nSet-Cookie: a=b".repeat(150)), A).exits(0);
    let moved = |head: &str| match head.starts_with("GET /a%F1o ") {
        true => answer(b"200 OK", A, 1000),
        false => answer(b"302 Found\r\nLocation: /a\xf1o", b"", 1),
    };
    get(&Site::new(), moved).exits(0);
}

#[test]
fn a_loop_that_sets_a_cookie_names_the_setting() {
    get_one("302 Found\r\nLocation: /lines\r\nSet-Cookie: a=b", b"").exits(1).says("http.cookies=true");
}

#[test]
fn a_proxy_that_wants_a_password_is_not_taken_for_a_dead_host() {
    let (site, proxy) = (Site::new(), raw_server(|_| answer(b"407 Proxy Authentication Required", b"", 1)));
    site.run(&format!("get https://p.example/a --set http.proxy={proxy}")).exits(1).says("proxy wants a password");
}
