//! Finds secrets in what is sent and answered, however they are spelt there.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::bytes::{Captures, Regex, RegexBuilder};
use url::form_urlencoded::byte_serialize;

use crate::middlewares::vault::DISTINCTIVE;
use crate::middlewares::{OMITTED, Vault};
use crate::model::Body;

/// Secrets seldom change between exchanges, and compiling takes longer than one of those.
static LAST: Mutex<Option<Mask>> = Mutex::new(None);

/// Matches the secrets that a vault has seen, and the value of any secret parameter or JSON member.
///
/// In each alternative, the one group is the secret.
#[derive(Clone)]
pub(super) struct Mask(Arc<Regex>);

impl Mask {
    pub(super) fn new(vault: &Vault) -> io::Result<Self> {
        let names: Vec<_> = vault.parameters().iter().map(|name| regex::escape(name)).collect();
        let mut rules = vec![r"https?:\\?/\\?/([^/\s:@\x22]+:[^/\s@\x22]+)@".to_owned()];
        if !names.is_empty() {
            let names = names.join("|");
            rules.push(format!(r"(?i:(?:^|[?&;]|\\u0026)(?:{names}))=((?:[^&\s\x22'<>#\\]|\\/)+)"));
            rules.push(format!(r"(?i:\x22(?:{names})\x22)\s*:\s*\x22((?:[^\x22\\]|\\.)+)\x22"));
        }
        let mut secrets: Vec<_> = vault.secrets().iter().flat_map(|secret| spellings(secret)).collect();
        secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        rules.extend(secrets.iter().map(|secret| match (secret.len(), regex::escape(secret)) {
            // A short one could be part of an ordinary word, so it counts only as a whole value.
            (..DISTINCTIVE, secret) => format!(r"[=\x22]({secret})(?:$|[&\x22])"),
            (_, secret) => format!("({secret})"),
        }));
        let (pattern, mut last) = (rules.join("|"), LAST.lock());
        if let Some(same) = last.as_ref().filter(|last| last.0.as_str() == pattern) {
            return Ok(same.clone());
        }
        // The error would quote the pattern.
        let built = RegexBuilder::new(&pattern).unicode(false).build();
        let regex = built.map_err(|_| io::Error::other("the secrets are too many to mask"))?;
        Ok(last.insert(Self(Arc::new(regex))).clone())
    }

    pub(super) fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let omit = |found: &Captures| {
            let whole = found.get_match();
            let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
            [&bytes[whole.start()..secret.start()], OMITTED.as_bytes(), &bytes[secret.end()..whole.end()]].concat()
        };
        self.0.replace_all(bytes, omit).into_owned()
    }

    pub(super) fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Whether a body has anything to mask.
    pub(super) fn applies_to(&self, body: &Body) -> io::Result<bool> {
        const CHUNK: u64 = 1 << 20;
        const OVERLAP: usize = 16 << 10;
        let (mut reader, mut window) = (body.reader()?, Vec::new());
        while reader.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
            if self.0.is_match(&window) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(OVERLAP));
        }
        Ok(false)
    }
}

/// A secret as it is, and as a URL, a form or JSON would have it.
fn spellings(secret: &str) -> BTreeSet<String> {
    let plain = [secret.to_owned(), percent_decode_str(secret).decode_utf8_lossy().into_owned()];
    let spell = |plain: String| {
        let quoted = serde_json::Value::from(plain.as_str()).to_string();
        let json = quoted[1..quoted.len() - 1].to_owned();
        let (form, url) = (byte_serialize(plain.as_bytes()), utf8_percent_encode(&plain, NON_ALPHANUMERIC));
        [form.collect(), url.to_string(), json.replace('/', "\\/"), json, plain.clone()]
    };
    plain.into_iter().flat_map(spell).collect()
}
