//! What makes two requests the same for the cache. The request that is sent is never changed.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use url::{Position, Url};
use xxhash_rust::xxh3::xxh3_128;

use crate::middlewares::Route;
use crate::model::Request;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A request, as the cache knows it.
pub(super) struct Key {
    pub hash: u128,
    pub method: String,
    pub url: Url,
    /// A mirror's answers are kept apart from the publisher's, and from another mirror's.
    pub mirror: Option<String>,
}

impl Key {
    /// `request` has had its secrets masked, so requests that differ only in those share a key.
    pub(super) fn new(request: &Request, route: &Route, normalise_query: bool) -> Self {
        let mirror = match route {
            Route::Mirror(url) => {
                Some(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]))
            }
            _ => None,
        };
        let (method, url) = (request.method().to_ascii_uppercase(), normal_url(&request.url));
        let query = request.url.query().filter(|_| !normalise_query);
        let parts = serde_json::json!([method, url, query, request.body, request.label, mirror]);
        Self { hash: xxh3_128(parts.to_string().as_bytes()), method, url, mirror }
    }
}

/// A URL as the cache lists it: with no fragment or empty pairs, and its query in one spelling and sorted by name.
///
/// ```
/// let url = "http://EXAMPLE.org:80/%7Ea?&y=a+b&x=2&x=1#top".parse()?;
/// assert_eq!(crawl::middlewares::normal_url(&url).as_str(), "http://example.org/~a?x=2&x=1&y=a%20b");
/// # Ok::<(), url::ParseError>(())
/// ```
pub fn normal_url(url: &Url) -> Url {
    // As bytes, since a query needn't be UTF-8.
    let respelt = |text: &str| {
        let bytes: Vec<_> = percent_decode_str(&text.replace('+', " ")).collect();
        percent_encode(&bytes, ENCODED).to_string()
    };
    let pairs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    let mut pairs: Vec<Vec<_>> = pairs.map(|pair| pair.splitn(2, '=').map(respelt).collect()).collect();
    pairs.sort_by(|a, b| a.first().cmp(&b.first()));
    let query = pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&");
    let mut normal = url.clone();
    normal.set_path(&normal_path(url.path()));
    normal.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    normal.set_fragment(None);
    normal
}

/// RFC 3986: an escape is in upper case, and only where it is needed.
fn normal_path(path: &str) -> String {
    let mut pieces = path.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escape = piece.split_at_checked(2).filter(|(hex, _)| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        normal += &match escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => format!("{}{rest}", percent_encode(&[byte], ENCODED)),
            None => format!("%{piece}"),
        };
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(url: &str) -> Request {
        Request::get(url.parse().unwrap())
    }

    fn hash(request: &Request) -> u128 {
        Key::new(request, &Route::Direct, true).hash
    }

    #[test]
    fn spellings_of_one_request_share_a_key() {
        let usual = hash(&get("http://example.org/a?x=1&y=2"));
        for url in ["example.org/a?y=2&x=1", "example.org/a?&x=1&y=%32", "EXAMPLE.ORG:80/%61?x=1&y=2#top"] {
            assert_eq!(hash(&get(&format!("http://{url}")).header("Accept", "*/*")), usual, "{url}");
        }
    }

    #[test]
    fn different_requests_have_different_keys() {
        let urls = ["/a", "/A", ":81/a", "/a?x=1&x=2", "/a?x=2&x=1", "/a?x=%E9", "/a?x=%E8", "/a/b", "/a%2Fb"];
        let mut hashes: Vec<_> = urls.iter().map(|rest| hash(&get(&format!("http://example.org{rest}")))).collect();
        let post = Request::post("http://example.org/a".parse().unwrap());
        hashes.extend([hash(&post), hash(&post.clone().form([("x", "1")]))]);
        hashes.push(Key::new(&post, &Route::Mirror("http://mirror.example/".parse().unwrap()), true).hash);
        assert_eq!(hashes.iter().collect::<std::collections::HashSet<_>>().len(), hashes.len());
    }

    #[test]
    fn the_order_of_a_query_can_be_made_to_count() {
        let [one, other] = ["x=1&y=2", "y=2&x=1"].map(|query| get(&format!("http://example.org/?{query}")));
        assert_ne!(Key::new(&one, &Route::Direct, false).hash, Key::new(&other, &Route::Direct, false).hash);
    }
}
