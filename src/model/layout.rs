//! Where things go in a crawl directory: `<output>/<spider>/<YYYYMMDD_HHMMSS>/<XXX>/<file name>`. Plain files
//! have no `<XXX>`, but the folders that their spider gives.
//!
//! Other tools read every file there whose name doesn't start with a dot, and every name that ends in `.json`. So
//! bookkeeping always starts with a dot, and never ends in `.json`.

use xxhash_rust::xxh3::xxh3_64;

/// The `strftime` form of a crawl directory's name.
pub const CRAWL_NAME: &str = "%Y%m%d_%H%M%S";

const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 700;
/// Starts a name that is a path of its own.
const OWN_PATH: &str = "./";

/// The path of a data file within its crawl directory: the name's Adler-32 modulo 4096, then the name. A
/// [`safe_path`] is its own.
///
/// ```
/// assert_eq!(crawl::model::layout::data_path("page-1.json"), "3E4/page-1.json");
/// ```
pub fn data_path(name: &str) -> String {
    let hashed = || format!("{:03X}/{name}", adler2::adler32_slice(name.as_bytes()) % 4096);
    name.strip_prefix(OWN_PATH).map_or_else(hashed, str::to_owned)
}

/// Makes `path` usable as a plain file's name: it stays within the crawl directory, and no part of it is hidden.
///
/// ```
/// use crawl::model::layout::{data_path, safe_path};
///
/// assert_eq!(data_path(&safe_path("/2020//../report.pdf")), "2020/_../report.pdf");
/// ```
pub fn safe_path(path: &str) -> String {
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).map(safe_name).collect();
    let safe = Some(parts.join("/")).filter(|safe| (1..=LONGEST_PATH).contains(&safe.len()));
    format!("{OWN_PATH}{}", safe.unwrap_or_else(|| safe_name(path)))
}

/// Makes `name` usable as a data file's: one path component, not hidden, within 255 bytes.
///
/// A name that has to be cut keeps its extension, and gets a hash of the whole so that it stays distinct.
pub fn safe_name(name: &str) -> String {
    let mut safe: String =
        name.chars().filter(|c| !c.is_control()).map(|c| if is_reserved(c) { '_' } else { c }).collect();
    if safe.is_empty() || safe.starts_with('.') {
        safe.insert(0, '_');
    }
    if safe.len() > LONGEST_NAME { with_hash(&safe, name) } else { safe }
}

/// `name` with a short hash of `origin` before its extension, within 255 bytes.
pub fn with_hash(name: &str, origin: &str) -> String {
    if let Some((folder, own)) = name.rsplit_once('/') {
        return format!("{folder}/{}", with_hash(own, origin));
    }
    let (stem, extension) = name.split_at(name.rfind('.').filter(|at| name.len() - at <= 12).unwrap_or(name.len()));
    let ending = format!("-{:010x}{extension}", xxh3_64(origin.as_bytes()) >> 24);
    format!("{}{ending}", &stem[..stem.floor_char_boundary(LONGEST_NAME - ending.len())])
}

fn is_reserved(character: char) -> bool {
    matches!(character, '/' | '\\') || (cfg!(windows) && ":*?\"<>|".contains(character))
}
