//! Settles the name of the file that a request's answer will make.

use super::Rewrite;
use crate::model::{Formatter, Kind, Request, formatters};

/// Applies a request's formatter to its URL, so that no redirect changes the name.
#[derive(Clone)]
pub struct FileNamesLayer {
    adds_json: bool,
}

impl FileNamesLayer {
    /// For a spider of this kind. Plain files keep their own extensions.
    pub fn new(kind: &Kind) -> Self {
        Self { adds_json: *kind != Kind::Files }
    }
}

impl Rewrite for FileNamesLayer {
    fn rewrite(&self, request: Request) -> Request {
        let local_name = || Some(Formatter::from(request.url.to_file_path().ok()?.file_name()?.to_str()?));
        let local = if request.url.scheme() == "file" { local_name() } else { None };
        let rule = request.name.clone().or(local).unwrap_or(formatters::components(-1));
        let name = match rule {
            _ if self.adds_json => rule.file_name(&request.url),
            Formatter::Components { .. } | Formatter::Join(_) => unescaped(rule.bare_name(&request.url)),
            _ => rule.bare_name(&request.url),
        };
        request.named(name)
    }
}

/// `Annual%20report.pdf` as a browser would save it.
fn unescaped(name: String) -> String {
    let decoded = percent_encoding::percent_decode_str(&name).decode_utf8();
    decoded.map_or_else(|_| name.clone(), |decoded| decoded.replace(['/', '\\'], "_"))
}

tower_layer!(FileNamesLayer: Rewrite);
