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
        let name = if self.adds_json { rule.file_name(&request.url) } else { rule.bare_name(&request.url) };
        request.named(name)
    }
}

tower_layer!(FileNamesLayer: Rewrite);
