//! The page's frame, and the pieces that its sections share.

use std::fmt::{self, Display, Write};

use crate::model::shortened;

/// Markup that is being written. Whatever comes from a publisher or a user goes in as [`Text`].
pub(super) struct Page(String);

/// Text that shows as it is, and can't become markup.
pub(super) struct Text<'a>(pub &'a str);

/// It tells a report from any other page.
pub(super) const SIGNATURE: &str = r#"<meta name="generator" content="crawl report">"#;

/// The most characters of one text that are shown.
const LONGEST_TEXT: usize = 400;

impl Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = shortened(self.0, LONGEST_TEXT).replace(char::is_control, " ");
        formatter.write_str(&quick_xml::escape::escape(shown))
    }
}

impl Write for Page {
    fn write_str(&mut self, markup: &str) -> fmt::Result {
        self.0.write_str(markup)
    }
}

impl Page {
    pub fn start(title: &str) -> Result<Self, fmt::Error> {
        let (mut page, title, style) = (Self(String::new()), Text(title), include_str!("style.css"));
        write!(
            page,
            r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">{SIGNATURE}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}: crawl report</title><style>{style}</style></head><body>"#
        )?;
        Ok(page)
    }

    pub fn finish(mut self) -> Result<String, fmt::Error> {
        let (version, now) = (env!("CARGO_PKG_VERSION"), jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC"));
        writeln!(self, r#"<footer class="note">Made by crawl {version} at {now}</footer></body></html>"#)?;
        Ok(self.0)
    }

    /// A section, with markup for its heading and for the note under that.
    pub fn section(&mut self, heading: &str, note: &str, body: impl FnOnce(&mut Self) -> fmt::Result) -> fmt::Result {
        write!(self, "\n<section><h2>{heading}</h2><p class=\"note\">{note}</p>")?;
        body(self)?;
        write!(self, "</section>")
    }

    /// A table, whose cells are markup. A heading that starts with `>` is of a column of numbers.
    pub fn table<T>(
        &mut self,
        headings: &[&str],
        rows: impl IntoIterator<Item = T>,
        cells: impl Fn(T) -> Vec<String>,
    ) -> fmt::Result {
        let class = |heading: &str| if heading.starts_with('>') { r#" class="number""# } else { "" };
        write!(self, r#"<div class="scroll"><table><thead><tr>"#)?;
        headings.iter().try_for_each(|one| write!(self, "<th{}>{}</th>", class(one), one.trim_start_matches('>')))?;
        write!(self, "</tr></thead><tbody>")?;
        for row in rows {
            write!(self, "\n<tr>")?;
            headings
                .iter()
                .zip(cells(row))
                .try_for_each(|(one, cell)| write!(self, "<td{}>{cell}</td>", class(one)))?;
            write!(self, "</tr>")?;
        }
        write!(self, "</tbody></table></div>")
    }

    /// A list of bars: the markup of each one's label and value, and its length in percent.
    pub fn bars(&mut self, class: &str, bars: impl IntoIterator<Item = (String, String, f64)>) -> fmt::Result {
        write!(self, r#"<ul class="bars {class}">"#)?;
        for (label, value, length) in bars {
            write!(self, "\n<li style=\"--size:{length:.1}%\"><span>{label}</span> <b>{value}</b></li>")?;
        }
        write!(self, "</ul>")
    }
}

/// A part of a whole, in percent.
pub(super) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A share in words. It is 0% or 100% only if it is exactly that.
pub(super) fn share(part: u64, whole: u64) -> String {
    match percent(part, whole) {
        value if part > 0 && value < 1.0 => "&lt;1%".into(),
        value if part < whole && value > 99.0 => "&gt;99%".into(),
        value => format!("{value:.0}%"),
    }
}
