//! Numbers in sentences.

use indicatif::HumanCount;

/// A number and its noun, given in the plural: "1 file", "1,200 files".
pub fn count(number: u64, plural: &str) -> String {
    let singular = plural.strip_suffix("ies").map(|stem| format!("{stem}y"));
    match number {
        1 => format!("1 {}", singular.as_deref().unwrap_or(plural.trim_end_matches('s'))),
        _ => format!("{} {plural}", HumanCount(number)),
    }
}
