//! The start of each body, for the most talkative log.

use std::io::Read;

use super::Parts;
use crate::model::Response;

const SHOWN: usize = 2000;
/// More is masked than is shown, so that the cut never splits a secret.
const READ: u64 = 16 << 10;

/// Call it once the spider has read the response, and the secrets in its links are known.
pub(super) fn log(response: &Response, parts: &Parts) {
    if !tracing::enabled!(target: "crawl::bodies", tracing::Level::TRACE) {
        return;
    }
    let mut head = Vec::new();
    response.body.reader().and_then(|reader| reader.take(READ).read_to_end(&mut head)).ok();
    let mut text = parts.intake.mask(&String::from_utf8_lossy(&head));
    // A body can hold a secret that no request has: a link that isn't followed, say.
    for name in &parts.settings.secrets.parameters {
        if let Ok(pair) = regex::Regex::new(&format!(r#"(?i)({}(?:=|"\s*:\s*"))[^&"'<\s]+"#, regex::escape(name))) {
            text = pair.replace_all(&text, "${1}__OMIT__").into_owned();
        }
    }
    let shown: Vec<_> = text[..text.floor_char_boundary(SHOWN)].split_whitespace().collect();
    let (url, more) = (&response.request.url, if text.len() > SHOWN { " …" } else { "" });
    let media = response.header("content-type").unwrap_or("no content type");
    tracing::trace!(target: "crawl::bodies", "{url} ({media}): {}{more}", shown.join(" "));
}
