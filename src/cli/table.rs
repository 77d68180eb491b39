//! Aligned tables on standard output.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};

use super::logging::printable;

/// No column is cut narrower than this.
const NARROWEST: usize = 12;

/// Prints a row on each line. A heading that starts with `>` is of numbers, which go to the right. On a terminal, the
/// widest columns but the first are cut until the table fits.
pub(super) fn print<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let one_line = |row: [String; N]| row.map(|cell| printable(&cell).replace('\n', " "));
    let rows: Vec<_> = std::iter::once(titles).chain(rows.into_iter().map(one_line)).collect();
    let mut widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let room = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns));
    while widths.iter().sum::<usize>() + 2 * (N - 1) > room
        && let Some(widest) = widths.iter_mut().skip(1).filter(|width| **width > NARROWEST).max_by_key(|width| **width)
    {
        *widest -= 1;
    }
    let mut out = io::BufWriter::new(io::stdout().lock());
    for (number, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            let alignment = if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
            let fitted = if measure_text_width(cell) > width { truncate_str(cell, width, "…") } else { cell.into() };
            pad_str(&fitted, width, alignment, None).into_owned()
        });
        let line = cells.collect::<Vec<_>>().join("  ");
        let line = style(line.trim_end());
        writeln!(out, "{}", if number == 0 { line.bold() } else { line })?;
    }
    out.flush()
}
