//! Files that publishers keep on Google Drive.

use serde::Serialize;
use url::Url;

use crate::model::{Output, ParseError, Request, Response};
use crate::spiders::blocks::html::{self, Css, Form};

/// Whether a URL is Google Drive's.
pub fn hosts(url: &Url) -> bool {
    matches!(url.host_str(), Some("drive.google.com" | "drive.usercontent.google.com"))
}

/// The name for each of a source's files: `all`, `all_2`, `all_3`…
pub fn file_name(index: usize) -> String {
    if index == 0 { "all".to_owned() } else { format!("all_{}", index + 1) }
}

/// A request for each file in a folder's page whose row holds `text`. Their answers go to [`download`].
pub fn files(folder: &Response, text: &str) -> Result<Vec<Request>, ParseError> {
    let page = html::parse(folder)?;
    let rows = html::require(&page, &Css::new("tr[data-id]")?)?;
    let ids = rows.iter().filter(|row| row.html().contains(text)).filter_map(|row| row.attr("data-id"));
    let request = Request::get("https://drive.google.com/uc?export=download".parse()?);
    let files: Vec<_> =
        ids.enumerate().map(|(index, id)| request.clone().query("id", id).named(file_name(index))).collect();
    if files.is_empty() {
        return Err(ParseError::unexpected(format!("expected {text} among the folder's {} files", rows.len())));
    }
    Ok(files)
}

/// Takes the answer to a request for a file: the file itself, or a form to confirm that it is too big for a virus scan.
pub fn download<S: Serialize>(response: &Response, out: &mut Output<'_, S>) -> Result<(), ParseError> {
    if !response.is_html() {
        out.file(response.file());
        return Ok(());
    }
    let mut form = Form::find(response, &Css::new("form#download-form")?)?;
    form.fields.retain(|(name, _)| ["id", "export", "confirm", "uuid"].contains(&name.as_str()));
    let label = Some(format!("confirmed {}", response.request.url));
    out.download(Request { name: response.request.name.clone(), perishable: true, label, ..form.request() });
    Ok(())
}
