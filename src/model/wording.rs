//! Numbers and quoted text in sentences.

use indicatif::HumanCount;

/// A number and its noun, given in the plural: "1 file", "1,200 files".
pub fn count(number: u64, plural: &str) -> String {
    let singular = plural.strip_suffix("ies").map(|stem| format!("{stem}y"));
    match number {
        1 => format!("1 {}", singular.as_deref().unwrap_or(plural.trim_end_matches('s'))),
        _ => format!("{} {plural}", HumanCount(number)),
    }
}

/// The first `most` characters of a text, with an ellipsis if it has more.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
