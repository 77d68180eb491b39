//! The links of a listing: how likely each is to be data, and the rules that tell those that are from the others.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

const JSON: [&str; 4] = ["json", "jsonl", "ndjson", "ocds"];
const ARCHIVES: [&str; 6] = ["zip", "gz", "tgz", "tar", "rar", "bz2"];
const TABLES: [&str; 5] = ["csv", "xlsx", "xls", "ods", "excel"];
const DOCUMENTS: [&str; 9] = ["pdf", "doc", "docx", "odt", "rtf", "txt", "xml", "ppt", "pptx"];
const TRIMMINGS: [&str; 12] = ["sha", "sha1", "sha256", "md5", "png", "jpg", "jpeg", "gif", "svg", "ico", "css", "js"];

/// The name of a format, in a label.
pub(super) static FORMAT: LazyLock<Regex> = LazyLock::new(|| {
    let words = [&JSON[..3], &ARCHIVES, &TABLES, &DOCUMENTS].concat().join("|");
    Regex::new(&format!(r"(?i)\b(?:{words})\b")).expect("the words are plain")
});

/// What a link seems to lead to, the likeliest to be data first.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) enum Promise {
    Json,
    Archive,
    Unknown,
    Table,
    Document,
    Nothing,
}

#[derive(Clone, Debug)]
pub(super) struct Link {
    /// As the listing has it.
    pub text: String,
    /// `None` if it isn't on the web.
    pub url: Option<Url>,
    /// The format that the listing says it has, in small letters.
    pub label: String,
    pub promise: Promise,
}

/// What the links of one variety share.
pub(super) type Variety = (Promise, String, String, bool, String);

impl Link {
    /// `field` is the name under which the listing has it.
    pub fn new(text: &str, url: Option<Url>, label: &str, field: &str) -> Self {
        let label = FORMAT.find(label).map_or(label, |word| word.as_str()).trim().to_lowercase();
        let mut link = Self { text: text.to_owned(), url, label, promise: Promise::Nothing };
        let Some(url) = &link.url else { return link };
        let words = |text: &str| text.to_lowercase().split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect();
        let stated: Vec<String> = words(&format!("{} {field} {}", link.label, link.ending()));
        let all: Vec<String> = [stated.clone(), words(url.as_str())].concat();
        let any = |words: &[String], of: &[&str]| words.iter().any(|word| of.contains(&word.as_str()));
        link.promise = match () {
            () if any(&stated, &TRIMMINGS) => Promise::Nothing,
            () if any(&stated, &JSON[..3]) => Promise::Json,
            () if any(&stated, &DOCUMENTS) => Promise::Document,
            () if any(&all, &TABLES) => Promise::Table,
            () if all.iter().any(|word| JSON.iter().any(|hint| word.contains(hint))) => Promise::Json,
            () if any(&all, &ARCHIVES) || any(&all, &["download"]) => Promise::Archive,
            () => Promise::Unknown,
        };
        link
    }

    pub fn variety(&self) -> Variety {
        (self.promise, self.label.clone(), self.ending(), self.names_ocds(), self.landmark())
    }

    /// Whether its ending or its label names a format.
    pub fn is_file(&self) -> bool {
        !self.ending().is_empty() || FORMAT.is_match(&self.label)
    }

    /// A CSS selector for links like it.
    pub fn selector(&self) -> String {
        let part = Some(self.ending())
            .filter(|ending| !ending.is_empty())
            .map_or_else(|| self.landmark(), |ending| format!(".{ending}"));
        if part.is_empty() { "a[href]".to_owned() } else { format!("a[href*='{}' i]", part.replace(['\'', '\\'], "")) }
    }

    fn path(&self) -> &str {
        self.text.split(['?', '#']).next().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    /// The extension of a file, but not of a script.
    fn ending(&self) -> String {
        let ending = self.name().rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
        let is_known = [&JSON[..], &ARCHIVES, &TABLES, &DOCUMENTS, &TRIMMINGS].concat().contains(&ending.as_str());
        if is_known { ending } else { String::new() }
    }

    fn names_ocds(&self) -> bool {
        self.name().to_lowercase().contains("ocds")
    }

    /// The part that stays the same from one such link to the next: its script, or its last folder that is a word.
    fn landmark(&self) -> String {
        let is_word = |part: &&str| part.contains(char::is_alphabetic) && !part.contains(|c: char| c.is_ascii_digit());
        if self.ending().is_empty() && self.text.contains('?') && is_word(&self.name()) {
            return self.name().to_owned();
        }
        let mut folders = self.path().trim_end_matches('/').rsplit('/').skip(1);
        folders
            .find(is_word)
            .filter(|folder| !folder.ends_with(':'))
            .map(|folder| format!("{folder}/"))
            .unwrap_or_default()
    }
}

/// Regular expressions that choose some links of a listing.
#[derive(Debug, Default)]
pub(super) struct Rules {
    pub keep_label: Option<String>,
    pub keep_link: Option<String>,
    pub skip_link: Option<String>,
}

impl Rules {
    /// The fewest and broadest rules that keep all of `wanted` and none of `others`.
    pub fn parting(wanted: &[&Link], mut others: Vec<&Link>) -> Self {
        let one_of = |part: fn(&Link) -> String| {
            let parts: BTreeSet<_> = wanted.iter().map(|link| regex::escape(&part(link))).collect();
            let group = Vec::from_iter(parts.iter().cloned()).join("|");
            (!parts.contains("")).then(|| if parts.len() > 1 { format!("(?:{group})") } else { group })
        };
        // Takes a rule if it loses nothing that is wanted, and leaves out something that earlier ones didn't.
        let mut helps = |pattern: &String, text: fn(&Link) -> &str| {
            let Ok(regex) = Regex::new(pattern) else { return false };
            let before = others.len();
            if wanted.iter().all(|link| regex.is_match(text(link))) {
                others.retain(|link| regex.is_match(text(link)));
            }
            others.len() < before
        };
        let ending = one_of(Link::ending).map(|ending| format!(r"\.{ending}(?:$|[?#])"));
        let ending = ending.filter(|ending| helps(&format!("(?i){ending}"), |link| &link.text));
        let label = one_of(|link| link.label.clone()).map(|label| format!(r"(?i)\b{label}\b"));
        let keep_label = label.filter(|label| helps(label, |link| &link.label));
        let mut parts = Vec::from_iter(ending);
        for part in [Some("ocds[^/]*".to_owned()), one_of(Link::landmark)].into_iter().flatten() {
            let joined = [&[part][..], &parts].concat();
            if helps(&whole(&joined), |link| &link.text) {
                parts = joined;
            }
        }
        let keep_link = (!parts.is_empty()).then(|| whole(&parts));
        let rest: BTreeSet<_> = others
            .iter()
            .filter(|other| wanted.iter().all(|link| link.text != other.text))
            .map(|link| regex::escape(&link.text))
            .collect();
        let skip_link = (!rest.is_empty()).then(|| format!("^(?:{})$", Vec::from_iter(rest).join("|")));
        Self { keep_label, keep_link, skip_link }
    }
}

/// A pattern for text that has these parts in order. One that ends the last segment's stem needs no gap.
fn whole(parts: &[String]) -> String {
    format!("(?i){}", parts.join(".*").replace("[^/]*.*", "[^/]*"))
}
