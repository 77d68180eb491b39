//! Mends the faults that a spider declares. Each repair leaves its own result as it is.

use std::borrow::Cow;

use super::filter::{Quoting, filtered};
use crate::json::Walker;
use crate::model::{Content, Fault, Stage, Workspace};

/// A repair of text that isn't yet JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TextRepair {
    NulBytes,
    ControlCharacters,
    LeadingZeros,
}

impl Stage for TextRepair {
    fn apply(&self, input: Content, _: &dyn Workspace) -> Result<Content, Fault> {
        Ok(match self {
            Self::NulBytes => filtered(input, || remove_nul_bytes),
            Self::ControlCharacters => filtered(input, blank_control_characters),
            Self::LeadingZeros => filtered(input, remove_leading_zeros),
        })
    }
}

fn remove_nul_bytes(chunk: &[u8], out: &mut Vec<u8>) {
    let mut start = 0;
    for end in memchr::memchr_iter(0, chunk).chain([chunk.len()]) {
        out.extend_from_slice(&chunk[start..end]);
        start = end + 1;
    }
}

fn blank_control_characters() -> impl FnMut(&[u8], &mut Vec<u8>) {
    let mut quoting = Quoting::default();
    move |chunk, out| {
        let mend = |&byte: &u8| if (quoting.pass(byte) && byte < b' ') || byte == b'\n' { b' ' } else { byte };
        out.extend(chunk.iter().map(mend));
    }
}

fn remove_leading_zeros() -> impl FnMut(&[u8], &mut Vec<u8>) {
    let (mut quoting, mut in_number, mut zero_held) = (Quoting::default(), false, false);
    move |chunk, out| {
        for &byte in chunk {
            if byte == b'\n' {
                // One line's stray quotation mark mustn't turn the next line's strings into numbers.
                quoting = Quoting::Outside;
            }
            let quoted = quoting.pass(byte);
            if std::mem::take(&mut zero_held) && !byte.is_ascii_digit() {
                out.push(b'0');
                in_number = true;
            }
            if byte == b'0' && !quoted && !in_number {
                zero_held = true;
                continue;
            }
            in_number = byte.is_ascii_digit() || (in_number && matches!(byte, b'.' | b'e' | b'E' | b'+' | b'-'));
            out.push(byte);
        }
        if chunk.is_empty() && zero_held {
            out.push(b'0');
        }
    }
}

/// Gives a release with no `ocid` its `id`, up to the third hyphen.
pub(super) fn with_ocid(release: &[u8]) -> Cow<'_, [u8]> {
    match (missing_ocid(release), release.strip_prefix(b"{")) {
        (Some(ocid), Some(members)) => [format!("{{\"ocid\":{ocid},").as_bytes(), members].concat().into(),
        _ => release.into(),
    }
}

fn missing_ocid(release: &[u8]) -> Option<serde_json::Value> {
    let mut walker = Walker::in_memory(release, u64::MAX);
    let (mut members, mut id) = (walker.object().ok()?, None::<String>);
    while let Some(key) = members.next(&mut walker).ok()? {
        match &*key.name() {
            "ocid" => return None,
            "id" => id = serde_json::from_str(walker.value().ok()?).ok(),
            _ => walker.skip().ok()?,
        }
    }
    Some(id?.split('-').take(3).collect::<Vec<_>>().join("-").into())
}
