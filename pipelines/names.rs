//! The names of stored files, which are Kingfisher Collect's, and the places that they came from.

const DEVICES: [&str; 5] = ["CON", "PRN", "AUX", "NUL", "CLOCK$"];

/// `name`, plus `.json` unless it ends in exactly that.
pub(super) fn json_name(name: &str) -> String {
    format!("{}.json", name.strip_suffix(".json").unwrap_or(name))
}

/// The name of a compressed file's content: `a.json.gz` gives `a.json`.
pub(super) fn uncompressed(name: &str) -> &str {
    without_extension(name, &[".gz", ".tgz", ".bz2"]).unwrap_or(name)
}

/// The name of the JSON that is made of a spreadsheet, less `.json`.
pub(super) fn converted(name: &str) -> &str {
    without_extension(name, &[".xlsx", ".xls", ".ods", ".csv"]).unwrap_or(name)
}

/// An archive's name, less its extension, if it has the usual one.
pub(super) fn archive_stem(name: &str) -> Option<&str> {
    without_extension(name, &[".zip", ".rar", ".tar", ".tar.gz", ".tgz", ".tar.bz2"])
}

/// The name of an archive's member, before `.json` is added.
pub(super) fn member_name(archive: &str, path: &str) -> String {
    let stem = archive_stem(archive).or(archive.strip_suffix(".json")).unwrap_or(archive);
    let cleaned: String = path.chars().filter(|c| !c.is_ascii_control() && !r#"/\:*?"<>|"#.contains(*c)).collect();
    let trimmed = cleaned.trim_start_matches(' ').trim_end_matches([' ', '.']);
    let (first, rest) = trimmed.split_at(trimmed.find('.').unwrap_or(trimmed.len()));
    format!("{stem}-{first}{}{rest}", if is_windows_device(first) { "_" } else { "" })
}

/// The place of `part` of the unit at `place`.
pub(super) fn within(place: &str, part: impl std::fmt::Display) -> String {
    if place.is_empty() { part.to_string() } else { format!("{place}, {part}") }
}

/// A payload's name gets `.json` after any extension that isn't known, so that is looked past.
fn without_extension<'a>(name: &'a str, extensions: &[&str]) -> Option<&'a str> {
    let name = name.strip_suffix(".json").unwrap_or(name);
    extensions.iter().find_map(|extension| {
        let (stem, ending) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
        ending.eq_ignore_ascii_case(extension).then_some(stem)
    })
}

fn is_windows_device(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    DEVICES.contains(&&*upper)
        || matches!(upper.as_bytes(), [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9'])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::model::layout::safe_name;

    #[test]
    fn members_are_named_as_kingfisher_collect_names_them() {
        for (archive, path, name) in [
            ("releases.zip", "dir/a b:c?.json", "releases-dira bc.json"),
            ("releases.zip", "CON", "releases-CON_.json"),
            ("releases.zip", "UP.JSON", "releases-UP.JSON.json"),
            ("download.json", " a.. ", "download-a.json"),
            ("all.tar.gz.json", "a.jsonl", "all-a.jsonl.json"),
            ("outer-INNER.RAR", "a.json", "outer-INNER-a.json"),
        ] {
            assert_eq!(json_name(&member_name(archive, path)), name);
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_member_gets_one_visible_json_name(archive in "[a.é]{0,4}(\\.zip)?", path in "(\\.\\./|[/\\\\ .:\n\0aé🚌]){0,200}") {
            let name = safe_name(&json_name(&member_name(&archive, &path)));
            prop_assert!(name.len() <= 255 && name.ends_with(".json") && !name.starts_with('.'), "{}", name);
            prop_assert!(!name.contains(['/', '\\', ':', '\n', '\0']), "{}", name);
        }
    }
}
