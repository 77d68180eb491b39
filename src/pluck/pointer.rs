//! What to take from a package, and finding it there.

use std::cmp::Ordering;

use regex::Regex;

use crate::json::{self, Container, Match, Segment};
use crate::model::Body;

/// A JSON Pointer, and what it starts from.
#[derive(Clone, Debug)]
pub enum Pointer {
    /// The package.
    Package(String),
    /// Each of its releases, or of its first record's: the greatest value is taken.
    Release(String),
}

/// What a package had at a pointer.
#[derive(Clone, Debug, PartialEq)]
pub enum Plucked {
    /// A string.
    Text(String),
    /// Any other value, as compact JSON. A package with no releases gives `null`.
    Json(String),
    /// Nothing.
    Absent,
    /// Nothing, in as much as was to be read.
    NotInInitialBytes,
}

impl Pointer {
    /// The pointer itself.
    pub fn text(&self) -> &str {
        let (Self::Package(text) | Self::Release(text)) = self;
        text
    }

    /// The name of the file that its values go in, such as `pluck-package-publisher-name.csv`.
    pub fn file_name(&self) -> String {
        let origin = if matches!(self, Self::Package(_)) { "package" } else { "release" };
        crate::model::layout::safe_name(&format!("pluck-{origin}{}.csv", self.text().replace('/', "-")))
    }

    /// What a package has there. If it breaks off, that is what came before the break, with the error.
    pub(super) fn find(&self, package: &Body, max_value: u64) -> (Plucked, Option<json::Error>) {
        let patterns = match self {
            Self::Package(at) => vec![at.clone()],
            Self::Release(at) => ["/releases/*", "/records/0/releases/*", "/records/0/compiledRelease"]
                .map(|from| format!("{from}{at}"))
                .into(),
        };
        let mut best: Option<(bool, Plucked)> = None;
        let walked = json::select_in(package, max_value, &patterns, |found| {
            // A record's own releases come before its compiled one.
            let is_own = found.path.get(2) != Some(&Segment::Key("compiledRelease".to_owned()));
            let value = Plucked::of(&found);
            if best.as_ref().is_none_or(|(own, best)| is_own.cmp(own).then(value.compare(best)).is_gt()) {
                best = Some((is_own, value));
            }
            Ok::<_, json::Error>(())
        });
        let is_empty = || matches!(self, Self::Release(_)) && walked.is_ok() && !has_entries(package, max_value);
        let absent = || if is_empty() { Plucked::Json("null".to_owned()) } else { Plucked::Absent };
        (best.map_or_else(absent, |(_, value)| value), walked.err())
    }
}

fn has_entries(package: &Body, max_value: u64) -> bool {
    let arrays =
        json::select_in(package, max_value, &["/releases/*/id", "/records/*/ocid"], |_| Ok::<_, json::Error>(()));
    arrays.is_ok_and(|arrays| arrays.iter().any(|array| array.container == Container::Filled))
}

impl Plucked {
    fn of(found: &Match<'_>) -> Self {
        static SPACE: std::sync::LazyLock<Regex> =
            std::sync::LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|\s+"#).expect("the pattern is valid"));
        // Parsing it and writing it again would respell its numbers.
        serde_json::from_str(found.text)
            .map_or_else(|_| Self::Json(SPACE.replace_all(found.text, "$1").into()), Self::Text)
    }

    /// Null is least, then numbers by their size, and then the rest by their text.
    fn compare(&self, other: &Self) -> Ordering {
        fn rank(value: &Plucked) -> (u8, f64, &str) {
            match value {
                Plucked::Json(json) if json != "null" => {
                    json.parse().map_or((2, 0.0, json), |number| (1, number, json))
                }
                Plucked::Text(text) => (3, 0.0, text),
                _ => (0, 0.0, ""),
            }
        }
        rank(self).partial_cmp(&rank(other)).unwrap_or(Ordering::Equal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(at: &str, package: &'static str) -> Plucked {
        Pointer::Release(at.to_owned()).find(&package.into(), u64::MAX).0
    }

    #[test]
    fn the_greatest_value_among_the_releases_is_taken() {
        let package = r#"{"releases": [{"n": 9, "d": "2020"}, {"n": 10.0, "d": "2021"}, {"n": null}]}"#;
        assert_eq!(release("/n", package), Plucked::Json("10.0".into()));
        assert_eq!(release("/d", package), Plucked::Text("2021".into()));
        assert_eq!(release("/x", package), Plucked::Absent);
    }

    #[test]
    fn only_the_first_record_counts_and_its_releases_come_first() {
        let package = r#"{"records": [{"compiledRelease": {"d": "3", "e": "4"}, "releases": [{"d": "1"}]},
                                      {"releases": [{"d": "9"}]}]}"#;
        assert_eq!(release("/d", package), Plucked::Text("1".into()));
        assert_eq!(release("/e", package), Plucked::Text("4".into()));
    }

    #[test]
    fn an_object_is_compact_json_and_an_empty_package_is_null() {
        let package = r#"{"releases": [{"a": { "b c" : [1.50, "\" "] }}]}"#;
        assert_eq!(release("/a", package), Plucked::Json(r#"{"b c":[1.50,"\" "]}"#.into()));
        assert_eq!(release("/a", r#"{"releases": []}"#), Plucked::Json("null".into()));
    }
}
