//! Where things go in a crawl directory: `<output>/<spider>/<YYYYMMDD_HHMMSS>/<XXX>/<file name>`.
//!
//! Other tools read every file there whose name doesn't start with a dot, and every name that ends in `.json`. So
//! bookkeeping always starts with a dot, and never ends in `.json`.

use xxhash_rust::xxh3::xxh3_64;

/// The `strftime` form of a crawl directory's name.
pub const CRAWL_NAME: &str = "%Y%m%d_%H%M%S";

const LONGEST_NAME: usize = 255;

/// The path of a data file within its crawl directory: the name's Adler-32 modulo 4096, then the name.
///
/// ```
/// assert_eq!(crawl::model::layout::data_path("page-1.json"), "3E4/page-1.json");
/// ```
pub fn data_path(name: &str) -> String {
    format!("{:03X}/{name}", adler2::adler32_slice(name.as_bytes()) % 4096)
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
    let (stem, extension) = name.split_at(name.rfind('.').filter(|at| name.len() - at <= 12).unwrap_or(name.len()));
    let ending = format!("-{:010x}{extension}", xxh3_64(origin.as_bytes()) >> 24);
    format!("{}{ending}", &stem[..stem.floor_char_boundary(LONGEST_NAME - ending.len())])
}

fn is_reserved(character: char) -> bool {
    matches!(character, '/' | '\\') || (cfg!(windows) && ":*?\"<>|".contains(character))
}
